//! Draws the steps of a request over time, a bar for each.

use std::cmp::Reverse;
use std::time::{Duration, SystemTime};

use stepclock::{Clock, SystemClock};
use stepclock_engine::{PastRequest, PastStep, Phase};
use stepclock_resources::text::printable;
use unicode_width::UnicodeWidthStr;

use crate::duration::rough;
use crate::stack::table::padded;

const MAX_ROWS: usize = 60;
const MIN_BAR_COLUMNS: usize = 10;
const MAX_BAR_COLUMNS: usize = 100;

/// No line is wider than `columns`, unless that leaves too little for the bars.
pub(super) fn draw(request: &PastRequest, steps: &[PastStep], columns: usize) -> String {
    let last_seen = steps
        .iter()
        .map(|step| step.ended().unwrap_or(step.began()))
        .max();
    let mut end = request.ended().or(last_seen).unwrap_or(request.began());
    if request.is_running() {
        end = end.max(SystemClock.wall_time());
    }
    let span = Span {
        start: request.began(),
        end,
    };
    let shown = most_telling(steps, end);
    let name_limit = (columns / 3).max(MIN_BAR_COLUMNS);
    let labels = Vec::from_iter(
        shown
            .iter()
            .map(|step| format!("{:<6} {}", step.change(), tail(step.resource(), name_limit))),
    );
    let results = Vec::from_iter(shown.iter().map(|step| result(step, request.is_running())));
    let widest = |texts: &[String]| texts.iter().map(|text| text.width()).max().unwrap_or(0);
    let label_columns = widest(&labels);
    let taken = label_columns + widest(&results) + "   || ".len();
    let bar_columns = columns
        .saturating_sub(taken)
        .clamp(MIN_BAR_COLUMNS, MAX_BAR_COLUMNS);

    let mut chart = String::new();
    for ((step, label), result) in shown.iter().zip(labels).zip(results) {
        chart += &format!(
            "  {} |{}| {result}\n",
            padded(&label, label_columns),
            span.bar(step, bar_columns)
        );
    }
    let total = rough(between(span.start, span.end));
    chart += &format!(
        "  {:label_columns$} 0{total:>width$}\n",
        "",
        width = bar_columns + 1
    );
    chart += "  # marks the chain that decided the length\n";
    if shown.len() < steps.len() {
        chart += &format!(
            "  ({} more steps, which --json lists)\n",
            steps.len() - shown.len()
        );
    }
    chart
}

struct Span {
    start: SystemTime,
    end: SystemTime,
}

impl Span {
    /// However short the step, its bar has one column.
    fn bar(&self, step: &PastStep, columns: usize) -> String {
        let whole = between(self.start, self.end).as_micros().max(1);
        let column = |time| {
            let place = between(self.start, time).as_micros() * columns as u128 / whole;
            usize::try_from(place).unwrap_or(columns).min(columns)
        };
        let first = column(step.began()).min(columns - 1);
        let length = column(step.ended().unwrap_or(self.end))
            .saturating_sub(first)
            .max(1);
        let mark = if step.is_critical() { "#" } else { "-" };
        padded(&(" ".repeat(first) + &mark.repeat(length)), columns)
    }
}

fn between(start: SystemTime, end: SystemTime) -> Duration {
    end.duration_since(start).unwrap_or_default()
}

/// Of many steps: those that did not succeed, the marked chain, and the longest. They keep their order.
fn most_telling(steps: &[PastStep], end: SystemTime) -> Vec<&PastStep> {
    let mut ranked = Vec::from_iter(steps.iter().enumerate());
    ranked.sort_by_key(|(_, step)| {
        let length = between(step.began(), step.ended().unwrap_or(end));
        Reverse((step.phase() != Phase::Complete, step.is_critical(), length))
    });
    ranked.truncate(MAX_ROWS);
    ranked.sort_by_key(|(place, _)| *place);
    ranked.into_iter().map(|(_, step)| step).collect()
}

/// A long path loses its beginning, which it shares with its siblings.
fn tail(path: &str, columns: usize) -> String {
    let path = printable(path);
    if path.width() <= columns {
        return path.into_owned();
    }
    let mut starts = path.char_indices().map(|(start, _)| start);
    let start = starts.find(|&start| path[start..].width() + 3 <= columns);
    format!("...{}", &path[start.unwrap_or(path.len())..])
}

fn result(step: &PastStep, is_running: bool) -> String {
    let Some(ended) = step.ended() else {
        return if is_running { "running" } else { "unfinished" }.to_owned();
    };
    let took = rough(between(step.began(), ended));
    match step.phase() {
        Phase::Complete => took,
        Phase::Failed => format!("{took} failed"),
        Phase::Unknown => format!("{took} unknown"),
        _ => format!("{took} stopped"),
    }
}
