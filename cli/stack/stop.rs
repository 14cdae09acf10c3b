//! `stepclock stop`.

use serde_json::json;
use stepclock_engine::{Phase, ResourceStatus, ServiceState, ServiceStatus, StackStatus};
use stepclock_resources::resource::Types;

use super::Stop;
use super::args::ServiceArgs;
use super::place::finish;
use crate::console::{Console, Label, print_json};
use crate::exit::{Exit, Fatal};

pub(super) fn run(args: &ServiceArgs, types: &Types) -> Result<Exit, Stop> {
    let (engine, status) = args.place.require(types)?;
    say_what_comes_first(args, &status);
    let services = finish(async |cx| engine.stop(cx, &args.paths()).await)?;
    if services.is_empty() {
        Console::new(args.place.file.json).tell(Label::Done, "the stack has no services");
    }
    // One whose start had failed is still shown as failed.
    let has_stopped = |service: &ServiceStatus| {
        matches!(
            service.state(),
            ServiceState::Stopped | ServiceState::Failed
        ) && service.pid().is_none()
    };
    Ok(conclude(args, &services, Label::Stopped, has_stopped)?)
}

/// The holder applies a command only between runs.
pub(super) fn say_what_comes_first(args: &ServiceArgs, status: &StackStatus) {
    let is_acting = |it: &&ResourceStatus| it.status().phase() == Phase::InProgress;
    if status.holder().is_some()
        && let Some(acting) = status.resources().iter().rfind(is_acting)
    {
        let text = format!(
            "for the work that is under way, in which {} is {}",
            acting.name(),
            acting.status()
        );
        Console::new(args.place.file.json).tell(Label::Waiting, &text);
    }
}

/// Says how a `stop` or a `start` has left each service. It has failed unless all are as wanted.
pub(super) fn conclude(
    args: &ServiceArgs,
    services: &[ServiceStatus],
    label: Label,
    is_as_wanted: impl Fn(&ServiceStatus) -> bool,
) -> Result<Exit, Fatal> {
    let console = Console::new(args.place.file.json);
    let mut exit = Exit::Success;
    for service in services {
        if is_as_wanted(service) {
            console.tell(label, service.resource());
        } else {
            let line = format!(
                "{} is {}: {}",
                service.resource(),
                service.state(),
                service.reason()
            );
            console.say(Label::Failure, line.trim_end_matches(": "));
            exit = Exit::Failure;
        }
    }
    if args.place.file.json {
        print_json(&json!(services))?;
    }
    Ok(exit)
}
