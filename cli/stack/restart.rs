//! `stepclock restart`.

use serde_json::json;
use stepclock_engine::Phase;
use stepclock_resources::resource::Types;

use super::Stop;
use super::args::RestartArgs;
use super::place::finish;
use crate::console::{Console, Label, print_json};
use crate::exit::Exit;

/// The members of a group are restarted one at a time, up to the first that fails.
pub(super) fn run(args: &RestartArgs, types: &Types) -> Result<Exit, Stop> {
    let (engine, _) = args.place.require(types)?;
    let console = Console::new(args.place.file.json);
    let mut last = None;
    for member in finish(async |cx| engine.services(cx, &[&args.resource]).await)? {
        let service = last.insert(finish(async |cx| {
            engine.restart(cx, member.resource()).await
        })?);
        if service.status().phase() != Phase::Complete {
            break;
        }
        console.tell(
            Label::Ready,
            &format!("{} has been restarted", service.name()),
        );
    }
    let Some(service) = last else {
        return Ok(Exit::Success);
    };
    if args.place.file.json {
        print_json(
            &json!({"resource": service.name(), "status": service.status(), "reason": service.reason()}),
        )?;
    }
    if service.status().phase() == Phase::Complete {
        return Ok(Exit::Success);
    }
    let line = format!(
        "{} is {}: {}",
        service.name(),
        service.status(),
        service.reason()
    );
    console.say(Label::Failure, &line);
    Ok(Exit::Failure)
}
