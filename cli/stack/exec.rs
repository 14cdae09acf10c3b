//! `stepclock exec`.

use stepclock_resources::command::Command;
use stepclock_resources::resource::Types;

use super::Stop;
use super::args::ExecArgs;
use super::place::finish;
use crate::exit::{Exit, Fatal};

/// This process becomes the command, which so has its terminal, its signals and its exit status.
pub(super) fn run(args: &ExecArgs, types: &Types) -> Result<Exit, Stop> {
    let (engine, _) = args.place.require(types)?;
    let surroundings = finish(async |cx| engine.surroundings(cx, &args.resource).await)?;
    drop(engine);
    let Some((program, words)) = args.command.split_first() else {
        return Err(Fatal::usage("the command is missing").into());
    };
    let mut command = Command::new(program).args(words);
    if let Ok(own_file) = std::env::current_exe() {
        command = command.env("STEPCLOCK_EXE", own_file);
    }
    let error = surroundings.apply(command).exec();
    Err(Fatal::new(Exit::Passed(error.shell_code()), error).into())
}
