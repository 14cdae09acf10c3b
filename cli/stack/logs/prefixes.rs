//! What stands before each line of a log.

use std::collections::HashMap;

use anstyle::{AnsiColor, Style};
use stepclock_engine::{Log, LogLine};
use stepclock_resources::text::{Colours, printable, readable};
use unicode_width::UnicodeWidthStr;

use super::escaped;
use crate::stack::table::padded;

/// Red is left for failures.
const PALETTE: [AnsiColor; 10] = [
    AnsiColor::Cyan,
    AnsiColor::Yellow,
    AnsiColor::Green,
    AnsiColor::Magenta,
    AnsiColor::Blue,
    AnsiColor::BrightCyan,
    AnsiColor::BrightYellow,
    AnsiColor::BrightGreen,
    AnsiColor::BrightMagenta,
    AnsiColor::BrightBlue,
];

/// As wide as `2027-01-31T12:00:00.000Z`.
const TIME_WIDTH: usize = 24;

/// Puts its resource's path before each line of a log, as wide as the widest so far.
pub(super) struct Prefixes<'a> {
    /// The path that needs none.
    bare: Option<&'a str>,
    width: usize,
    pub(super) colours: Colours,
    /// Each path that has been seen, with its colour.
    known: HashMap<String, AnsiColor>,
}

impl<'a> Prefixes<'a> {
    pub(super) fn new(bare: Option<&'a str>, colours: Colours) -> Self {
        Self {
            bare,
            width: 0,
            colours,
            known: HashMap::new(),
        }
    }

    pub(super) fn learn<'b>(&mut self, paths: impl Iterator<Item = &'b str>) {
        for path in paths {
            if !self.known.contains_key(path) {
                self.width = self.width.max(printable(path).width());
                let colour = PALETTE[self.known.len() % PALETTE.len()];
                self.known.insert(path.to_owned(), colour);
            }
        }
    }

    pub(super) fn of(&self, path: &str) -> String {
        if self.bare == Some(path) {
            return String::new();
        }
        let style = self.style(self.known.get(path).map(|colour| colour.on_default()));
        format!(
            "{style}{} |{style:#} ",
            padded(&printable(path), self.width)
        )
    }

    fn style(&self, style: Option<Style>) -> Style {
        style
            .filter(|_| self.colours == Colours::Keep)
            .unwrap_or_default()
    }

    pub(super) fn lines(&mut self, logs: &[Log]) -> String {
        self.learn(logs.iter().map(Log::resource));
        let lines = |log: &Log| escaped(&self.of(log.resource()), log.text(), self.colours);
        logs.iter().map(lines).collect()
    }

    /// Each line after its time. A line with no time has a dash.
    pub(super) fn timed_lines(&mut self, lines: &[LogLine]) -> String {
        self.learn(lines.iter().map(LogLine::resource));
        let bold = self.style(Some(Style::new().bold()));
        let mut shown = String::new();
        for line in lines {
            let time = line
                .time()
                .map(|time| humantime::format_rfc3339_millis(time).to_string());
            shown += &format!(
                "{:TIME_WIDTH$} {}",
                time.as_deref().unwrap_or("-"),
                self.of(line.resource())
            );
            let text = readable(line.text(), self.colours);
            if line.is_event() {
                shown += &format!("{bold}--- {text} ---{bold:#}\n");
            } else {
                shown += &format!("{text}\n");
            }
        }
        shown
    }
}
