//! `stepclock up -- COMMAND`: what happens while the stack is up.

use std::cell::Cell;

use serde_json::Value as Json;
use stepclock::Cx;
use stepclock_engine::{Down, Engine, Error, Phase, ResourceStatus, RunOutcome, Summary};
use stepclock_resources::command::{Command, CommandError, Output};
use stepclock_resources::resource::{Schema, Types};

use super::args::UpArgs;
use crate::console::{Console, Label};
use crate::exit::Exit;
use crate::keeper;

pub(super) struct UserCommand<'a> {
    args: &'a UpArgs,
    engine: &'a Engine,
    types: &'a Types,
    command: Command,
    needs_down: Cell<bool>,
}

impl<'a> UserCommand<'a> {
    /// There is one if there is a command.
    pub(super) fn new(args: &'a UpArgs, engine: &'a Engine, types: &'a Types) -> Option<Self> {
        let (program, words) = args.command.split_first()?;
        Some(Self {
            args,
            engine,
            types,
            command: keeper::with_original_limit(program)
                .args(words)
                .output(Output::Inherit)
                .foreground(),
            needs_down: Cell::new(args.down),
        })
    }

    /// Whether the stack is to be deleted, and that has not been done.
    pub(super) fn needs_down(&self) -> bool {
        self.needs_down.get()
    }

    pub(super) fn down(&self) -> Down {
        self.args.run.down()
    }

    /// Runs the command, and gives the status to exit with.
    pub(super) async fn run(&self, cx: &Cx, summary: &Summary) -> stepclock::Result<Exit> {
        let console = Console::new(false);
        let mut exit = match self.run_command(cx, summary).await {
            Ok(code) => Exit::Passed(code),
            Err(CommandError::Interrupted(interrupt)) => return Err(interrupt),
            Err(error) => {
                console.say(Label::Error, &error.to_string());
                match error {
                    CommandError::Start(error) => Exit::Passed(error.shell_code()),
                    _ => Exit::Failure,
                }
            }
        };
        match self.wind_up(cx).await {
            Ok(failures) if failures.is_empty() => {}
            Ok(failures) => {
                for failure in &failures {
                    console.say(Label::Failure, failure);
                }
                exit = Exit::Failure;
            }
            Err(Error::Interrupted(interrupt)) => return Err(interrupt),
            Err(error) => {
                console.say(Label::Error, &error.to_string());
                exit = Exit::Failure;
            }
        }
        Ok(exit)
    }

    async fn run_command(&self, cx: &Cx, summary: &Summary) -> Result<u8, CommandError> {
        let mut command = self.command.clone();
        for (name, value) in summary.outputs().iter() {
            command = match value.reveal() {
                Json::String(text) => command.env(name, text),
                other => command.env(name, other.to_string()),
            };
        }
        let mut process = command.spawn(cx).await?;
        let exit = process.wait(cx).await;
        // Also after an exit: what it left in the background would outlive its services.
        process.stop(cx).await?;
        Ok(exit?.shell_code())
    }

    /// Deletes the stack if that is asked for, while its services still run: an `on_delete` may
    /// need them. Gives what has failed.
    async fn wind_up(&self, cx: &Cx) -> Result<Vec<String>, Error> {
        let Some(status) = self.engine.status(cx).await? else {
            return Ok(Vec::new());
        };
        let has_failed = |one: &&ResourceStatus| {
            let is_service = self
                .types
                .schema(one.type_name())
                .is_some_and(Schema::is_stoppable);
            is_service && one.status().phase() == Phase::Failed
        };
        let failed = status.resources().iter().filter(has_failed);
        let mut failures =
            Vec::from_iter(failed.map(|it| format!("{} failed while the command ran", it.name())));
        if self.needs_down() && status.holder().is_some() {
            let deleted = self.engine.down(cx, self.down()).await?;
            self.needs_down
                .set(deleted.outcome() == RunOutcome::Interrupted);
            if deleted.outcome() != RunOutcome::Succeeded {
                failures.push(format!(
                    "the stack is {}: {}",
                    deleted.status(),
                    deleted.reason()
                ));
            }
        }
        Ok(failures)
    }
}
