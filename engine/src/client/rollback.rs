//! `rollback`: the `up` that takes a stack back to an earlier request.

use std::collections::BTreeMap;

use stepclock::Cx;

use super::Up;
use crate::controller::Setup;
use crate::error::Error;
use crate::history::{Destination, History, rollback_request};

/// A prepared rollback to an earlier request, from
/// [`prepare_rollback`](crate::Engine::prepare_rollback).
#[derive(Clone, Debug)]
#[must_use]
pub struct Rollback {
    back_to: Option<u64>,
    up: Up,
}

impl Rollback {
    /// The number of the request that it goes back to. `None` means that the rollback empties the
    /// stack.
    pub fn back_to(&self) -> Option<u64> {
        self.back_to
    }

    /// The files and the parameters of that request, to be planned or run like any others.
    pub fn into_up(self) -> Up {
        self.up
    }
}

pub(super) async fn prepare(
    cx: &Cx,
    setup: &Setup,
    number: Option<u64>,
    hidden: &BTreeMap<String, String>,
) -> Result<Rollback, Error> {
    let history = History::load(cx, &setup.store, &setup.name).await?;
    let destination = number.map_or(Destination::Default, Destination::Number);
    let (request, stack) =
        rollback_request(cx, &history, &setup.types, destination, hidden).await?;
    Ok(Rollback {
        back_to: request.change.rollback.as_ref().and_then(|it| it.to),
        up: Up::restored(request, stack),
    })
}
