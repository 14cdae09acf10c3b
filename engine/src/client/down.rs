//! `down`: deletes every resource of a stack.

use std::num::NonZeroUsize;

use stepclock::Cx;

use super::request::make_request;
use crate::controller::{Setup, Terms};
use crate::error::Error;
use crate::goal::Goal;
use crate::plan::{Plan, SavedPlan};
use crate::state::{Request, Summary};

/// How to take a stack down.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Down {
    request: Request,
}

impl Down {
    /// A `down` that has no limit on parallel steps, and stops at the first failure.
    pub fn new() -> Self {
        Self::default()
    }

    /// As [`Up::parallel`](super::Up::parallel).
    pub fn parallel(mut self, limit: usize) -> Self {
        self.request.options.parallel = NonZeroUsize::new(limit);
        self
    }

    /// After a failure, still deletes whatever the failed resource does not need.
    pub fn keep_going(mut self, keep_going: bool) -> Self {
        self.request.options.keep_going = keep_going;
        self
    }

    /// As [`Up::on_workers`](super::Up::on_workers).
    pub fn on_workers(mut self, on_workers: bool) -> Self {
        self.request.on_workers = on_workers;
        self
    }

    /// Deletes no more than this plan does, which came from [`plan_down`](crate::Engine::plan_down).
    pub fn plan(mut self, plan: &SavedPlan) -> Self {
        self.request.change.plan = Some(plan.record.clone());
        self
    }

    /// As [`Up::message`](super::Up::message).
    pub fn message(mut self, message: impl Into<String>) -> Self {
        self.request.author.message = message.into();
        self
    }
}

pub(super) async fn plan(cx: &Cx, setup: &Setup) -> Result<Plan, Error> {
    let goal = Goal::new(0, &Request::default(), None);
    crate::plan::plan(cx, &setup.store, &setup.types, &setup.name, &goal).await
}

pub(super) async fn down(cx: &Cx, setup: &Setup, down: Down) -> Result<Summary, Error> {
    make_request(cx, setup, down.request, None, Terms::default()).await
}
