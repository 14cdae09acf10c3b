//! `stepclock keeper`: the process that a stack's command runs under. Only stepclock starts it.

use std::env;
use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use stepclock_resources::command::keeper::Keeper;
use stepclock_resources::command::{Command, raise_descriptor_limit};
use stepclock_resources::render::Sources;
use stepclock_resources::resource::Types;
use stepclock_resources::types;

use crate::console::{Console, Label};
use crate::exit::{Exit, Fatal};

/// The argument parser does not know it, so that help, completions and suggestions leave it out.
const SUBCOMMAND: &str = "keeper";

/// Is followed by a limit on open files, and by the command that is to have it.
const EXECUTE: &str = "--exec-with-open-files";

pub(crate) fn is_called() -> bool {
    env::args_os().skip(1).eq([SUBCOMMAND]) && !io::stdin().is_terminal()
}

/// An error is printed with no label, since whoever started the keeper quotes it.
pub(crate) fn serve() -> Exit {
    let Err(error) = Keeper::serve() else {
        return Exit::Success;
    };
    let _ = writeln!(io::stderr(), "{error}");
    Exit::Failure
}

/// A command that has the limit on open files that this process was started with, from its first
/// instant.
pub(crate) fn with_original_limit(program: &OsString) -> Command {
    let own_file = env::current_exe().ok().filter(|file| file.exists());
    match raise_descriptor_limit().zip(own_file) {
        Some((limit, file)) => Command::new(file)
            .args([SUBCOMMAND, EXECUTE, &limit.to_string()])
            .arg(program),
        None => Command::new(program),
    }
}

/// Becomes the command of [`with_original_limit`], if that is what this process was started for.
pub(crate) fn execute_if_asked() -> Option<Exit> {
    let mut words = env::args_os().skip(1);
    if !words.by_ref().take(2).eq([SUBCOMMAND, EXECUTE]) {
        return None;
    }
    let limit = Rlimit {
        current: Some(words.next()?.to_str()?.parse().ok()?),
        ..getrlimit(Resource::Nofile)
    };
    setrlimit(Resource::Nofile, limit).ok()?;
    let error = Command::new(words.next()?).args(words).exec();
    Console::new(false).say(Label::Error, &error.to_string());
    Some(Exit::Passed(error.shell_code()))
}

/// The built-in types, with this very program as their keeper.
pub(crate) fn types() -> Result<Types, Fatal> {
    let keeper = own()?;
    let files = types::file(with_warnings(Sources::new().isolated(keeper.clone())));
    Ok(types::standard()
        .with_all(types::local(keeper))
        .with_all(files))
}

pub(crate) fn with_warnings(sources: Sources) -> Sources {
    sources.on_warning(|warning| Console::new(false).say(Label::Warning, warning))
}

/// This very program.
pub(crate) fn own() -> Result<Keeper, Fatal> {
    let program = env::current_exe()
        .map_err(|error| Fatal::failure(format!("cannot find this program's file: {error}")))?;
    // Commands inherit the variable, and so can signal with no stepclock on their PATH.
    let command = Command::new(&program).env("STEPCLOCK_EXE", &program);
    Ok(Keeper::new(command.arg(SUBCOMMAND)).with_reuse())
}
