//! The commands that work on a stack.

mod args;
mod detach;
mod display;
mod exec;
mod history;
mod logs;
mod outcome;
mod output;
mod parameters;
mod place;
mod plan;
mod plan_file;
mod ps;
mod request;
mod resolve;
mod restart;
mod rollback;
mod run;
mod session;
mod start;
mod status;
mod stop;
pub(crate) mod table;
mod types;
mod user_command;
mod validate;

use stepclock_engine::Error;
use stepclock_engine::stack::Problems;
use stepclock_resources::resource::Types;

pub(crate) use self::args::StackCommand;
use crate::exit::{Exit, Fatal};

pub(crate) fn run(command: &StackCommand, types: &Types) -> Result<Exit, Fatal> {
    let (result, json) = match command {
        StackCommand::Up(args) => (run::up(args, types), args.request.place.file.json),
        StackCommand::Plan(args) => (plan::run(args, types), args.request.place.file.json),
        StackCommand::Down(args) => (run::down(args, types), args.place.file.json),
        StackCommand::Rollback(args) => (rollback::run(args, types), args.place.file.json),
        StackCommand::History(args) => (history::run(args, types), args.place.file.json),
        StackCommand::Status(args) => (status::run(args, types), args.file.json),
        StackCommand::Output(args) => (output::run(args, types), args.place.file.json),
        StackCommand::Logs(args) => (logs::run(args, types), args.place.file.json),
        StackCommand::Ps(args) => (ps::run(args, types), args.services.place.file.json),
        StackCommand::Stop(args) => (stop::run(args, types), args.place.file.json),
        StackCommand::Start(args) => (start::run(args, types), args.services.place.file.json),
        StackCommand::Exec(args) => (exec::run(args, types), false),
        StackCommand::Resolve(args) => (resolve::run(args, types), args.place.file.json),
        StackCommand::Restart(args) => (restart::run(args, types), args.place.file.json),
        StackCommand::Validate(args) => (validate::run(args, types), args.file.json),
        StackCommand::Types(args) => return types::run(args, types),
    };
    result.or_else(|stop| match stop {
        Stop::Invalid(problems) => validate::refuse(&problems, json),
        Stop::Fatal(fatal) => Err(fatal),
    })
}

/// Why a command has no result.
enum Stop {
    Invalid(Problems),
    Fatal(Fatal),
}

impl From<Problems> for Stop {
    fn from(problems: Problems) -> Self {
        Self::Invalid(problems)
    }
}

impl From<Fatal> for Stop {
    fn from(fatal: Fatal) -> Self {
        Self::Fatal(fatal)
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        let exit = match error {
            Error::Invalid(problems) => return problems.into(),
            Error::Interrupted(ref interrupt) if interrupt.is_timeout() => Exit::Timeout,
            Error::Listen(ref cause) => Exit::of_listener(cause),
            _ => Exit::Failure,
        };
        Fatal::new(exit, error).into()
    }
}
