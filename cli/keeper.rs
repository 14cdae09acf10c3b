//! `stepclock keeper`: the process that a stack's command runs under. Only stepclock starts it.

use std::env;
use std::io::{self, IsTerminal};

use stepclock_resources::command::Command;
use stepclock_resources::command::keeper::Keeper;
use stepclock_resources::resource::Types;
use stepclock_resources::types;

use crate::exit::{Exit, Fatal};

/// The argument parser does not know it, so that help, completions and suggestions leave it out.
const SUBCOMMAND: &str = "keeper";

pub(crate) fn is_called() -> bool {
    env::args_os().skip(1).eq([SUBCOMMAND]) && !io::stdin().is_terminal()
}

pub(crate) fn serve() -> Result<Exit, Fatal> {
    Keeper::serve().map_err(Fatal::failure)?;
    Ok(Exit::Success)
}

/// The built-in types, with this very program as their keeper.
pub(crate) fn types() -> Result<Types, Fatal> {
    let program = env::current_exe()
        .map_err(|error| Fatal::failure(format!("cannot find this program's file: {error}")))?;
    // Commands inherit the variable, and so can signal with no stepclock on their PATH.
    let command = Command::new(&program).env("STEPCLOCK_EXE", &program);
    let keeper = Keeper::new(command.arg(SUBCOMMAND));
    Ok(types::standard().with_all(types::local(keeper)))
}
