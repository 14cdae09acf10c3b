//! The `stepclock` command line. It parses and displays; the work is `stepclock-resources`'.

mod args;
mod console;
mod duration;
mod exit;
mod interrupts;
mod manual;
mod signal;
mod wait;

use std::process::ExitCode;

use clap::Parser;

use crate::args::{Cli, Subcommand};
use crate::exit::Fatal;

/// Runs the command line on this process's arguments, and gives its exit code.
///
/// It takes over the process: it handles Unix signals, adopts orphaned descendants, and may
/// replace itself with another program.
pub fn main() -> ExitCode {
    let ended = match Cli::try_parse().map(|cli| cli.subcommand) {
        Ok(Subcommand::Wait(args)) => wait::run(&args),
        Ok(Subcommand::Signal(args)) => signal::run(&args),
        Ok(Subcommand::Completions { shell }) => manual::completions(shell),
        Ok(Subcommand::Man { command }) => manual::man_page(command.as_deref()),
        Err(error) => Ok(args::explain(&error)),
    };
    ended.unwrap_or_else(Fatal::report).into()
}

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
