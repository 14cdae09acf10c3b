//! The loop itself.

use std::mem;
use std::time::Duration;

use futures_lite::future::FutureExt;

use super::handle::Order;
use super::pacing::{Gate, Inputs, Pacing};
use super::{Next, ReconcileHandle, Recovery, Resolver};
use crate::attempt::{Attempt, Full, attempt};
use crate::caller::Caller;
use crate::sync::Monitor;
use crate::{Backoff, Instant, Watch};

pub(super) struct Driver<'a, R: Resolver> {
    caller: Caller<'a>,
    resolver: &'a mut R,
    backoff: Backoff,
    handle: ReconcileHandle,
    pacing: Pacing<R::Operation>,
    /// When the resolver wants to be asked again.
    look_at: Option<Instant>,
    is_idle: bool,
    has_note: bool,
}

/// What to do after asking the resolver.
enum Turn<O> {
    Run(O),
    /// Until an input changes, or this time comes.
    Rest(Option<Instant>),
    Stop,
}

impl<'a, R: Resolver> Driver<'a, R> {
    pub(super) fn new(
        caller: Caller<'a>,
        resolver: &'a mut R,
        backoff: Backoff,
        handle: ReconcileHandle,
    ) -> Self {
        Self {
            caller,
            resolver,
            backoff,
            handle,
            pacing: Pacing::new(),
            look_at: None,
            is_idle: false,
            has_note: false,
        }
    }

    pub(super) async fn run(
        mut self,
        remote: &Watch<R::Remote>,
        source_error: &Monitor<Option<R::Error>>,
    ) -> Result<(), R::Error> {
        let caller = self.caller;
        loop {
            if let Some(error) = source_error.quietly(Option::take) {
                return Err(error);
            }
            if caller.cx.interrupt().is_some() {
                // A wait that was ready hides an interrupt. This reports it, with the line.
                caller.yield_now().await?;
            }
            let wakes = self.follow_orders();
            let (version, turn) = match remote.latest() {
                Some(snapshot) => {
                    let version = snapshot.version();
                    (version, self.decide(&snapshot, Inputs { version, wakes }))
                }
                None => {
                    self.note("waiting for the first snapshot".to_owned());
                    (0, Turn::Rest(None))
                }
            };
            if version > 0 && !self.pacing.is_holding() {
                self.withdraw_note();
            }
            match turn {
                Turn::Run(operation) => {
                    self.operate(operation, Inputs { version, wakes }).await?;
                    caller.yield_now().await?;
                }
                Turn::Rest(until) => {
                    let change = async { drop(remote.newer_than(version).await) };
                    let failure = source_error.until(|error| error.is_some().then_some(()));
                    let news = change.or(failure).or(self.handle.news(wakes));
                    caller.wait_until(until, news).await?;
                }
                Turn::Stop => return Ok(()),
            }
        }
    }

    /// Ends a hold that has been waited out or overruled, and gives the number of wakes so far.
    fn follow_orders(&mut self) -> u64 {
        if self.pacing.has_waited(self.caller.cx.now()) && self.handle.close_for_orders() {
            self.pacing.end_pause();
        }
        let (order, wakes) = self.handle.collect();
        if let Some(order) = order
            && let Some(operation) = self.pacing.release()
            && let Order::Skip = order
        {
            self.resolver.skip(&operation);
            self.pacing.reset();
        }
        wakes
    }

    fn decide(&mut self, snapshot: &R::Remote, inputs: Inputs) -> Turn<R::Operation> {
        let now = self.caller.cx.now();
        self.look_at.take_if(|at| *at <= now);
        let pause_end = match self.resolver.resolve(snapshot, now) {
            Next::Stop => return Turn::Stop,
            Next::Run(operation) => {
                self.is_idle = false;
                match self.pacing.gate(&operation, inputs) {
                    Gate::Open => return Turn::Run(operation),
                    Gate::Shut(until) => until,
                }
            }
            Next::Wait => {
                self.is_idle = false;
                None
            }
            Next::Idle => {
                self.look_at = None;
                self.become_idle();
                None
            }
            Next::LookAgain(delay) => {
                let at = now + delay;
                self.look_at = Some(self.look_at.map_or(at, |set| set.min(at)));
                self.become_idle();
                None
            }
        };
        Turn::Rest(pause_end.into_iter().chain(self.look_at).min())
    }

    fn become_idle(&mut self) {
        if !self.pacing.is_parked() && !mem::replace(&mut self.is_idle, true) {
            self.pacing.reset();
            self.withdraw_note();
            self.resolver.idle();
        }
    }

    async fn operate(&mut self, operation: R::Operation, inputs: Inputs) -> Result<(), R::Error> {
        let cx = self.caller.cx;
        let error = match attempt(cx, Duration::MAX, self.resolver.run(cx, &operation)).await {
            Attempt::Ended(Ok(())) | Attempt::CutShort(_, Some(Ok(()))) => {
                self.pacing.reset();
                return Ok(());
            }
            Attempt::Ended(Err(error)) => error,
            Attempt::CutShort(_, Some(Err(error))) => return Err(error),
            Attempt::CutShort(dropped, None) => return Err(dropped.into()),
        };
        // An order given meanwhile was about an earlier failure, which this one replaces.
        if !self.handle.close_for_orders() {
            self.follow_orders();
        }
        let failures = self.pacing.count_failure();
        // The resolver may tell someone of the failure, who may answer before it returns.
        self.handle.open_for_orders();
        let until = match self.resolver.failed(&operation, &error, failures) {
            Recovery::Fail => return Err(error),
            Recovery::Park => {
                self.note(format!("parked after a failure: {}", Full(error)));
                self.handle.park();
                None
            }
            Recovery::Retry => {
                self.note(format!("retrying after a failure: {}", Full(error)));
                let pause = self.backoff.delay(cx, self.pacing.pauses());
                Some(cx.now() + pause)
            }
        };
        self.pacing.hold(operation, inputs, until);
        Ok(())
    }

    fn note(&mut self, note: String) {
        self.has_note = true;
        self.caller.cx.note(note);
    }

    fn withdraw_note(&mut self) {
        if mem::take(&mut self.has_note) {
            self.caller.cx.note("");
        }
    }
}

impl<R: Resolver> Drop for Driver<'_, R> {
    fn drop(&mut self) {
        self.handle.close_for_orders();
    }
}
