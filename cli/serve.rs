//! `stepclock serve`.

mod args;
mod log;
mod metrics;

use std::convert::Infallible;

use async_signal::{Signal, Signals};
use futures_lite::StreamExt;
use futures_lite::future::or;
use serde_json::json;
use stepclock::{Cx, TaskRunner};
use stepclock_engine::{Error, Worker};
use stepclock_resources::command::{Subreaper, raise_descriptor_limit};
use stepclock_resources::resource::Types;

pub(crate) use self::args::ServeArgs;
use self::log::{Level, log};
use self::metrics::MetricsServer;
use crate::exit::{Exit, Fatal};
use crate::state::State;

pub(crate) fn run(args: &ServeArgs, types: Types) -> Result<Exit, Fatal> {
    let state = State::parse(&args.state)?;
    if !matches!(state, State::Database(_)) {
        return Err(Fatal::usage(
            "workers share a PostgreSQL database: give --state postgres://...",
        ));
    }
    raise_descriptor_limit();
    let listener = (args.listen().bind()).map_err(|e| Fatal::new(Exit::of_listener(&e), e))?;
    let monitor = args
        .metrics
        .as_deref()
        .map(MetricsServer::bind)
        .transpose()?;
    let cannot = |error| Fatal::failure(format!("cannot set up the process: {error}"));
    let _subreaper = Subreaper::install().map_err(cannot)?;
    let store = state.open()?;
    let signals = Signals::new([Signal::Term, Signal::Int, Signal::Quit]).map_err(cannot)?;

    let facts = json!({
        "version": env!("CARGO_PKG_VERSION"),
        "pid": std::process::id(),
        "state": store.to_string(),
        "listen": listener.local_addr(),
        "metrics": monitor.as_ref().map(MetricsServer::address),
    });
    log(Level::Info, "started", facts);
    if let Some(warning) = listener.reachability_warning() {
        log(Level::Warn, "unreachable", json!({"reason": warning}));
    }
    for warning in store.warnings() {
        log(Level::Warn, "setting", json!({"reason": warning}));
    }
    let worker = Worker::new(store, types)
        .listener(listener)
        .lease(args.lease)
        .max_stacks(args.max_stacks)
        .on_event(log::observer(args.quiet));

    let ended = TaskRunner::new(async |cx| {
        let watch = async {
            match &monitor {
                Some(monitor) => match monitor.serve(cx, &worker).await? {},
                None => std::future::pending().await,
            }
        };
        let work = async { or(worker.run(cx), watch).await.map(|()| Exit::Success) };
        cx.race(work, obey(cx, signals, &worker)).await
    })
    .name("worker")
    .grace(args.grace)
    .run();
    let exit = match ended {
        Ok(exit) => {
            log(Level::Info, "stopped", json!({}));
            exit
        }
        Err(error) => {
            log(
                Level::Error,
                "stopped",
                json!({"reason": error.to_string()}),
            );
            Exit::Failure
        }
    };
    log::flush();
    Ok(exit)
}

/// The first signal drains the worker. A Ctrl-C after that ends this, which interrupts the steps.
/// A second TERM does not, since `timeout` and closing terminals send theirs twice.
async fn obey(cx: &Cx, mut signals: Signals, worker: &Worker) -> Result<Exit, Error> {
    let mut is_draining = false;
    while let Some(Ok(signal)) = cx.io(signals.next()).await? {
        if !is_draining {
            is_draining = true;
            log(
                Level::Info,
                "draining",
                json!({"stacks": worker.metrics(cx).stacks}),
            );
            worker.drain();
        } else if signal != Signal::Term {
            log(Level::Warn, "interrupting", json!({}));
            return Ok(Exit::Signal(signal as i32));
        }
    }
    match cx.wait(std::future::pending::<Infallible>()).await? {}
}
