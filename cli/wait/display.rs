//! What a wait shows: a line for each event, and on a terminal a live block of what is
//! still awaited.

use std::future::pending;
use std::sync::Mutex;
use std::time::Duration;

use stepclock::{Clock, Cx, Instant, SystemClock};
use stepclock_resources::command::{CommandError, Exit};
use stepclock_resources::probe::TargetState;
use stepclock_resources::text::printable;
use stepclock_resources::wait::{
    BarrierError, BarrierEvent, Received, Refusal, SignalStatus, Signals,
};

use super::expected::Expected;
use super::listening::Listening;
use super::outcome::{Outcome, key_pressed};
use crate::args::WaitArgs;
use crate::console::{Console, Label};
use crate::duration::{exact, rough};
use crate::sync::lock;

/// How many signals, and how many refusals, get a line of their own without `--verbose`.
const SIGNAL_LINES: usize = 100;
const REFUSAL_LINES: usize = 10;
/// How many names a summary lists.
const NAMES: usize = 8;
/// How much of a reason is shown without `--verbose`: its end, where a log has the error.
const REASON_CHARS: usize = 4096;

pub(super) struct Display {
    console: Console,
    verbose: bool,
    once: bool,
    gone: bool,
    /// Whether the user has another way than the `curl` line to learn the URL.
    url_is_known: bool,
    timeout: Duration,
    began: Instant,
    state: Mutex<State>,
}

struct State {
    targets: Vec<TargetState>,
    expected: Option<Expected>,
    /// While the `--run` line runs, the screen is its own.
    line_is_running: bool,
    verdict: Option<Verdict>,
    /// How many tenths of the needed signals have been shown to be in.
    tenths: usize,
    signal_lines: usize,
    refusals: usize,
}

#[derive(Clone, Copy, Eq, PartialEq)]
enum Verdict {
    Met,
    Unmet,
}

impl Display {
    pub(super) fn new(
        args: &WaitArgs,
        timeout: Duration,
        targets: Vec<TargetState>,
        expected: Option<Expected>,
    ) -> Self {
        let files = [&args.listening.url_file, &args.listening.token_file];
        Self {
            console: Console::new(args.quiet),
            verbose: args.verbose,
            once: args.probing.once,
            gone: args.probing.gone,
            url_is_known: args.run.is_some() || files.iter().any(|file| file.is_some()),
            timeout,
            began: SystemClock.now(),
            state: Mutex::new(State {
                targets,
                expected,
                line_is_running: args.run.is_some(),
                verdict: None,
                tenths: 0,
                signal_lines: 0,
                refusals: 0,
            }),
        }
    }

    /// Says what is awaited and for how long, and how to signal.
    pub(super) fn begin(&self, listening: Option<&Listening>) {
        let state = lock(&self.state);
        let mut awaited = Vec::new();
        if !state.targets.is_empty() {
            let targets = names(state.targets.iter().map(|state| state.target().to_string()));
            awaited.push(if self.gone {
                format!("{targets} to go away")
            } else {
                targets
            });
        }
        if let Some(expected) = &state.expected {
            let mut signals = match (expected.needed(), expected.missing().len()) {
                (1, 0) => "1 signal".to_owned(),
                (count, 0) => format!("{count} signals"),
                (_, 1) => format!("a signal from {}", names(expected.missing())),
                _ => format!("signals from {}", names(expected.missing())),
            };
            match expected.tolerated() {
                0 => {}
                1 => signals += " (tolerating 1 failure)",
                count => signals += &format!(" (tolerating {count} failures)"),
            }
            awaited.push(signals);
        }
        let limit = match self.timeout {
            Duration::MAX => "with no timeout".to_owned(),
            timeout => format!("up to {}", exact(timeout)),
        };
        let once = if self.once { ", checking once" } else { "" };
        self.console.tell(
            Label::Waiting,
            &format!("for {}, {limit}{once}", awaited.join(" and ")),
        );

        if let (Some(listening), Some(expected)) = (listening, &state.expected) {
            if !(self.console.is_quiet() && self.url_is_known) {
                self.console
                    .reveal(&listening.curl_line(expected.missing().next()));
            }
            if let Some(warning) = listening.warning() {
                self.console.say(Label::Warning, &warning);
            }
        }
        self.redraw(&state);
    }

    /// Keeps the time in the live block current. It never ends, and without a block never wakes.
    pub(super) async fn keep_time<T>(&self, cx: &Cx) -> T {
        let next_second = || self.began + Duration::from_secs(self.elapsed().as_secs() + 1);
        while self.console.can_draw() && cx.sleep_until(next_second()).await.is_ok() {
            self.redraw(&lock(&self.state));
        }
        pending().await
    }

    pub(super) fn target_changed(&self, index: usize, target: &TargetState) {
        let mut state = lock(&self.state);
        state.targets[index] = target.clone();
        self.redraw(&state);
        if let Some(time) = target.ready_after() {
            let label = if self.gone { Label::Gone } else { Label::Ready };
            self.console
                .tell(label, &format!("{target} after {}", rough(time)));
        } else if !self.once && (self.verbose || !self.is_live(&state)) {
            self.console.tell(Label::NotYet, &target.to_string());
        }
    }

    /// Shows the signal that the handle has just taken.
    pub(super) fn signal_arrived(&self, id: Option<&str>, status: SignalStatus) {
        let state = &mut *lock(&self.state);
        let Some(expected) = &mut state.expected else {
            return;
        };
        let signals = expected.signals();
        let entry = id.map_or(signals.iter().next_back(), |id| signals.get(id));
        let Some(entry) = entry else { return };

        let (label, remark) = match status {
            _ if entry.status() != status => (
                Label::Ignored,
                format!(" sent {status} after {}", entry.status()),
            ),
            SignalStatus::Success if expected.tick_off(id) => (
                Label::Success,
                format!(" ({} of {})", expected.received(), expected.needed()),
            ),
            SignalStatus::Success => (Label::Ignored, " (not expected)".to_owned()),
            SignalStatus::Failure => {
                expected.mark_failed(id);
                (Label::Failure, String::new())
            }
            _ => (Label::Progress, String::new()),
        };
        let tenths = (expected.received() * 10 / expected.needed()).min(10);
        let passes_a_tenth = std::mem::replace(&mut state.tenths, tenths) < tenths;
        let is_fatal =
            label == Label::Failure && signals.counts().failures() == expected.tolerated() + 1;
        self.redraw(state);

        state.signal_lines += 1;
        if self.verbose || state.signal_lines <= SIGNAL_LINES || passes_a_tenth || is_fatal {
            let details = if entry.status() == status {
                self.details(entry)
            } else {
                String::new()
            };
            let line = format!("{}{remark}{details}", printable(entry.id()));
            match label {
                Label::Failure => self.console.say(label, &line),
                _ => self.console.tell(label, &line),
            }
        } else if state.signal_lines == SIGNAL_LINES + 1 {
            self.console.tell(
                Label::None,
                "from here on, only every tenth of the way is shown",
            );
        }
    }

    fn details(&self, entry: &Received) -> String {
        let mut details = String::new();
        if let Some(reason) = entry.signal().given_reason() {
            details = match reason.char_indices().nth_back(REASON_CHARS) {
                Some((start, _)) if !self.verbose => format!(": ...{}", &reason[start..]),
                _ => format!(": {reason}"),
            };
        }
        if self.verbose && !entry.data().is_null() {
            details += &format!("\ndata: {}", entry.data());
        }
        details
    }

    pub(super) fn refused(&self, refusal: &Refusal) {
        let mut state = lock(&self.state);
        state.refusals += 1;
        self.redraw(&state);
        if self.verbose || state.refusals <= REFUSAL_LINES {
            self.console.say(Label::Refused, &refusal.to_string());
        } else if state.refusals == REFUSAL_LINES + 1 {
            self.console
                .say(Label::None, "from here on, refusals are only counted");
        }
    }

    pub(super) fn hear(&self, event: BarrierEvent<'_>) {
        let mut state = lock(&self.state);
        match event {
            BarrierEvent::Verdict(verdict) => {
                state.verdict = Some(verdict.map_or(Verdict::Unmet, |()| Verdict::Met));
                self.redraw(&state);
                self.verdict(&state, verdict);
            }
            BarrierEvent::CommandEnded(ended) => {
                state.line_is_running = false;
                self.line_ended(ended);
                self.redraw(&state);
            }
            _ => {}
        }
    }

    fn verdict(&self, state: &State, verdict: Result<(), &BarrierError>) {
        match verdict {
            Err(BarrierError::Timeout(shortfall)) => {
                let after = format!("after {}", exact(self.timeout));
                let line = match shortfall {
                    Some(shortfall) => format!("{after}: WaitConditionTimeout: {shortfall}"),
                    None => after,
                };
                self.console.say(Label::Timeout, &line);
                self.list_unmet(state);
                if state.line_is_running {
                    self.console.tell(Label::Stopping, "the --run line");
                }
                return;
            }
            Err(error) => {
                self.console.say(Label::Error, &error.to_string());
                if let (BarrierError::Failure(_), Some(expected)) = (error, &state.expected)
                    && expected.waits_for_all_verdicts()
                {
                    self.list_missing(expected.silent());
                }
            }
            Ok(()) => {
                if let Some(expected) = &state.expected {
                    let (received, needed) = (expected.received(), expected.needed());
                    let after = rough(self.elapsed());
                    let line = format!("{received} of {needed} received after {after}");
                    self.console.tell(Label::Done, &line);
                }
            }
        }
        if state.line_is_running {
            self.console
                .tell(Label::Waiting, "for the --run line to finish");
        }
    }

    fn line_ended(&self, ended: Result<&Exit, &CommandError>) {
        match ended {
            Ok(_) if self.verbose => self.console.tell(Label::Done, "the --run line"),
            Ok(_) | Err(CommandError::Interrupted(_)) => {}
            Err(error) if key_pressed(error).is_some() => {}
            Err(error) => self
                .console
                .say(Label::Error, &format!("the --run line: {error}")),
        }
    }

    /// Names every target that is not ready, and every id that a timeout's one line leaves out.
    fn list_unmet(&self, state: &State) {
        for target in state.targets.iter().filter(|target| !target.is_ready()) {
            self.console.say(Label::NotYet, &target.to_string());
        }
        self.list_missing(state.expected.iter().flat_map(Expected::missing));
    }

    fn list_missing<'a>(&self, ids: impl Iterator<Item = &'a str>) {
        let missing: Vec<_> = ids.map(printable).collect();
        for ids in missing.chunks(NAMES) {
            self.console.say(Label::Missing, &ids.join(", "));
        }
    }

    /// Names each sender that a successful wait has done without.
    fn list_tolerated(&self, expected: &Expected) {
        let signals = expected.signals();
        let failed: Vec<_> = signals.failures().map(|f| printable(f.id())).collect();
        for ids in failed.chunks(NAMES) {
            let line = format!("tolerated the failure of {}", ids.join(", "));
            self.console.say(Label::Warning, &line);
        }
        let silent = Vec::from_iter(expected.silent().map(printable));
        for ids in silent.chunks(NAMES) {
            let line = format!("did not wait for {}", ids.join(", "));
            self.console.say(Label::Warning, &line);
        }
    }

    /// A Unix signal has come, and the clean-up begins.
    pub(super) fn interrupted(&self) {
        if lock(&self.state).line_is_running {
            self.console
                .tell(Label::Stopping, "the --run line; Ctrl-C kills it");
        }
    }

    /// Removes the live block, and says whatever the events have left unsaid.
    pub(super) fn end(&self, outcome: &Outcome) {
        let mut state = lock(&self.state);
        let told = state.verdict.replace(Verdict::Unmet);
        self.redraw(&state);
        match outcome {
            Outcome::NotReady => self.list_unmet(&state),
            Outcome::Signal(_) => {
                let line = format!("interrupted after {}", rough(self.elapsed()));
                self.console.say(Label::Error, &line);
                self.list_unmet(&state);
            }
            Outcome::Unmet(BarrierError::Timeout(None)) if told == Some(Verdict::Met) => {
                let line = format!(
                    "after {}: the --run line had not finished",
                    exact(self.timeout)
                );
                self.console.say(Label::Timeout, &line);
            }
            Outcome::Ready => {
                if let Some(expected) = &state.expected {
                    self.list_tolerated(expected);
                }
            }
            Outcome::Unmet(BarrierError::Command(_)) => {}
            Outcome::Unmet(error) if told != Some(Verdict::Unmet) => {
                self.verdict(&state, Err(error))
            }
            Outcome::Unmet(_) => {}
        }
    }

    /// The signals, and the expected ids that have not succeeded.
    pub(super) fn who_reported(&self) -> (Signals, Vec<String>) {
        let state = lock(&self.state);
        let expected = state.expected.as_ref();
        expected
            .map(|expected| {
                (
                    expected.signals(),
                    expected.missing().map(str::to_owned).collect(),
                )
            })
            .unwrap_or_default()
    }

    fn is_live(&self, state: &State) -> bool {
        self.console.can_draw() && !self.once && !state.line_is_running && state.verdict.is_none()
    }

    fn redraw(&self, state: &State) {
        if self.is_live(state) {
            self.console.draw(&self.block(state));
        } else if self.console.can_draw() {
            self.console.draw(&[]);
        }
    }

    fn block(&self, state: &State) -> Vec<(Label, String)> {
        let unready = state.targets.iter().filter(|target| !target.is_ready());
        let mut rows: Vec<_> = unready
            .map(|target| (Label::NotYet, target.to_string()))
            .collect();
        let mut summary = exact(Duration::from_secs(self.elapsed().as_secs()));
        if self.timeout != Duration::MAX {
            summary += &format!(" of {}", exact(self.timeout));
        }
        if state.targets.len() > 1 {
            let all = state.targets.len();
            let word = if self.gone { "gone" } else { "ready" };
            summary += &format!(", {} of {all} {word}", all - rows.len());
        }
        if let Some(expected) = &state.expected {
            let signals = expected.signals();
            if expected.silent().len() > 0 {
                rows.push((Label::NotYet, names(expected.silent())));
            }
            summary += &format!(
                ", {} of {} received",
                expected.received(),
                expected.needed()
            );
            for (count, what) in [
                (signals.counts().failures(), "failed"),
                (signals.counts().in_progress(), "in progress"),
                (state.refusals, "refused"),
            ] {
                if count > 0 {
                    summary += &format!(", {count} {what}");
                }
            }
        }
        rows.push((Label::Waiting, summary));
        rows
    }

    fn elapsed(&self) -> Duration {
        SystemClock.now() - self.began
    }
}

/// The first few, and how many more there are.
fn names(all: impl ExactSizeIterator<Item = impl AsRef<str>>) -> String {
    let more = all.len().saturating_sub(NAMES);
    let first: Vec<_> = all
        .take(NAMES)
        .map(|name| printable(name.as_ref()).into_owned())
        .collect();
    match more {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}
