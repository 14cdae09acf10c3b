//! `stepclock wait`.

mod display;
mod expected;
mod json;
mod listening;
mod outcome;
mod probing;

use std::sync::Arc;
use std::time::Duration;

use futures_lite::future::or;
use stepclock::{Cx, TaskRunner};
use stepclock_resources::command::{Command, Output};
use stepclock_resources::probe::Probes;
use stepclock_resources::wait::{Barrier, BarrierError};

use self::display::Display;
use self::expected::Expected;
use self::listening::Listening;
use self::outcome::Outcome;
use crate::args::{WaitArgs, trailing_command};
use crate::console::print_json;
use crate::exit::{Exit, Fatal};
use crate::interrupts::{Ended, Interrupts};

const TIMEOUT: Duration = Duration::from_secs(60);
const TIMEOUT_WITH_SIGNALS: Duration = Duration::from_secs(3600);

/// Beyond `--stop-timeout`: time to kill and reap the `--run` line.
const GRACE: Duration = Duration::from_secs(10);

pub(crate) fn run(args: &WaitArgs) -> Result<Exit, Fatal> {
    let probes = probing::probes(&args.targets, &args.probing)?;
    let expected = Expected::new(&args.listening)?;
    if args.targets.is_empty() && expected.is_none() {
        let advice = "nothing to wait for; give a target such as db:5432, --signals or --expect";
        return Err(Fatal::usage(advice));
    }
    let default_timeout = if expected.is_some() {
        TIMEOUT_WITH_SIGNALS
    } else {
        TIMEOUT
    };
    let timeout = args.timeout.unwrap_or(default_timeout);

    // Before the URL is out, since whoever reads it may interrupt us at once.
    let mut interrupts = Interrupts::catch()?;
    let listening = expected
        .as_ref()
        .map(|expected| Listening::open(&args.listening, expected.condition()));
    let listening = listening.transpose()?;
    let display = Arc::new(Display::new(args, timeout, probes.states(), expected));
    display.begin(listening.as_ref());
    let probes = probes.on_change({
        let display = Arc::clone(&display);
        move |index, state| display.target_changed(index, state)
    });

    let barrier = barrier(args, &probes, listening.as_ref(), &display).timeout(timeout);
    let task = async |cx: &Cx| {
        let work = async {
            if args.probing.once {
                return Outcome::of_check(cx.timeout(timeout, probes.check(cx)).await);
            }
            Outcome::of_wait(barrier.wait(cx).await)
        };
        stepclock::ok(or(work, display.keep_time(cx)).await)
    };
    let runner = TaskRunner::new(task)
        .name("wait")
        .grace(args.stop_timeout.saturating_add(GRACE));
    let ended = interrupts.run(runner.boxed(), || display.interrupted());
    let outcome = match (ended, interrupts.release()) {
        (Ended::BySignal(number), _) | (_, Some(number)) => Outcome::Signal(number),
        (Ended::ByItself(Ok(outcome)), None) => outcome,
        (Ended::ByItself(Err(interrupt)), None) => Outcome::Unmet(BarrierError::from(interrupt)),
    };

    display.end(&outcome);
    if args.json {
        print_json(&json::report(
            &outcome,
            &probes.states(),
            &display.who_reported(),
            args.listening.tolerate.is_some(),
        ))?;
    }
    match trailing_command(&args.command) {
        Some(command) if outcome.exit() == Exit::Success => {
            let error = command.exec();
            Err(Fatal::new(Exit::Passed(error.shell_code()), error))
        }
        _ => Ok(outcome.exit()),
    }
}

fn barrier<'a>(
    args: &WaitArgs,
    probes: &'a Probes,
    listening: Option<&'a Listening>,
    display: &'a Display,
) -> Barrier<'a> {
    let mut barrier = Barrier::new()
        .probes(probes)
        .on_event(|event| display.hear(event));
    if let Some(listening) = listening {
        barrier = listening.join(barrier, display);
    }
    let Some(line) = &args.run else {
        return barrier;
    };
    let command = Command::shell(line).foreground().output(Output::Stderr);
    let command = command.stop_timeout(args.stop_timeout);
    barrier.command(match listening {
        Some(listening) => command.env("STEPCLOCK_URL", listening.url()),
        None => command,
    })
}
