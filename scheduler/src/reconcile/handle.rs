//! Telling a reconcile loop what to do, from outside it.

use std::sync::Arc;
use std::{fmt, mem};

use crate::sync::Monitor;

/// Tells a [`reconcile`](crate::reconcile) loop to retry, skip or look again, from any thread.
///
/// `retry` and `skip` apply to the current failure. If there is none, they return `false`, and have
/// no effect on a later failure.
#[derive(Clone)]
pub struct ReconcileHandle(Arc<Monitor<Inbox>>);

#[derive(Default)]
struct Inbox {
    takes_orders: bool,
    is_parked: bool,
    order: Option<Order>,
    wakes: u64,
}

impl Inbox {
    /// Says whether it was open.
    fn close(&mut self) -> bool {
        self.is_parked = false;
        mem::take(&mut self.takes_orders)
    }
}

#[derive(Clone, Copy)]
pub(super) enum Order {
    Retry,
    Skip,
}

impl ReconcileHandle {
    pub(super) fn new() -> Self {
        Self(Arc::default())
    }

    /// Ends the parking or the pause after a failure. Returns `false` if there is neither.
    pub fn retry(&self) -> bool {
        self.give(Order::Retry)
    }

    /// Like [`retry`](Self::retry), but first makes the resolver [skip](crate::Resolver::skip) the
    /// failed operation.
    pub fn skip(&self) -> bool {
        self.give(Order::Skip)
    }

    /// Makes the loop ask the resolver again. Call it when something else has changed local state.
    pub fn wake(&self) {
        self.0.update(|inbox| inbox.wakes += 1);
    }

    /// Whether the loop is parked on a failure, and has not been told to go on.
    pub fn is_parked(&self) -> bool {
        self.0.quietly(|inbox| inbox.is_parked)
    }

    fn give(&self, order: Order) -> bool {
        self.0.update(|inbox| {
            let applies = inbox.close();
            if applies {
                inbox.order = Some(order);
            }
            applies
        })
    }

    pub(super) fn open_for_orders(&self) {
        self.0.quietly(|inbox| inbox.takes_orders = true);
    }

    /// Shows the loop as parked, unless an order has come already.
    pub(super) fn park(&self) {
        self.0.quietly(|inbox| inbox.is_parked = inbox.takes_orders);
    }

    /// Refuses further orders, unless one has been accepted: then it returns `false`.
    pub(super) fn close_for_orders(&self) -> bool {
        self.0.quietly(|inbox| {
            inbox.close();
            inbox.order.is_none()
        })
    }

    /// Any order that was accepted, and the number of wakes so far.
    pub(super) fn collect(&self) -> (Option<Order>, u64) {
        self.0.quietly(|inbox| (inbox.order.take(), inbox.wakes))
    }

    /// Ends when there is an order, or more than this many wakes. No yield point by itself.
    pub(super) fn news(&self, wakes: u64) -> impl Future<Output = ()> {
        self.0
            .until(move |inbox| (inbox.order.is_some() || inbox.wakes > wakes).then_some(()))
    }
}

impl fmt::Debug for ReconcileHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReconcileHandle")
            .field("is_parked", &self.is_parked())
            .finish()
    }
}
