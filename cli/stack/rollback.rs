//! `stepclock rollback`.

use stepclock_resources::resource::Types;

use super::args::RollbackArgs;
use super::parameters::parameters;
use super::place::finish;
use super::run::Launch;
use super::{Stop, plan};
use crate::console::{Console, Label};
use crate::exit::Exit;

pub(super) fn run(args: &RollbackArgs, types: &Types) -> Result<Exit, Stop> {
    let launch = Launch {
        place: &args.place,
        run: &args.run,
        stay: &args.stay,
        rolls_back_on_failure: false,
    };
    if let Some(exit) = launch.detach(&args.hidden, None)? {
        return Ok(exit);
    }
    let hidden = parameters(&args.hidden)?;
    let (engine, _) = args.place.require(types)?;
    let rollback = finish(async |cx| engine.prepare_rollback(cx, args.number, &hidden).await)?;
    let destination = match rollback.back_to() {
        Some(number) => format!("to request {number}"),
        None => "to an empty stack".to_owned(),
    };
    Console::new(args.run.quiet).tell(Label::Rollback, &destination);
    let up = rollback.into_up().checked(&args.place.name)?;
    if args.dry_run {
        plan::show(
            &finish(async |cx| engine.plan(cx, &up).await)?,
            args.place.file.json,
        )?;
        return Ok(Exit::Success);
    }
    launch.run(&engine, up, types, None)
}
