//! `stepclock up` and `stepclock down`.

use std::num::NonZeroUsize;
use std::path::Path;

use serde_json::json;
use stepclock_engine::{Down, Engine, ServiceState, Store, Up};
use stepclock_resources::command::raise_descriptor_limit;
use stepclock_resources::resource::Types;

use super::args::{DownArgs, ParameterArgs, PlaceArgs, RunArgs, StayArgs, UpArgs};
use super::detach::{self, Parent};
use super::place::finish;
use super::session::Session;
use super::user_command::UserCommand;
use super::{Stop, plan_file, request};
use crate::console::{Console, Label, print_json};
use crate::exit::{Exit, Fatal};

pub(super) fn up(args: &UpArgs, types: &Types) -> Result<Exit, Stop> {
    let launch = Launch {
        place: &args.request.place,
        run: &args.run,
        stay: &args.stay,
        rolls_back_on_failure: args.rollback,
    };
    if let Some(exit) = launch.detach(&args.request.input.values, args.plan.as_deref())? {
        return Ok(exit);
    }
    let plan = args.plan.as_deref().map(plan_file::read).transpose()?;
    let console = Console::new(args.run.quiet);
    let up = request::read(
        &args.request,
        &args.listener,
        plan.as_ref(),
        types,
        &console,
    )?;
    let engine = launch.place.open(types)?;
    let user_command = UserCommand::new(args, &engine, types);
    let exit = launch.run(&engine, up, types, user_command.as_ref());
    let Some(user_command) = user_command.filter(UserCommand::needs_down) else {
        return exit;
    };
    let deleted = Session::show(&args.run, false, |it| it.down(&engine, user_command.down()));
    match (exit, deleted) {
        (Ok(Exit::Success | Exit::Passed(0)), deleted) => deleted,
        (exit, _) => exit,
    }
}

pub(super) fn down(args: &DownArgs, types: &Types) -> Result<Exit, Stop> {
    raise_descriptor_limit();
    let plan = args.plan.as_deref().map(plan_file::read).transpose()?;
    let (engine, on_workers) = match args.place.find(types)? {
        Some((engine, _)) => (engine, args.run.on_workers),
        None => {
            Console::new(false).say(Label::Warning, &args.place.absence()?);
            (args.place.engine(Store::memory(), types), false)
        }
    };
    let mut down = args.run.down().on_workers(on_workers);
    if let Some(plan) = &plan {
        down = down.plan(plan);
    }
    let exit = Session::show(&args.run, args.place.file.json, |it| it.down(&engine, down))?;
    if matches!(exit, Exit::Failure) {
        warn_of_stopped_services(&engine);
    }
    Ok(exit)
}

/// A service is left only if something that was not deleted depends on it.
fn warn_of_stopped_services(engine: &Engine) {
    let services = finish(async |cx| engine.services(cx, &[]).await).unwrap_or_default();
    if let Some(service) = services
        .iter()
        .find(|it| it.state() == ServiceState::Stopped)
    {
        let warning = format!(
            "{} is stopped; if a delete needs it, run `up -d` and then `down`",
            service.resource()
        );
        Console::new(false).say(Label::Warning, &warning);
    }
}

impl RunArgs {
    fn limit(&self) -> usize {
        self.parallel.map_or(0, NonZeroUsize::get)
    }

    pub(super) fn down(&self) -> Down {
        Down::new()
            .parallel(self.limit())
            .keep_going(self.keep_going)
            .message(self.message.clone().unwrap_or_default())
    }
}

/// How an `up` or a `rollback` is to be run.
pub(super) struct Launch<'a> {
    pub(super) place: &'a PlaceArgs,
    pub(super) run: &'a RunArgs,
    pub(super) stay: &'a StayArgs,
    pub(super) rolls_back_on_failure: bool,
}

impl Launch<'_> {
    /// If a supervisor of its own is to do the work, it starts that, and gives the status to exit with.
    pub(super) fn detach(
        &self,
        values: &ParameterArgs,
        plan: Option<&Path>,
    ) -> Result<Option<Exit>, Fatal> {
        if !self.stay.detach || self.run.on_workers || self.stay.detached {
            return Ok(None);
        }
        if values
            .parameter_files
            .iter()
            .any(|it| it.ends_with("=/dev/stdin"))
        {
            let advice =
                "with --detach, no parameter can come from /dev/stdin; use --parameter-env";
            return Err(Fatal::usage(advice));
        }
        if plan == Some(Path::new("/dev/stdin")) {
            return Err(Fatal::usage(
                "with --detach, the plan cannot come from /dev/stdin",
            ));
        }
        detach::launch().map(Some)
    }

    pub(super) fn run(
        &self,
        engine: &Engine,
        up: Up,
        types: &Types,
        user_command: Option<&UserCommand<'_>>,
    ) -> Result<Exit, Stop> {
        let Self {
            place, run, stay, ..
        } = *self;
        raise_descriptor_limit();
        let parent = stay.detached.then(Parent::leave_session);
        let up = up
            .parallel(run.limit())
            .keep_going(run.keep_going)
            .on_workers(run.on_workers)
            .timeout(run.timeout)
            .grace(run.grace)
            .message(run.message.clone().unwrap_or_default())
            .rollback_on_failure(self.rolls_back_on_failure)
            .leave_adopted(user_command.is_some());
        if stay.detach && run.on_workers {
            finish(async |cx| engine.submit(cx, up).await)?;
            Console::new(run.quiet).tell(
                Label::Done,
                "stored for the workers; `stepclock status` shows its progress",
            );
            if place.file.json {
                print_json(&json!({"outcome": "submitted"}))?;
            }
            return Ok(Exit::Success);
        }
        Session::show(run, place.file.json, |session| {
            if self.rolls_back_on_failure {
                session.expect_rollback();
            }
            session.up(engine, up, stay, types, parent, user_command)
        })
    }
}
