//! `down`: deletes every resource of a stack.

use std::num::NonZeroUsize;

use stepclock::Cx;

use super::request::make_request;
use crate::controller::{Setup, Terms};
use crate::error::Error;
use crate::state::{Request, RunOptions, Summary};

/// How to take a stack down.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Down {
    options: RunOptions,
    on_workers: bool,
}

impl Down {
    /// With no limit, and stopping at a failure.
    pub fn new() -> Self {
        Self::default()
    }

    /// As [`Up::parallel`](super::Up::parallel).
    pub fn parallel(mut self, limit: usize) -> Self {
        self.options.parallel = NonZeroUsize::new(limit);
        self
    }

    /// After a failure, still deletes whatever the failed resource does not need.
    pub fn keep_going(mut self, keep_going: bool) -> Self {
        self.options.keep_going = keep_going;
        self
    }

    /// As [`Up::on_workers`](super::Up::on_workers).
    pub fn on_workers(mut self, on_workers: bool) -> Self {
        self.on_workers = on_workers;
        self
    }
}

pub(super) async fn down(cx: &Cx, setup: &Setup, down: Down) -> Result<Summary, Error> {
    let request = Request {
        up: None,
        options: down.options,
        on_workers: down.on_workers,
    };
    make_request(cx, setup, request, None, Terms::default()).await
}
