//! `stepclock signal`.

use std::env;
use std::time::Duration;

use serde_json::Value;
use stepclock::{Cx, Event, EventKind, TaskRunner};
use stepclock_resources::command::{CommandError, Output};
use stepclock_resources::sender::{SendError, Sender};
use stepclock_resources::wait::{Signal, SignalStatus};

use crate::args::{SignalArgs, trailing_command};
use crate::console::{Console, Label};
use crate::duration;
use crate::exit::{Exit, Fatal};
use crate::interrupts::{Ended, Interrupts};

pub(crate) fn run(args: &SignalArgs) -> Result<Exit, Fatal> {
    // Everything is checked first, so that no command runs whose result could not be reported.
    let url = args.url.as_deref().filter(|url| !url.is_empty());
    let url = url.ok_or_else(|| Fatal::usage("give the signal URL, or set STEPCLOCK_URL"))?;
    let sender = Sender::new(url)
        .map_err(Fatal::usage)?
        .client(args.trust.client()?);
    let draft = Draft::new(args)?;
    let mut interrupts = Interrupts::catch()?;

    let Some(command) = trailing_command(&args.command) else {
        let status = match (args.fail, args.progress) {
            (true, _) => SignalStatus::Failure,
            (_, true) => SignalStatus::InProgress,
            _ => SignalStatus::Success,
        };
        return Ok(send(
            &mut interrupts,
            &sender,
            draft.signal(status),
            args.timeout,
        ));
    };

    let command = command.foreground().output(Output::Tee);
    let runner = TaskRunner::new(async |cx: &Cx| command.run(cx).await);
    let (signal, code) = match interrupts.run(runner.boxed(), || {}) {
        Ended::BySignal(number) => return Ok(Exit::Signal(number)),
        Ended::ByItself(Ok(_)) => (draft.signal(SignalStatus::Success), 0),
        Ended::ByItself(Err(error)) => {
            let (reason, code) = account_for(&error);
            (draft.signal(SignalStatus::Failure).reason(reason), code)
        }
    };
    Ok(match send(&mut interrupts, &sender, signal, args.timeout) {
        interrupted @ Exit::Signal(_) => interrupted,
        Exit::Success => Exit::Passed(code),
        _ => Exit::Passed(code.max(1)),
    })
}

/// The reason to send and the status to exit with. What the command did not print itself is
/// printed here.
fn account_for(error: &CommandError) -> (String, u8) {
    let code = match error {
        CommandError::Failed(exit) => {
            let reason = match exit.last_output().trim_end() {
                "" => exit.to_string(),
                output => output.to_owned(),
            };
            return (reason, exit.shell_code());
        }
        CommandError::Start(error) => error.shell_code(),
        _ => 1,
    };
    Console::new(false).say(Label::Error, &error.to_string());
    (error.to_string(), code)
}

fn send(interrupts: &mut Interrupts, sender: &Sender, signal: Signal, timeout: Duration) -> Exit {
    let runner = TaskRunner::new(async |cx: &Cx| sender.send(cx, signal).await)
        .name("signal")
        .timeout(timeout)
        .on_event(|event: &Event<'_>| {
            if let EventKind::Noted(note) = event.kind() {
                Console::new(false).say(Label::NotYet, note);
            }
        });
    let console = Console::new(false);
    match interrupts.run(runner.boxed(), || {}) {
        Ended::BySignal(number) => Exit::Signal(number),
        Ended::ByItself(Ok(())) => Exit::Success,
        Ended::ByItself(Err(SendError::Interrupted { last, .. })) => {
            let timeout = duration::exact(timeout);
            let last = last.map(|last| format!(": {last}")).unwrap_or_default();
            let line = format!("after {timeout}: the signal was not acknowledged{last}");
            console.say(Label::Timeout, &line);
            Exit::Timeout
        }
        Ended::ByItself(Err(error)) => {
            console.say(Label::Error, &error.to_string());
            Exit::Failure
        }
    }
}

/// A signal that lacks only its status.
struct Draft {
    id: Option<String>,
    reason: String,
    data: Value,
}

impl Draft {
    fn new(args: &SignalArgs) -> Result<Self, Fatal> {
        let from_env = || env::var("STEPCLOCK_ID").ok().filter(|id| !id.is_empty());
        let data = match &args.data_json {
            Some(json) => serde_json::from_str(json.trim_start_matches('\u{feff}'))
                .map_err(|error| Fatal::usage(format!("--data-json is not JSON: {error}")))?,
            None => args.data.clone().into(),
        };
        let draft = Self {
            id: args.id.clone().or_else(from_env),
            // A reason is often the end of a log, cut anywhere. That must not stop the report.
            reason: args
                .reason
                .clone()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned(),
            data,
        };
        serde_json::to_value(draft.signal(SignalStatus::Success))
            .and_then(serde_json::from_value::<Signal>)
            .map(drop)
            .map_err(|error| Fatal::usage(format!("the signal would be refused: {error}")))?;
        Ok(draft)
    }

    fn signal(&self, status: SignalStatus) -> Signal {
        let signal = Signal::new(status)
            .reason(&self.reason)
            .data(self.data.clone());
        match &self.id {
            Some(id) => signal.id(id),
            None => signal,
        }
    }
}
