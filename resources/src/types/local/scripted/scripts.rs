//! Calls the scripts of a `Local::Resource`: what they are given, and what they must print.

use serde_json::{Map, Value as Json, json};
use stepclock::{Cx, Semaphore};

use super::props::{Action, Props};
use crate::command::keeper::stdout::Stdout;
use crate::command::keeper::{Job, Keeper, Outcome};
use crate::command::{Command, CommandError};
use crate::resource::{ResourceError, Site};
use crate::text::printable;
use crate::types::local::program::{Environment, command_of};
use crate::types::local::runs::{Settled, follow};
use crate::types::local::verdict::Verdict;
use crate::types::local::{limit, output};

/// The state of an object.
pub(super) type Object = Map<String, Json>;

pub(super) struct Scripts<'a> {
    pub(super) cx: &'a Cx,
    pub(super) site: &'a Site,
    pub(super) keeper: &'a Keeper,
    pub(super) readers: &'a Semaphore,
    pub(super) props: &'a Props,
    pub(super) previous_input: Option<&'a Object>,
}

impl Scripts<'_> {
    /// Runs `create` or `update`, and gives the new state.
    pub(super) async fn change(
        &self,
        settled: Settled<'_>,
        action: Action,
        state: Option<&Object>,
    ) -> Result<Object, ResourceError> {
        let stdout = self.run(settled, action, state).await?;
        self.new_state(action, stdout.as_deref())
    }

    /// Runs a script under a keeper that outlasts a crash, and gives what it printed.
    pub(super) async fn run(
        &self,
        settled: Settled<'_>,
        action: Action,
        state: Option<&Object>,
    ) -> Result<Option<String>, ResourceError> {
        let attempts = self.props.attempts();
        let environment = self
            .props
            .surroundings
            .environment(self.cx, self.site)
            .await?;
        let mut job =
            Job::new(self.command(action, state, &environment)?).timeout(limit(attempts.timeout));
        if let Some(log) = self.site.log_file() {
            job = job.log(log.clone());
        }
        let outcome = follow(self.cx, settled.start(self.keeper, &job).await?).await?;
        Verdict::of(outcome, attempts).into_result()
    }

    /// The state in what `create` or `update` printed.
    pub(super) fn new_state(
        &self,
        action: Action,
        stdout: Option<&str>,
    ) -> Result<Object, ResourceError> {
        let problem = match self.parse(stdout) {
            Ok(Some(state)) => return Ok(state),
            Ok(None) => "it printed null".to_owned(),
            Err(problem) => problem,
        };
        let error = ResourceError::new(format!(
            "{} must print a JSON object, but {problem}",
            action.name()
        ));
        // It has succeeded, so to run it again without a look could make a second object.
        Err(if self.props.has(Action::Read) {
            error
        } else {
            error.needs_resolve()
        })
    }

    /// Runs `read`. None means that there is no object.
    pub(super) async fn read(
        &self,
        state: Option<&Object>,
    ) -> Result<Option<Object>, ResourceError> {
        let _turn = self.readers.acquire(self.cx).await?;
        let environment = self
            .props
            .surroundings
            .environment(self.cx, self.site)
            .await?;
        let found = self.read_in(&environment, state).await;
        found.map_err(|error| environment.mask(&error).unwrap_or(error))
    }

    async fn read_in(
        &self,
        environment: &Environment,
        state: Option<&Object>,
    ) -> Result<Option<Object>, ResourceError> {
        let printed = Stdout::kept();
        let kept = printed.clone();
        let command = self
            .command(Action::Read, state, environment)?
            .attached(self.keeper, false);
        let command = command.on_output(move |stream, piece| kept.push(stream, piece));
        let timeout = limit(self.props.attempts().timeout);
        let ended = self.cx.timeout(timeout, command.run(self.cx)).await;
        self.cx.check_interrupt()?;
        match ended {
            Ok(_) => {}
            Err(CommandError::Interrupted(_)) => {
                let after = humantime::format_duration(timeout);
                return Err(ResourceError::new(format!("read timed out after {after}")));
            }
            Err(CommandError::Failed(exit)) => {
                return Err(ResourceError::new(format!("read {exit}")));
            }
            Err(error) => return Err(ResourceError::new(format!("read: {error}"))),
        }
        let stdout = printed.take();
        self.parse(stdout.as_deref().map(String::from_utf8_lossy).as_deref())
            .map_err(|problem| {
                ResourceError::new(format!(
                    "read must print a JSON object or null, but {problem}"
                ))
            })
    }

    fn command(
        &self,
        action: Action,
        state: Option<&Object>,
        environment: &Environment,
    ) -> Result<Command, ResourceError> {
        let Self { site, props, .. } = self;
        let missing = || ResourceError::new(format!("there is no {} script", action.name()));
        let (words, property) = props.script(action).ok_or_else(missing)?;
        let request = json!({
            "action": action.name(),
            "name": site.name(),
            "id": site.id(),
            "key": site.key(),
            "input": props.input,
            "previous_input": self.previous_input,
            "state": state,
        });
        let command = command_of(&words, site.is_secret(property))
            .private_stdout(!props.secret_state.is_empty());
        Ok(environment
            .surroundings
            .apply(command)
            .stdin(format!("{request}\n")))
    }

    /// `stdout` is none if it was too long.
    fn parse(&self, stdout: Option<&str>) -> Result<Option<Object>, String> {
        let mebibytes = Outcome::MAX_STDOUT_BYTES >> 20;
        let text = stdout
            .ok_or_else(|| format!("it printed over {mebibytes} MiB"))?
            .trim();
        let reason = match output::as_json(text) {
            Ok(Json::Object(state)) => match self
                .props
                .secret_state
                .iter()
                .find(|&key| !state.contains_key(key))
            {
                // If the name is misspelt, the secret would show.
                Some(key) => format!("it has no key {key:?}, which secret_state names"),
                None => return Ok(Some(state)),
            },
            Ok(Json::Null) => return Ok(None),
            Err(_) if text.is_empty() => return Err("it printed nothing".into()),
            Ok(_) => "not an object".to_owned(),
            Err(reason) => reason,
        };
        if self.props.secret_state.is_empty() {
            // The engine masks the whole of it, and then cuts it.
            Err(format!(
                "its output is wrong ({reason}): {}",
                printable(text)
            ))
        } else {
            Err(format!(
                "its output is wrong ({reason}), and may hold a secret"
            ))
        }
    }
}
