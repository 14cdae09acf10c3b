//! `stepclock start`.

use std::collections::HashSet;
use std::time::Duration;

use stepclock::{Cx, TaskRunner, Watch};
use stepclock_engine::{Engine, Error, ServiceState, ServiceStatus};
use stepclock_resources::command::raise_descriptor_limit;
use stepclock_resources::resource::Types;

use super::Stop;
use super::args::{ServiceArgs, StartArgs};
use super::detach::{self, Parent};
use super::place::finish;
use super::stop::{conclude, say_what_comes_first};
use crate::console::{Console, Label};
use crate::exit::{Exit, Fatal};
use crate::interrupts::{Ended, Interrupts};

const REPORT_INTERVAL: Duration = Duration::from_secs(1);

pub(super) fn run(args: &StartArgs, types: &Types) -> Result<Exit, Stop> {
    let services = &args.services;
    let (engine, status) = services.place.require(types)?;
    if args.detached {
        return supervise(services, &engine);
    }
    if finish(async |cx| engine.services(cx, &services.paths()).await)?.is_empty() {
        return Err(
            Fatal::failure("the stack has no services; `stepclock up` creates them").into(),
        );
    }
    if status.holder().is_none() {
        return Ok(detach::launch()?);
    }
    say_what_comes_first(services, &status);
    finish(async |cx| start(cx, services, &engine).await)?.map_err(Into::into)
}

async fn start(cx: &Cx, args: &ServiceArgs, engine: &Engine) -> Result<Result<Exit, Fatal>, Error> {
    let services = cx
        .race(
            engine.start(cx, &args.paths()),
            report_waits(cx, args, engine),
        )
        .await?;
    let is_running =
        |it: &ServiceStatus| matches!(it.state(), ServiceState::Running | ServiceState::Unhealthy);
    if services
        .iter()
        .any(|it| it.state() == ServiceState::Stopped && it.last_exit().is_none())
    {
        // It was not tried, since one that it needs has failed.
        let is_named = |it: &ServiceStatus| {
            services
                .iter()
                .any(|other| other.resource() == it.resource())
        };
        for other in engine.services(cx, &[]).await? {
            if other.state() == ServiceState::Failed && !is_named(&other) {
                let line = format!("{} is failed: {}", other.resource(), other.reason());
                Console::new(false).say(Label::Failure, &line);
            }
        }
    }
    Ok(conclude(args, &services, Label::Ready, is_running))
}

/// Says what each service that is slow to start waits for, whenever that changes. It never ends.
async fn report_waits<T>(cx: &Cx, args: &ServiceArgs, engine: &Engine) -> Result<T, Error> {
    let mut said = HashSet::new();
    loop {
        cx.sleep(REPORT_INTERVAL).await?;
        for service in engine.services(cx, &[]).await? {
            let line = format!("for {}: {}", service.resource(), service.reason());
            if service.state() == ServiceState::Starting && said.insert(line.clone()) {
                Console::new(args.place.file.json)
                    .tell(Label::Waiting, line.trim_end_matches(": "));
            }
        }
    }
}

/// Becomes the stack's supervisor, and lets the parent go once the services have been started.
fn supervise(args: &ServiceArgs, engine: &Engine) -> Result<Exit, Stop> {
    raise_descriptor_limit();
    let parent = Parent::leave_session();
    let is_ready = Watch::empty();
    let on_ready = is_ready.clone();
    let supervisor = engine.clone().on_ready(move |_| on_ready.set(()));
    let task = async |cx: &Cx| {
        let start_and_stay = async {
            is_ready.reader().changed(cx).await?;
            let exit = start(cx, args, engine).await?.unwrap_or_else(Fatal::report);
            let note = "a supervisor stays; `stepclock stop` ends it";
            Console::new(args.place.file.json).tell(Label::Running, note);
            parent.release(exit);
            Ok(cx.sleep(Duration::MAX).await?)
        };
        cx.race(supervisor.supervise_stored(cx), start_and_stay)
            .await
    };
    match Interrupts::catch()?.run(TaskRunner::new(task).grace(Duration::MAX), || {}) {
        Ended::BySignal(number) => Ok(Exit::Signal(number)),
        Ended::ByItself(ended) => {
            ended?;
            // Only a parent that still waits hears this.
            Err(Fatal::failure("the supervisor has ended; `stepclock up` starts the stack").into())
        }
    }
}
