//! What a run shows: a line for each event, and on a terminal a live block of the
//! resources that are in progress.

mod printer;

use std::collections::{BTreeMap, HashSet};
use std::mem::take;
use std::sync::Mutex;
use std::time::Duration;

use stepclock::{Clock, Cx, Instant, SystemClock};
use stepclock_engine::{Action, Event, Phase, RunOutcome, Summary};

pub(super) use self::printer::Printer;
use super::args::RunArgs;
use crate::console::Label;
use crate::duration::{exact, rough};
use crate::exit::Exit;
use crate::sync::lock;

/// How many lines about successes are printed without `--verbose`.
const LINES: usize = 200;
/// How many resources the live block shows.
const ROWS: usize = 20;
/// Once lines are no longer printed, only one change in so many redraws the block.
const CHANGES_PER_REDRAW: usize = 100;

pub(super) struct Display {
    pub(super) printer: Printer,
    verbose: bool,
    timeout: Duration,
    began: Instant,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    running: BTreeMap<String, Running>,
    /// The resources whose failure has been shown.
    failed: HashSet<String>,
    complete: usize,
    news: usize,
    /// Whether the stack is up and supervised. From then on there is no block, and no limit on lines.
    is_ready: bool,
    /// Whether the next failure leads to a rollback.
    expects_rollback: bool,
}

struct Running {
    action: Action,
    since: Instant,
    type_name: String,
    note: String,
}

/// The labels of an action in progress, and of one that is complete.
fn labels(action: Action) -> (Label, Label) {
    match action {
        Action::Create => (Label::Creating, Label::Created),
        Action::Delete => (Label::Deleting, Label::Deleted),
        _ => (Label::Updating, Label::Updated),
    }
}

impl Display {
    pub(super) fn new(args: &RunArgs) -> Self {
        Self {
            printer: Printer::new(args.quiet),
            verbose: args.verbose,
            timeout: args.timeout,
            began: SystemClock.now(),
            state: Mutex::default(),
        }
    }

    /// Keeps the times in the live block moving, for as long as there is one.
    pub(super) async fn keep_time(&self, cx: &Cx) {
        let draws = || self.draws(&lock(&self.state));
        while draws() && cx.sleep(Duration::from_secs(1)).await.is_ok() {
            self.redraw(&lock(&self.state));
        }
    }

    pub(super) fn expect_rollback(&self) {
        lock(&self.state).expects_rollback = true;
    }

    fn draws(&self, state: &State) -> bool {
        self.printer.can_draw() && !state.is_ready
    }

    pub(super) fn changed(&self, event: &Event) {
        let mut state = lock(&self.state);
        let (path, action) = (event.resource(), event.status().action());
        let earlier = state.running.remove(path);
        let news = match event.status().phase() {
            _ if event.is_move() => Some((Label::Moved, format!("{path}: {}", event.reason()))),
            Phase::InProgress => {
                let running = Running {
                    action,
                    since: earlier
                        .as_ref()
                        .map_or(SystemClock.now(), |earlier| earlier.since),
                    type_name: event.type_name().to_owned(),
                    note: String::new(),
                };
                state.running.insert(path.to_owned(), running);
                let is_news =
                    earlier.is_none_or(|earlier| earlier.action != action) && !self.draws(&state);
                match event.reason() {
                    reason if action == Action::Update && !reason.is_empty() => {
                        Some((Label::Updating, format!("{path}: {reason}")))
                    }
                    _ => is_news
                        .then(|| (labels(action).0, format!("{path} ({})", event.type_name()))),
                }
            }
            Phase::Complete => {
                state.complete += 1;
                let took = earlier.map_or(Duration::ZERO, |earlier| since(earlier.since));
                let line = format!("{path} after {}: {}", rough(took), event.reason());
                Some((labels(action).1, line.trim_end_matches(": ").to_owned()))
            }
            Phase::Stopped => {
                let line = format!("{path}: {}", event.reason());
                Some((Label::Stopped, line.trim_end_matches(": ").to_owned()))
            }
            _ => {
                self.report(event, &mut state);
                if event.status().phase() == Phase::Failed && take(&mut state.expects_rollback) {
                    self.printer
                        .tell(Label::Rollback, "it follows once this run has ended");
                }
                None
            }
        };
        self.update(&mut state, news);
    }

    pub(super) fn noted(&self, path: &str, note: &str) {
        let mut state = lock(&self.state);
        let is_ready = state.is_ready;
        match state.running.get_mut(path) {
            Some(running) => note.clone_into(&mut running.note),
            None if is_ready => {}
            None => return,
        }
        let is_news = !note.is_empty() && (self.verbose || !self.draws(&state));
        self.update(
            &mut state,
            is_news.then(|| (Label::Progress, format!("{path}: {note}"))),
        );
    }

    /// The run is over, and this process is not.
    pub(super) fn ready(&self, summary: &Summary, exit: Exit) {
        lock(&self.state).is_ready = true;
        lock(&self.state).expects_rollback = false;
        self.clear();
        self.end(Some(summary), exit);
    }

    pub(super) fn staying(&self, is_detached: bool) {
        let id = std::process::id();
        let line = if is_detached {
            format!("supervised by process {id}; `stepclock stop` stops the services")
        } else {
            "supervising; Ctrl-C stops the services, and deletes nothing".to_owned()
        };
        self.printer.tell(Label::Running, &line);
    }

    /// The supervisor has ended. `summary` is that of the last request that it ran.
    pub(super) fn left(&self, summary: Option<&Summary>, exit: Exit, is_stopped: bool) {
        if is_stopped || matches!(exit, Exit::Signal(_)) {
            self.printer
                .tell(Label::Stopped, "`stepclock up` starts the stack again");
        } else {
            self.end(summary, exit);
        }
    }

    pub(super) fn interrupted(&self) {
        let advice = if lock(&self.state).is_ready {
            "the services, in reverse order; a second Ctrl-C kills them"
        } else {
            "letting the steps clean up; a second Ctrl-C kills them"
        };
        self.printer.say(Label::Stopping, advice);
    }

    pub(super) fn clear(&self) {
        self.printer.draw(Vec::new());
    }

    /// There is no summary if the run was cut short.
    pub(super) fn end(&self, summary: Option<&Summary>, exit: Exit) {
        let (took, again) = (rough(since(self.began)), "run it again to go on");
        let Some(summary) = summary else {
            return self
                .printer
                .say(Label::Stopped, &format!("after {took}; {again}"));
        };
        let mut state = lock(&self.state);
        // What an earlier run left to be resolved has had no event in this one.
        for failure in summary.failures() {
            if !state.failed.contains(failure.resource()) {
                self.report(failure, &mut state);
            }
        }
        let (status, counts) = (summary.status(), counts(summary));
        let result = format!("{status} after {took}: {counts}");
        match exit {
            Exit::Success => self.printer.tell(Label::Done, &result),
            Exit::Timeout => {
                let limit = exact(self.timeout);
                self.printer.say(
                    Label::Timeout,
                    &format!("{status} after {limit}: {counts}; {again}"),
                );
            }
            Exit::Signal(_) => self
                .printer
                .say(Label::Stopped, &format!("{result}; {again}")),
            _ if summary.failures().is_empty() => {
                self.printer
                    .say(Label::Failure, &format!("{result}\n{}", summary.reason()));
            }
            _ => self.printer.say(Label::Failure, &result),
        }
        match summary.rollback() {
            Some(Ok(rollback)) => self.end_rollback(rollback),
            Some(Err(reason)) => self.printer.say(
                Label::Refused,
                &format!("the rollback cannot begin: {reason}"),
            ),
            None => {}
        }
        if let Some(supervisor) = summary.supervisor() {
            self.printer
                .tell(Label::Running, &format!("supervised by {supervisor}"));
        }
    }

    fn end_rollback(&self, rollback: &Summary) {
        let result = format!("{}: {}", rollback.status(), counts(rollback));
        if rollback.outcome() == RunOutcome::Succeeded {
            return self.printer.say(Label::Rollback, &result);
        }
        let advice = "`stepclock rollback` tries it again";
        self.printer.say(
            Label::Failure,
            &format!("the rollback is {result}; {advice}\n{}", rollback.reason()),
        );
    }

    fn report(&self, event: &Event, state: &mut State) {
        let label = match event.status().phase() {
            Phase::Interrupted => Label::Stopped,
            _ => Label::Failure,
        };
        state.failed.insert(event.resource().to_owned());
        let line = format!(
            "{} is {}: {}",
            event.resource(),
            event.status(),
            event.reason()
        );
        self.printer.say(label, line.trim_end_matches(": "));
    }

    fn update(&self, state: &mut State, news: Option<(Label, String)>) {
        state.news += usize::from(news.is_some());
        let is_brief = !self.verbose && !state.is_ready && state.news > LINES;
        if !is_brief || state.news.is_multiple_of(CHANGES_PER_REDRAW) {
            self.redraw(state);
        }
        match news {
            Some((label, text)) if !is_brief => self.printer.tell(label, &text),
            Some(_) if state.news == LINES + 1 => {
                self.printer.tell(
                    Label::None,
                    "from here on only failures are listed; -v lists everything",
                );
            }
            _ => {}
        }
    }

    fn redraw(&self, state: &State) {
        if !self.draws(state) {
            return;
        }
        let whole = |start| exact(Duration::from_secs(since(start).as_secs()));
        let rows = state.running.iter().take(ROWS).map(|(path, running)| {
            let Running {
                type_name, note, ..
            } = running;
            let row = format!("{path} ({type_name}) for {}: {note}", whole(running.since));
            (
                labels(running.action).0,
                row.trim_end_matches(": ").to_owned(),
            )
        });
        let (running, complete) = (state.running.len(), state.complete);
        let total = format!(
            "for {}: {running} in progress, {complete} complete",
            whole(self.began)
        );
        self.printer
            .draw(rows.chain([(Label::Running, total)]).collect());
    }
}

fn since(start: Instant) -> Duration {
    SystemClock
        .now()
        .since_origin()
        .saturating_sub(start.since_origin())
}

fn counts(summary: &Summary) -> String {
    super::table::tally([
        (summary.created(), "created"),
        (summary.updated(), "updated"),
        (summary.deleted(), "deleted"),
        (summary.unchanged(), "unchanged"),
        (summary.failures().len(), "failed"),
    ])
}
