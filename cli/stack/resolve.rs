//! `stepclock resolve`.

use serde_json::json;
use stepclock_engine::Resolution;
use stepclock_resources::resource::Types;

use super::Stop;
use super::args::ResolveArgs;
use super::place::finish;
use crate::console::{Console, Label, print_json};
use crate::exit::Exit;

pub(super) fn run(args: &ResolveArgs, types: &Types) -> Result<Exit, Stop> {
    let (resolution, name, effect) = match (args.retry, args.done) {
        (true, _) => (
            Resolution::Retry,
            "retry",
            "will be tried again by the supervisor, or else by the next run",
        ),
        (_, true) => (Resolution::Done, "done", "counts as complete"),
        _ => (
            Resolution::Forget,
            "forget",
            "is forgotten, and nothing was deleted",
        ),
    };
    let (engine, _) = args.place.require(types)?;
    finish(async |cx| engine.resolve(cx, &args.resource, resolution).await)?;
    let json = args.place.file.json;
    Console::new(json).tell(Label::Resolved, &format!("{} {effect}", args.resource));
    if json {
        print_json(&json!({"resource": args.resource, "resolution": name}))?;
    }
    Ok(Exit::Success)
}
