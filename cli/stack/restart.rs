//! `stepclock restart`.

use serde_json::json;
use stepclock_engine::Phase;
use stepclock_resources::resource::Types;

use super::Stop;
use super::args::RestartArgs;
use super::place::finish;
use crate::console::{Console, Label, print_json};
use crate::exit::Exit;

pub(super) fn run(args: &RestartArgs, types: &Types) -> Result<Exit, Stop> {
    let (engine, _) = args.place.require(types)?;
    let service = finish(async |cx| engine.restart(cx, &args.resource).await)?;
    let (path, status, reason) = (service.name(), service.status(), service.reason());
    let console = Console::new(args.place.file.json);
    if args.place.file.json {
        print_json(&json!({"resource": path, "status": status, "reason": reason}))?;
    }
    if status.phase() == Phase::Complete {
        console.tell(Label::Ready, &format!("{path} has been restarted"));
        return Ok(Exit::Success);
    }
    console.say(Label::Failure, &format!("{path} is {status}: {reason}"));
    Ok(Exit::Failure)
}
