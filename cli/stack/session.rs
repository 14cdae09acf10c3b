//! Runs one request to its end, and shows its progress and its result.

use std::future::pending;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_lite::future::or;
use stepclock::{Cx, TaskRunner, Watch};
use stepclock_engine::{Down, Engine, Error, Event, Phase, RunOutcome, ServiceState, Summary, Up};
use stepclock_resources::resource::Types;

use super::args::{RunArgs, StayArgs};
use super::detach::Parent;
use super::display::Display;
use super::place::finish;
use super::user_command::UserCommand;
use super::{Stop, logs, outcome};
use crate::console::Label;
use crate::exit::Exit;
use crate::interrupts::{Ended, Interrupts};
use crate::spool::PARTING;

pub(super) struct Session<'a> {
    args: &'a RunArgs,
    json: bool,
    display: Arc<Display>,
    /// A signal decides the exit status, but the summary is still worth showing.
    result: OnceLock<Result<Summary, Error>>,
}

impl<'a> Session<'a> {
    /// Runs `request`, and then waits until what it has shown is read, or a signal says not to.
    pub(super) fn show(
        args: &'a RunArgs,
        json: bool,
        request: impl FnOnce(Self) -> Result<Exit, Stop>,
    ) -> Result<Exit, Stop> {
        let display = Arc::new(Display::new(args));
        let ended = request(Self {
            args,
            json,
            display: Arc::clone(&display),
            result: OnceLock::new(),
        });
        let patience = match ended {
            Ok(Exit::Signal(_)) => PARTING,
            _ => Duration::MAX,
        };
        let flush = TaskRunner::new(async |cx| display.printer.flush(cx).await).timeout(patience);
        match (Interrupts::catch()?.run(flush, || {}), ended?) {
            (Ended::BySignal(number), _) => Ok(Exit::Signal(number)),
            (_, Exit::Success) if display.printer.has_failed() => Ok(Exit::Failure),
            (_, exit) => Ok(exit),
        }
    }

    pub(super) fn expect_rollback(&self) {
        self.display.expect_rollback();
    }

    fn observed(&self, engine: &Engine, also: impl Fn(&Event) + Send + Sync + 'static) -> Engine {
        let (changes, notes) = (Arc::clone(&self.display), Arc::clone(&self.display));
        let on_event = move |event: &Event| {
            changes.changed(event);
            also(event);
        };
        (engine.clone().on_event(on_event)).on_note(move |path, note| notes.noted(path, note))
    }

    pub(super) fn down(self, engine: &Engine, down: Down) -> Result<Exit, Stop> {
        let engine = self.observed(engine, |_| {});
        let signal = self.drive(self.args.timeout, self.args.grace, async |cx| {
            let _ = self.result.set(engine.down(cx, down).await);
            Ok(())
        })?;
        self.conclude(signal)
    }

    pub(super) fn up(
        self,
        engine: &Engine,
        up: Up,
        args: &StayArgs,
        types: &Types,
        parent: Option<Parent>,
        user_command: Option<&UserCommand<'_>>,
    ) -> Result<Exit, Stop> {
        let (ready, is_live) = (Watch::<Summary>::empty(), Watch::<()>::empty());
        let (on_ready, on_service, types) = (ready.clone(), is_live.clone(), types.clone());
        let engine = self.observed(engine, move |event| {
            if (types.schema(event.type_name())).is_some_and(|it| it.is_stoppable()) {
                on_service.set(());
            }
        });
        let engine = engine.on_ready(move |summary| on_ready.set(summary.clone()));

        let (is_up, passed) = (OnceLock::new(), OnceLock::new());
        let hold = async |cx: &Cx| {
            let ended = if args.once {
                engine.up(cx, up).await
            } else {
                engine.supervise(cx, up).await
            };
            // The stack is not live, or is another's to supervise.
            let summary = ended
                .as_ref()
                .ok()
                .filter(|it| it.outcome() == RunOutcome::Succeeded);
            let summary = summary.filter(|_| user_command.is_some()).cloned();
            let _ = self.result.set(ended);
            match summary {
                Some(summary) => ready.set(summary),
                None if is_up.get().is_some() && user_command.is_some() => {}
                None => return Ok(()),
            }
            cx.sleep(Duration::MAX).await
        };
        let meanwhile = async |cx: &Cx| {
            let summary = ready.reader().changed(cx).await?;
            let exit = outcome::exit(&summary);
            is_live.set(());
            let _ = is_up.set(());
            self.display.ready(&summary, exit);
            self.warn_of_ended_services(cx, &engine).await;
            if let Some(user_command) = user_command {
                self.display.printer.flush(cx).await?;
                let _ = passed.set(match exit {
                    Exit::Success => user_command.run(cx, &summary).await?,
                    exit => exit,
                });
                return Ok(());
            }
            self.display
                .printer
                .print(outcome::text(Some(&summary), exit, self.json));
            self.display.staying(parent.is_some());
            if let Some(parent) = parent {
                self.display.printer.flush(cx).await?;
                parent.release(exit);
            }
            cx.sleep(Duration::MAX).await
        };

        let shows_logs = match user_command {
            Some(_) => self.args.verbose,
            None => !(self.args.quiet || args.once || args.detach),
        };
        let (printer, on_stdout) = (&self.display.printer, !self.json && user_command.is_none());
        // The engine bounds the run itself, and each service has its own time to stop.
        let signal = self.drive(Duration::MAX, Duration::MAX, async |cx| {
            let work = cx.race(hold(cx), meanwhile(cx));
            if shows_logs {
                logs::beside(cx, &engine, &is_live, printer, on_stdout, work).await
            } else {
                work.await
            }
        })?;

        if is_up.get().is_none() {
            return self.conclude(signal);
        }
        let last = summary(self.result.into_inner(), signal, &self.display)?;
        let exit = match (
            signal,
            last.as_ref().map(outcome::exit),
            passed.into_inner(),
        ) {
            (Some(number), ..) => Exit::Signal(number),
            (_, Some(Exit::Success) | None, Some(passed)) => passed,
            (_, exit, _) => exit.unwrap_or(Exit::Failure),
        };
        if user_command.is_none() {
            let status = signal
                .is_none()
                .then(|| finish(async |cx| engine.status(cx).await));
            let is_stopped =
                matches!(status, Some(Ok(Some(it))) if it.status().phase() == Phase::Stopped);
            self.display.left(last.as_ref(), exit, is_stopped);
        }
        Ok(exit)
    }

    /// A service that has ended with success fails no run, but is seldom what was meant.
    async fn warn_of_ended_services(&self, cx: &Cx, engine: &Engine) {
        for service in engine.services(cx, &[]).await.unwrap_or_default() {
            // One that a person has stopped has no reason.
            let has_ended = match service.state() {
                ServiceState::Stopped => !service.reason().is_empty(),
                state => state == ServiceState::Restarting,
            };
            if let Some(exit) = service.last_exit().filter(|_| has_ended) {
                let warning = format!("{} has ended: {exit}", service.resource());
                self.display.printer.tell(Label::Warning, &warning);
            }
        }
    }

    /// Runs the task. Gives the number of the Unix signal that ended it, if one did.
    fn drive(
        &self,
        timeout: Duration,
        grace: Duration,
        task: impl AsyncFnOnce(&Cx) -> stepclock::Result<()>,
    ) -> Result<Option<i32>, Stop> {
        let mut interrupts = Interrupts::catch()?;
        let task = async |cx: &Cx| {
            let keep_time = async {
                self.display.keep_time(cx).await;
                pending().await
            };
            or(task(cx), keep_time).await
        };
        let runner = TaskRunner::new(task)
            .name("stack")
            .timeout(timeout)
            .grace(grace);
        let ended = interrupts.run(runner, || self.display.interrupted());
        self.display.clear();
        match (ended, interrupts.release()) {
            (Ended::BySignal(number), _) | (_, Some(number)) => Ok(Some(number)),
            (Ended::ByItself(Err(interrupt)), None) if self.result.get().is_none() => {
                Err(Error::from(interrupt).into())
            }
            _ => Ok(None),
        }
    }

    fn conclude(self, signal: Option<i32>) -> Result<Exit, Stop> {
        let result = self.result.into_inner();
        let is_timeout = matches!(&result, Some(Err(Error::Interrupted(why))) if why.is_timeout());
        let summary = summary(result.filter(|_| !is_timeout), signal, &self.display)?;
        let exit = match (signal, &summary) {
            (Some(number), _) => Exit::Signal(number),
            (None, Some(summary)) => outcome::exit(summary),
            (None, None) if is_timeout => Exit::Timeout,
            (None, None) => Exit::Failure,
        };
        self.display.end(summary.as_ref(), exit);
        self.display
            .printer
            .print(outcome::text(summary.as_ref(), exit, self.json));
        Ok(exit)
    }
}

/// After a signal, which decides the exit status, an error is only shown.
fn summary(
    result: Option<Result<Summary, Error>>,
    signal: Option<i32>,
    display: &Display,
) -> Result<Option<Summary>, Error> {
    match (result.transpose(), signal) {
        (Err(Error::Interrupted(_)), Some(_)) => Ok(None),
        (Err(error), Some(_)) => {
            display.printer.say(Label::Error, &error.to_string());
            Ok(None)
        }
        (result, _) => result,
    }
}
