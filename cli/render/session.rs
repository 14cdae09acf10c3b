//! Runs a job's stack on a store in memory.

use std::collections::HashSet;
use std::env;
use std::os::unix::net::UnixDatagram;
use std::sync::Arc;
use std::time::Duration;

use stepclock::{Cx, Interrupt, Watch};
use stepclock_engine::{Action, Engine, Phase, RunOutcome, Store, Summary, Up};

use super::job::Job;
use super::reporter::Reporter;
use super::stack::{self, CHILD};
use crate::exit::{Exit, Fatal};

/// How long the other templates get for their first render, once one has failed.
const TIME_TO_WRITE: Duration = Duration::from_secs(2);

/// Why a session has no exit status of its own.
pub(super) enum Stop {
    Interrupted,
    Fatal(Fatal),
}

impl From<Interrupt> for Stop {
    fn from(_: Interrupt) -> Self {
        Self::Interrupted
    }
}

impl Stop {
    pub(super) fn failure(cx: &Cx, message: impl std::fmt::Display) -> Self {
        cx.interrupt()
            .map_or(Self::Fatal(Fatal::failure(message)), Self::from)
    }
}

pub(super) async fn run(cx: &Cx, job: &Job, store: &Store) -> Result<Exit, Stop> {
    let reporter = Arc::new(Reporter::new());
    let first_failure = Watch::empty();
    let work = async {
        if job.is_dry {
            super::dry::run(cx, job, &reporter).await
        } else if job.is_once {
            once(
                cx,
                job,
                engine(job, store, &reporter, &first_failure, |_| {}),
                &reporter,
            )
            .await
        } else {
            follow(cx, job, store, &reporter, &first_failure).await
        }
    };
    let notes = async { Ok(reporter.tell_notes(cx).await?) };
    cx.race_all((work, notes, give_up(cx, job, &first_failure)))
        .await
}

/// Ends once a first render has failed, and the other templates have had the time to run their
/// commands. One that waits for an input would otherwise keep the process for ever.
async fn give_up(cx: &Cx, job: &Job, first_failure: &Watch<()>) -> Result<Exit, Stop> {
    first_failure.reader().changed(cx).await?;
    let commands = job
        .config
        .templates
        .iter()
        .filter_map(stack::command_timeout);
    cx.sleep(commands.fold(TIME_TO_WRITE, Duration::saturating_add))
        .await?;
    Ok(Exit::Failure)
}

/// `on_failure` is told the name of each resource that fails.
fn engine(
    job: &Job,
    store: &Store,
    reporter: &Arc<Reporter>,
    first_failure: &Watch<()>,
    on_failure: impl Fn(&str) + Send + Sync + 'static,
) -> Engine {
    let [changes, notes, logs] = [(); 3].map(|()| reporter.clone());
    let first_failure = first_failure.clone();
    let engine = Engine::new(store.clone(), job.types.clone()).on_event(move |event| {
        changes.changed(event);
        if event.status().phase() == Phase::Failed {
            on_failure(event.resource());
            if event.status().action() == Action::Create {
                first_failure.set(());
            }
        }
    });
    // One template may wait for ever, which must not hold back the commands of the others.
    engine
        .defer_hooks(false)
        .on_note(move |name, note| notes.noted(name, note))
        .on_log(move |name, text| logs.logged(name, text))
}

fn up(cx: &Cx, job: &Job) -> Result<Up, Stop> {
    let folder = env::current_dir()
        .map_err(|error| Stop::failure(cx, format!("cannot find the current folder: {error}")))?;
    Ok(Up::new(job.stack.clone(), folder))
}

fn has_succeeded(cx: &Cx, summary: &Summary, reporter: &Reporter) -> Result<bool, Stop> {
    match summary.outcome() {
        RunOutcome::Succeeded => Ok(true),
        _ if reporter.has_told_of_failure() && cx.interrupt().is_none() => Ok(false),
        _ => Err(Stop::failure(cx, summary.reason())),
    }
}

async fn once(cx: &Cx, job: &Job, engine: Engine, reporter: &Reporter) -> Result<Exit, Stop> {
    let names = stack::names(&job.config);
    let summary = engine.up(cx, up(cx, job)?.targets(&names)).await;
    if !has_succeeded(
        cx,
        &summary.map_err(|error| Stop::failure(cx, error))?,
        reporter,
    )? {
        return Ok(Exit::Failure);
    }
    tell_systemd();
    let Some(properties) = stack::child_properties(&job.config.exec, &names) else {
        return Ok(Exit::Success);
    };
    let props = serde_json::from_value(properties).map_err(|error| Stop::failure(cx, error))?;
    job.child
        .run(cx, &props)
        .await
        .map_err(|error| Stop::failure(cx, error))?;
    Ok(job.child.status().map_or(Exit::Failure, Exit::Passed))
}

async fn follow(
    cx: &Cx,
    job: &Job,
    store: &Store,
    reporter: &Arc<Reporter>,
    first_failure: &Watch<()>,
) -> Result<Exit, Stop> {
    let config = &job.config;
    let named = stack::names(config).into_iter().zip(&config.templates);
    let fatal = named.filter(|(_, it)| it.are_errors_fatal.unwrap_or(config.are_errors_fatal));
    let fatal: HashSet<_> = fatal
        .map(|(name, _)| name)
        .chain([CHILD.to_owned()])
        .collect();
    let failure = Watch::empty();
    let [of_resource, of_run] = [(); 2].map(|()| failure.clone());
    let engine = engine(job, store, reporter, first_failure, move |name| {
        if fatal.contains(name) {
            of_resource.set(());
        }
    });
    let engine = engine.on_ready(move |summary| match summary.outcome() {
        RunOutcome::Succeeded => tell_systemd(),
        _ => of_run.set(()),
    });

    let supervise = async {
        let summary = engine
            .supervise(cx, up(cx, job)?)
            .await
            .map_err(|error| Stop::failure(cx, error))?;
        cx.check_interrupt()?;
        if has_succeeded(cx, &summary, reporter)? {
            // No template reads anything that can change. A unit still expects the process to stay.
            tell_systemd();
            cx.sleep(Duration::MAX).await?;
        }
        Ok(Exit::Failure)
    };
    let child_ends = async { Ok(Exit::Passed(job.child.ended(cx).await?)) };
    let fails = async { Ok(failure.reader().changed(cx).await.map(|_| Exit::Failure)?) };
    cx.race_all((child_ends, fails, supervise)).await
}

/// For a unit of `Type=notify`.
fn tell_systemd() {
    if let Some(path) = env::var_os("NOTIFY_SOCKET") {
        // If systemd does not hear it, it says so itself.
        let _ = UnixDatagram::unbound().and_then(|socket| socket.send_to(b"READY=1", path));
    }
}
