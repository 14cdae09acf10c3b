//! The `stepclock` command line. It parses and displays; the work is done by
//! `stepclock-resources` and `stepclock-engine`.

mod args;
mod arguments;
mod console;
mod count;
mod diagnostics;
mod duration;
mod exit;
mod interrupts;
mod keeper;
mod list;
mod manual;
mod moment;
mod render;
mod screen;
mod serve;
mod signal;
mod spool;
mod stack;
mod state;
mod sync;
mod text_file;
mod wait;

use std::process::ExitCode;

use clap::Parser;
use stepclock_resources::resource::Types;

use crate::args::{Cli, Subcommand};
use crate::exit::Fatal;

/// Runs the command line on this process's arguments, and gives its exit code.
///
/// It takes over the process: it handles Unix signals, adopts orphaned descendants, and may
/// replace itself with another program.
pub fn main() -> ExitCode {
    main_with(Types::new())
}

/// As [`main`], with more resource types for stacks to use.
///
/// Call it at the start of your own `main`. Your program then does all that `stepclock` does, with
/// your types added. Commands run under a copy of that same program.
pub fn main_with(plugins: Types) -> ExitCode {
    if keeper::is_called() {
        return keeper::serve().into();
    }
    if let Some(exit) = keeper::execute_if_asked() {
        return exit.into();
    }
    if let Err(fatal) = diagnostics::start() {
        return fatal.report().into();
    }
    let subcommand =
        Cli::try_parse_from(render::with_two_dashes(arguments::real())).map(|cli| cli.subcommand);
    match &subcommand {
        Ok(Subcommand::Stack(command)) => arguments::conceal(command.parameters()),
        Ok(
            Subcommand::Wait(_)
            | Subcommand::Signal(_)
            | Subcommand::Serve(_)
            | Subcommand::Render(_),
        ) => arguments::conceal(&[]),
        _ => {}
    }
    let ended = match subcommand {
        Ok(Subcommand::Wait(args)) => wait::run(&args),
        Ok(Subcommand::Signal(args)) => signal::run(&args),
        Ok(Subcommand::Stack(command)) => {
            keeper::types().and_then(|own| stack::run(&command, &own.with_all(plugins)))
        }
        Ok(Subcommand::Render(args)) => render::run(&args),
        Ok(Subcommand::List(args)) => list::run(&args),
        Ok(Subcommand::Serve(args)) => {
            keeper::types().and_then(|own| serve::run(&args, own.with_all(plugins)))
        }
        Ok(Subcommand::Completions { shell }) => manual::completions(shell),
        Ok(Subcommand::Man { command }) => manual::man_page(command.as_deref()),
        Err(error) => Ok(args::explain(&error)),
    };
    ended.unwrap_or_else(Fatal::report).into()
}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../docs/wait-conditions.md")]
struct WaitConditionsPage;

#[cfg(doctest)]
#[doc = include_str!("../docs/retry-and-poll.md")]
struct RetryAndPollPage;

#[cfg(doctest)]
#[doc = include_str!("../docs/watch-and-reconcile.md")]
struct WatchAndReconcilePage;

#[cfg(doctest)]
#[doc = include_str!("../docs/heat.md")]
struct HeatPage;

#[cfg(doctest)]
#[doc = include_str!("../docs/tasks-and-time.md")]
struct TasksAndTimePage;

#[cfg(doctest)]
#[doc = include_str!("../docs/groups.md")]
struct GroupsPage;

#[cfg(doctest)]
#[doc = include_str!("../docs/testing.md")]
struct TestingPage;

#[cfg(doctest)]
#[doc = include_str!("../docs/plugins.md")]
struct PluginsPage;

#[cfg(doctest)]
#[doc = include_str!("../docs/rendered-files.md")]
struct RenderedFilesPage;

#[cfg(doctest)]
#[doc = include_str!("../docs/undo.md")]
struct UndoPage;

#[cfg(doctest)]
#[doc = include_str!("../docs/hosting.md")]
struct HostingPage;
