//! The holder's loop: compare what is asked for with what has been done, and run the difference.

use std::convert::Infallible;

use stepclock::{Cx, Instant, Next, Recovery, Resolver};

use super::eviction::Evictor;
use super::{Setup, Stay, Terms, admission};
use crate::apply::{self, Parts, RunControl, StopReason, Trigger};
use crate::error::Error;
use crate::goal::Goal;
use crate::history::Destination;
use crate::journal::Work;
use crate::state::{Command, InstanceId, Progress, RunOutcome, Summary};
use crate::supervisor::CancelledStarts;

/// Runs one thing at a time: commands first, then the latest request and its rollback, then whatever follows from
/// changes of live resources.
pub(super) struct Reconciler<'a> {
    setup: &'a Setup,
    terms: Terms,
    parts: &'a Parts,
    evictor: &'a Evictor,
    seen: Seen,
    /// The latest request that could be compiled.
    goal: Option<Goal>,
    /// The trigger of the goal's first run. It is `None` once that run has begun.
    first_trigger: Option<Trigger>,
    /// Whether the stack has been up, so that a failure no longer ends the loop.
    must_stay: bool,
    has_told_ready: bool,
    /// Whether `stop` has asked this holder to end.
    is_told_to_end: bool,
    summary: Option<Summary>,
}

/// The latest request and command that have been taken from the work queue.
#[derive(Clone, Copy)]
struct Seen {
    request: i64,
    command: i64,
    /// The latest command that was stored before this process held the stack.
    inherited_command: i64,
}

#[derive(PartialEq)]
pub(super) enum Operation {
    Command(i64, Command),
    Compile,
    PrepareRollback,
    Run(Trigger),
    Revive(Vec<InstanceId>),
}

/// How the loop ended.
pub(super) struct Reconciled {
    /// That of the latest request that was run to its end.
    pub(super) summary: Option<Summary>,
    /// Whether the last goal was an `up` or a `down`. It is `None` once the stack has been up.
    pub(super) ended_on_up: Option<bool>,
}

impl<'a> Reconciler<'a> {
    /// It takes up no stored request with a version of `known_request` or less.
    pub(super) fn new(
        setup: &'a Setup,
        terms: Terms,
        parts: &'a Parts,
        evictor: &'a Evictor,
        goal: Option<Goal>,
        known_request: i64,
    ) -> Self {
        let work = parts.journal.work().watch().latest();
        let commands = work.iter().flat_map(|work| &work.commands);
        Self {
            setup,
            terms,
            parts,
            evictor,
            seen: Seen {
                request: known_request,
                command: 0,
                inherited_command: commands.map(|(number, _)| *number).max().unwrap_or(0),
            },
            first_trigger: goal.as_ref().map(|_| Trigger::Requested),
            must_stay: goal.is_none() && terms.stay != Stay::Once,
            goal,
            has_told_ready: terms.stay == Stay::Worker,
            is_told_to_end: false,
            summary: None,
        }
    }

    pub(super) fn is_told_to_end(&self) -> bool {
        self.is_told_to_end
    }

    pub(super) fn finish(self) -> Reconciled {
        let goal = self.goal.filter(|_| !self.must_stay);
        Reconciled {
            summary: self.summary,
            ended_on_up: goal.map(|goal| goal.up.is_some() || goal.is_automatic),
        }
    }

    fn may_stay(&self, goal: &Goal) -> bool {
        self.must_stay
            || match self.summary.as_ref().map(Summary::outcome) {
                Some(RunOutcome::Succeeded) => true,
                Some(RunOutcome::Failed) => {
                    goal.options.keep_going
                        || self.summary.as_ref().is_some_and(Summary::is_rolled_back)
                }
                _ => false,
            }
    }

    /// Makes the latest request the goal.
    async fn compile(&mut self, cx: &Cx) -> Result<(), Error> {
        let journal = &self.parts.journal;
        let Some((version, request)) = journal
            .work()
            .watch()
            .latest()
            .and_then(|work| work.request.clone())
        else {
            return Ok(());
        };
        self.seen.request = version;
        if let Some(listen) = request.listen() {
            self.parts.listener.set_options(listen);
        }
        let progress = journal.progress(Progress::clone);
        let result = progress
            .as_ref()
            .and_then(|it| it.run_state.result.as_ref());
        // It must not run after all, only because another holder has come.
        if let Some(refused) = result.filter(|it| it.request == version && it.is_refused) {
            return self.refuse(cx, version, refused.reason()).await;
        }
        let mut goal = match admission::compile(cx, self.setup, version, request).await {
            Ok(goal) => goal,
            Err(error @ Error::Interrupted(_)) => return Err(error),
            Err(error) if self.must_stay => {
                // If that is not stored, the journal has a fault, and the loop ends.
                if apply::reject(cx, self.parts, version, &error).await.is_ok() {
                    let error = journal.masked(&error.to_string());
                    tracing::debug!(version, error, "a request could not be compiled");
                }
                return Ok(());
            }
            Err(error) => return Err(error),
        };

        let rollback = progress.as_ref().and_then(|it| it.rollback_of(version));
        if rollback.is_some_and(|it| it.has_begun) {
            goal = admission::rollback_of(cx, self.setup, &goal, Destination::Unchanged).await?;
        }
        let trigger = progress.as_ref().map_or(Trigger::Requested, |it| {
            admission::first_trigger(it, &goal, self.terms.stay)
        });
        if trigger == Trigger::Requested {
            match admission::check(cx, self.setup, &goal).await {
                Ok(()) => {}
                Err(error @ Error::Interrupted(_)) => return Err(error),
                Err(error) => return self.refuse(cx, version, &error.to_string()).await,
            }
        }
        self.first_trigger = Some(trigger).filter(|_| rollback.is_none_or(|it| it.has_begun));
        self.goal = Some(goal);
        Ok(())
    }

    async fn refuse(&self, cx: &Cx, version: i64, reason: &str) -> Result<(), Error> {
        // If that is not stored, the journal has a fault, and the loop ends.
        if apply::refuse(cx, self.parts, version, reason).await.is_ok() {
            tracing::debug!(version, "a request was refused");
        }
        Ok(())
    }

    /// Whether the goal has failed, and its rollback has yet to begin.
    fn is_rollback_due(&self) -> bool {
        let is_due = |goal: &Goal| {
            let read = |progress: &Progress| {
                progress
                    .rollback_of(goal.version)
                    .is_some_and(|it| !it.has_begun)
            };
            !goal.is_automatic && self.parts.journal.progress(read) == Some(true)
        };
        self.goal.as_ref().is_some_and(is_due)
    }

    /// Makes the stack as it was before the failed request the goal, if that passes its checks.
    async fn prepare_rollback(&mut self, cx: &Cx) -> Result<(), Error> {
        let Some(failed) = &self.goal else {
            return Ok(());
        };
        let prepare = async {
            let goal = admission::rollback_of(cx, self.setup, failed, Destination::Default).await?;
            admission::check(cx, self.setup, &goal).await?;
            Ok(goal)
        };
        match prepare.await {
            Ok(goal) => {
                self.goal = Some(goal);
                self.first_trigger = Some(Trigger::Requested);
            }
            Err(error @ Error::Interrupted(_)) => return Err(error),
            Err(error) => {
                let reason = self.parts.journal.masked(&error.to_string());
                let stored = apply::refuse_rollback(cx, self.parts, &reason).await;
                if let (Ok(()), Some(summary)) = (stored, &mut self.summary) {
                    summary.rollback = Some(Err(reason));
                }
            }
        }
        Ok(())
    }

    async fn run_goal(&mut self, cx: &Cx, trigger: Trigger) -> Result<(), Error> {
        self.first_trigger = None;
        let Some(goal) = &self.goal else {
            return Ok(());
        };
        let is_resumable = self.terms.stay == Stay::Worker;
        let control = RunControl::new(self.parts.journal.clone(), trigger, goal, is_resumable);
        self.evictor.watch(&control);

        let mut summary = None;
        let run = async {
            summary = Box::pin(apply::run(cx, self.parts, &control, goal, self.must_stay)).await;
            stepclock::ok(())
        };
        let give_way = async { match self.give_way(cx, Some((&control, trigger))).await? {} };
        let timeout = self.terms.timeout.filter(|_| !self.must_stay);
        let raced = self.terms.bound(cx, timeout, cx.race(run, give_way)).await;

        let is_following = !trigger.is_for_request();
        match (summary, &mut self.summary) {
            (Some(later), Some(first)) if is_following => {
                // Until the stack has been up, a failure that follows is the request's.
                if !self.must_stay && later.outcome != RunOutcome::Succeeded {
                    *first = later;
                } else {
                    first.outputs = later.outputs;
                }
            }
            (Some(summary), _) => self.summary = Some(summary),
            (None, _) if is_following && self.must_stay => {}
            (None, _) => {
                self.summary = None;
                raced?;
            }
        }
        Ok(())
    }

    /// A failure is stored with its instance. A fault or an interrupt ends the loop.
    async fn run_command(&mut self, cx: &Cx, number: i64, command: &Command) -> Result<(), Error> {
        let parts = self.parts;
        if let Command::Start { services } = command
            && apply::allow_start(cx, parts, services).await.is_ok()
            && self.first_trigger.is_none()
            && self.goal.as_ref().is_some_and(|goal| goal.up.is_some())
        {
            self.run_goal(cx, Trigger::Following).await?;
        }
        let apply = async {
            if let Err(error) = Box::pin(apply::apply_command(cx, parts, number, command)).await {
                tracing::debug!(?error, "a command did not succeed");
            }
            stepclock::ok(())
        };
        let give_way = async { match self.give_way(cx, None).await? {} };
        if let Err(interrupt) = cx.race(apply, give_way).await {
            tracing::debug!(%interrupt, "a command was interrupted");
        }
        Ok(())
    }

    /// Stops a run once the lease is to go or a newer request has come. A run that nobody asked for
    /// gives way to a command too. In a run or a command, it cancels the starts that nobody wants any more.
    async fn give_way(
        &self,
        cx: &Cx,
        run: Option<(&RunControl, Trigger)>,
    ) -> stepclock::Result<Infallible> {
        let journal = &self.parts.journal;
        let mut reader = journal.work().watch().reader();
        self.parts
            .supervisor
            .cancel_starts(CancelledStarts::default());
        loop {
            let work = reader.changed(cx).await?;
            reader.acknowledge(&work);
            let is_for_request = run.is_some_and(|(_, trigger)| trigger.is_for_request());
            self.parts
                .supervisor
                .cancel_starts(self.seen.cancelled_starts(&work, is_for_request));
            let Some((control, trigger)) = run else {
                continue;
            };
            let has_command = self.seen.next_command(&work).is_some();
            if let Some(ending) = journal.ending() {
                control.stop(ending.into());
            } else if work
                .commands
                .iter()
                .any(|(number, it)| self.seen.ends_holder(*number, it))
            {
                control.stop(StopReason::StopCommand);
            } else if self.seen.has_newer_request(&work)
                || (has_command && !trigger.is_for_request())
            {
                control.stop(StopReason::Superseded);
                // The request may be rejected, and the stack then has to be walked again.
                journal.work().requeue();
            }
        }
    }
}

impl Seen {
    fn next_command(self, work: &Work) -> Option<&(i64, Command)> {
        work.commands
            .iter()
            .find(|(number, _)| *number > self.command)
    }

    fn ends_holder(self, number: i64, command: &Command) -> bool {
        *command == Command::EndSupervisor && number > self.inherited_command
    }

    /// A request's own run is cut short only by the end of the supervisor.
    fn cancelled_starts(self, work: &Work, is_for_request: bool) -> CancelledStarts {
        let mut cancelled = CancelledStarts::default();
        for (number, command) in work
            .commands
            .iter()
            .filter(|(number, _)| *number > self.command)
        {
            cancelled.all |= self.ends_holder(*number, command);
            if let Command::Stop { services, .. } = command
                && !is_for_request
            {
                cancelled.these.extend(services.iter().cloned());
            }
        }
        let is_down = work
            .request
            .as_ref()
            .is_some_and(|(_, request)| request.up.is_none());
        cancelled.all |= is_down && self.has_newer_request(work) && !is_for_request;
        cancelled
    }

    fn has_newer_request(self, work: &Work) -> bool {
        work.request
            .as_ref()
            .is_some_and(|(version, _)| *version > self.request)
    }
}

impl Resolver for Reconciler<'_> {
    type Remote = Work;
    type Operation = Operation;
    type Error = Error;

    fn resolve(&mut self, work: &Work, _: Instant) -> Next<Operation> {
        if self.parts.journal.ending().is_some() || self.is_told_to_end {
            return Next::Stop;
        }
        if let Some((number, command)) = self.seen.next_command(work) {
            return Next::Run(Operation::Command(*number, command.clone()));
        }
        if self.seen.has_newer_request(work) {
            return Next::Run(Operation::Compile);
        }
        if self.is_rollback_due() {
            return Next::Run(Operation::PrepareRollback);
        }
        match self.first_trigger {
            // A command has come since, and asks for more than that.
            Some(Trigger::Adopting) if self.parts.journal.work().is_requeued() => {
                return Next::Run(Operation::Run(Trigger::Following));
            }
            Some(trigger) => return Next::Run(Operation::Run(trigger)),
            None => {}
        }
        let goal = self.goal.as_ref();
        // A worker has no goal after it has refused the only request that it has seen.
        if !goal.map_or(
            self.must_stay && self.parts.supervisor.is_enabled(),
            |goal| self.may_stay(goal),
        ) {
            return Next::Stop;
        }
        if goal.is_some_and(|goal| goal.up.is_some()) && self.parts.journal.work().is_requeued() {
            return Next::Run(Operation::Run(Trigger::Following));
        }
        if goal.is_some_and(|goal| !goal.change.targets.is_empty()) {
            let unreached = self.parts.supervisor.take_service_retries();
            if !unreached.is_empty() {
                return Next::Run(Operation::Revive(unreached));
            }
        }
        if self.parts.supervisor.is_live() {
            Next::Idle
        } else {
            Next::Stop
        }
    }

    async fn run(&mut self, cx: &Cx, operation: &Operation) -> Result<(), Error> {
        match operation {
            Operation::Command(number, command) => {
                self.seen.command = *number;
                self.is_told_to_end = self.seen.ends_holder(*number, command);
                Box::pin(self.run_command(cx, *number, command)).await
            }
            Operation::Revive(services) => {
                for id in services {
                    if let Err(error) = Box::pin(apply::revive(cx, self.parts, id)).await {
                        tracing::debug!(?error, "a service was not revived");
                    }
                }
                Ok(())
            }
            Operation::Compile => Box::pin(self.compile(cx)).await,
            Operation::PrepareRollback => Box::pin(self.prepare_rollback(cx)).await,
            Operation::Run(trigger) => self.run_goal(cx, *trigger).await,
        }
    }

    fn failed(&mut self, _: &Operation, _: &Error, _: u32) -> Recovery {
        Recovery::Fail
    }

    fn idle(&mut self) {
        if let Some(summary) = self.summary.as_ref().filter(|_| !self.has_told_ready) {
            self.setup.observers.tell_ready(summary);
        }
        self.has_told_ready = true;
        self.must_stay = true;
    }
}
