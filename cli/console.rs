//! Labelled lines on stderr, with a block beneath them that is redrawn in place on a terminal.

use std::io::{self, Write};
use std::sync::Mutex;

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use stepclock_resources::text::{Colours, masked, printable};

use crate::exit::{Exit, Fatal};
use crate::screen::{self, clipped, repaint};
use crate::sync::lock;

const LABEL_WIDTH: usize = 8;

/// The first word of a line.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Label {
    Waiting,
    NotYet,
    Progress,
    Ready,
    Gone,
    Success,
    Done,
    Valid,
    Creating,
    Updating,
    Deleting,
    Running,
    Reusing,
    Rollback,
    Moved,
    Created,
    Updated,
    Deleted,
    Resolved,
    Stopped,
    Ignored,
    Refused,
    Warning,
    Stopping,
    Failure,
    Timeout,
    Missing,
    Error,
    /// More about the line above.
    None,
}

impl Label {
    fn look(self) -> (&'static str, AnsiColor) {
        match self {
            Self::Waiting => ("waiting", AnsiColor::Cyan),
            Self::NotYet => ("not yet", AnsiColor::Cyan),
            Self::Progress => ("progress", AnsiColor::Cyan),
            Self::Ready => ("ready", AnsiColor::Green),
            Self::Gone => ("gone", AnsiColor::Green),
            Self::Success => ("success", AnsiColor::Green),
            Self::Done => ("done", AnsiColor::Green),
            Self::Valid => ("valid", AnsiColor::Green),
            Self::Creating => ("creating", AnsiColor::Cyan),
            Self::Updating => ("updating", AnsiColor::Cyan),
            Self::Deleting => ("deleting", AnsiColor::Cyan),
            Self::Running => ("running", AnsiColor::Cyan),
            Self::Reusing => ("reusing", AnsiColor::Cyan),
            Self::Rollback => ("rollback", AnsiColor::Yellow),
            Self::Moved => ("moved", AnsiColor::Green),
            Self::Created => ("created", AnsiColor::Green),
            Self::Updated => ("updated", AnsiColor::Green),
            Self::Deleted => ("deleted", AnsiColor::Green),
            Self::Resolved => ("resolved", AnsiColor::Green),
            Self::Stopped => ("stopped", AnsiColor::Yellow),
            Self::Ignored => ("ignored", AnsiColor::Yellow),
            Self::Refused => ("refused", AnsiColor::Yellow),
            Self::Warning => ("warning", AnsiColor::Yellow),
            Self::Stopping => ("stopping", AnsiColor::Yellow),
            Self::Failure => ("failure", AnsiColor::Red),
            Self::Timeout => ("timeout", AnsiColor::Red),
            Self::Missing => ("missing", AnsiColor::Red),
            Self::Error => ("error", AnsiColor::Red),
            Self::None => ("", AnsiColor::White),
        }
    }
}

pub(crate) struct Console {
    quiet: bool,
    terminal: bool,
    colour: bool,
    /// The live block as it stands on the screen, a line for each row.
    block: Mutex<String>,
}

impl Console {
    pub(crate) fn new(quiet: bool) -> Self {
        Self {
            quiet,
            terminal: screen::can_redraw(io::stderr()),
            colour: AutoStream::choice(&io::stderr()) != ColorChoice::Never,
            block: Mutex::default(),
        }
    }

    pub(crate) fn is_quiet(&self) -> bool {
        self.quiet
    }

    /// Whether a live block is ever drawn.
    pub(crate) fn can_draw(&self) -> bool {
        self.terminal && !self.quiet
    }

    /// Prints progress, unless told to be quiet.
    pub(crate) fn tell(&self, label: Label, text: &str) {
        if !self.quiet {
            self.say(label, text);
        }
    }

    /// Prints something that went wrong. Further lines of the text are indented, so that none can
    /// pass for one of ours.
    pub(crate) fn say(&self, label: Label, text: &str) {
        let labels = std::iter::once(label).chain(std::iter::repeat(Label::None));
        let lines = labels.zip(text.trim_end_matches('\n').split('\n'));
        let rows: String = lines
            .map(|(label, line)| self.row(label, &shown(line)))
            .collect();
        self.insert(&rows);
    }

    /// Prints a line of our own making with its secrets in it, for the user to copy.
    pub(crate) fn reveal(&self, line: &str) {
        self.insert(&self.row(Label::None, &printable(line)));
    }

    /// Replaces the live block. No rows remove it.
    pub(crate) fn draw(&self, rows: &[(Label, String)]) {
        let mut block = lock(&self.block);
        if screen::is_in_background(io::stderr()) {
            return block.clear();
        }
        let (height, width) = screen::size(io::stderr());
        // Rows that scroll off or wrap could not be erased. The last row is the summary.
        let room = height.saturating_sub(2).max(1);
        let width = width.saturating_sub(LABEL_WIDTH + 3);
        let fitting = rows
            .iter()
            .enumerate()
            .filter(|&(at, _)| at + 1 < room || at + 1 == rows.len());
        let new: String = fitting
            .map(|(_, (label, text))| self.row(*label, &clipped(&shown(text), width)))
            .collect();
        if new != *block {
            write(&repaint(&block, "", &new));
            *block = new;
        }
    }

    /// Prints lines that are fit for a terminal on stdout, which may be the same screen.
    pub(crate) fn insert_on_stdout(&self, rows: &str) {
        let block = lock(&self.block);
        write(&repaint(&block, "", ""));
        // If nobody reads it any more, the work still goes on.
        let _ = print(rows.as_bytes());
        write(&repaint("", "", &block));
    }

    /// Prints lines that are fit for a terminal.
    pub(crate) fn insert(&self, rows: &str) {
        let block = lock(&self.block);
        write(&repaint(&block, rows, &block));
    }

    fn row(&self, label: Label, text: &str) -> String {
        let (word, colour) = label.look();
        let styled = self.colour && label != Label::None;
        let style = if styled {
            colour.on_default().bold()
        } else {
            Style::new()
        };
        format!("{style}{word:>LABEL_WIDTH$}{style:#}  {text}\n")
    }
}

/// Whether the colours of other programs' output are passed on.
pub(crate) fn colours(on_stdout: bool) -> Colours {
    let choice = if on_stdout {
        AutoStream::choice(&io::stdout())
    } else {
        AutoStream::choice(&io::stderr())
    };
    match choice {
        ColorChoice::Never => Colours::Drop,
        _ => Colours::Keep,
    }
}

/// One line of text from anywhere, with secrets masked and control characters escaped.
pub(crate) fn shown(line: &str) -> String {
    printable(&masked(line)).into_owned()
}

impl Fatal {
    pub(crate) fn report(self) -> Exit {
        Console::new(false).say(Label::Error, &self.message);
        self.exit
    }
}

/// Writes to stderr. If nobody reads it any more, the work still goes on.
pub(crate) fn write(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Writes a result to stdout. A reader that has had enough, as `head` has, is no error.
pub(crate) fn print(bytes: &[u8]) -> Result<(), Fatal> {
    print_while_read(bytes).map(drop)
}

/// As [`print`], and says whether there is still a reader.
pub(crate) fn print_while_read(bytes: &[u8]) -> Result<bool, Fatal> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        Err(error) => Err(Fatal::failure(format!("cannot write to stdout: {error}"))),
    }
}

/// Writes a result to stdout as one line of JSON.
pub(crate) fn print_json(json: &serde_json::Value) -> Result<(), Fatal> {
    print(json_line(json).as_bytes())
}

pub(crate) fn json_line(json: &serde_json::Value) -> String {
    escape_controls(&format!("{json}\n"))
}

/// JSON may leave DEL and the C1 controls bare, and a terminal obeys some of those.
fn escape_controls(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        match c {
            '\u{7f}'..='\u{9f}' => escaped += &format!("\\u{:04x}", u32::from(c)),
            c => escaped.push(c),
        }
    }
    escaped
}
