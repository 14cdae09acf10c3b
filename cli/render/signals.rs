//! Runs a job, and does with each Unix signal what consul-template does.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::Poll;
use std::time::Duration;

use async_signal::Signal;
use futures_lite::StreamExt;
use stepclock::TaskRunner;
use stepclock_engine::Store;
use stepclock_resources::command::{Subreaper, UnixSignal};

use super::config::Config;
use super::job::Job;
use super::session::{self, Stop};
use crate::console::{Console, Label};
use crate::exit::{Exit, Fatal};

const CAUGHT: [(Signal, &str); 6] = [
    (Signal::Hup, "HUP"),
    (Signal::Int, "INT"),
    (Signal::Quit, "QUIT"),
    (Signal::Term, "TERM"),
    (Signal::Usr1, "USR1"),
    (Signal::Usr2, "USR2"),
];

pub(super) struct Signals {
    caught: async_signal::Signals,
    _subreaper: Subreaper,
}

pub(super) enum Ending {
    Exit(Exit),
    Reload(Box<Job>),
}

fn is(configured: Option<UnixSignal>, signal: Signal) -> bool {
    CAUGHT
        .iter()
        .any(|&(known, name)| known == signal && UnixSignal::from_name(name) == configured)
}

impl Signals {
    pub(super) fn catch(config: &Config) -> Result<Self, Fatal> {
        for wanted in [config.kill_signal, config.reload_signal]
            .into_iter()
            .flatten()
        {
            if !CAUGHT.iter().any(|&(signal, _)| is(Some(wanted), signal)) {
                let names = CAUGHT.map(|(_, name)| name).join(", ");
                return Err(Fatal::usage(format!(
                    "kill_signal and reload_signal can only be {names}"
                )));
            }
        }
        let cannot = |error| Fatal::failure(format!("cannot set up the process: {error}"));
        Ok(Self {
            caught: async_signal::Signals::new(CAUGHT.map(|(signal, _)| signal)).map_err(cannot)?,
            _subreaper: Subreaper::install().map_err(cannot)?,
        })
    }

    /// `reload` gives the next job, or none to go on with this one.
    pub(super) fn run(
        &mut self,
        job: &Job,
        store: &Store,
        reload: impl Fn() -> Option<Job>,
    ) -> Result<Ending, Fatal> {
        // The child has its own time to stop.
        let mut runner =
            TaskRunner::new(async |cx| session::run(cx, job, store).await).grace(Duration::MAX);
        let mut ending = None;
        let result = async_io::block_on(poll_fn(|context| {
            while let Poll::Ready(Some(Ok(signal))) = self.caught.poll_next(context) {
                let is_stopping = matches!(ending, Some(Ending::Exit(_)));
                if is_stopping && signal == Signal::Int {
                    return Poll::Ready(Err(Stop::Interrupted));
                }
                if !is_stopping && let Some(next) = respond(job, signal, &reload) {
                    ending = Some(next);
                    runner.cancel();
                }
            }
            Pin::new(&mut runner).poll(context)
        }));
        match (ending, result) {
            (Some(ending), _) => Ok(ending),
            (None, Ok(exit)) => Ok(Ending::Exit(exit)),
            (None, Err(Stop::Fatal(fatal))) => Err(fatal),
            (None, Err(Stop::Interrupted)) => Ok(Ending::Exit(Exit::Failure)),
        }
    }
}

/// None if the job goes on.
fn respond(job: &Job, signal: Signal, reload: impl Fn() -> Option<Job>) -> Option<Ending> {
    if is(job.config.reload_signal, signal) {
        let next = reload();
        if next.is_none() {
            Console::new(false).say(Label::Warning, "the earlier config stays in use");
        }
        return next.map(|job| Ending::Reload(Box::new(job)));
    }
    let asks_to_stop = matches!(signal, Signal::Int | Signal::Quit | Signal::Term);
    let stops =
        is(job.config.kill_signal, signal) || (!job.child.signal(signal as i32) && asks_to_stop);
    stops.then_some(Ending::Exit(Exit::Signal(signal as i32)))
}
