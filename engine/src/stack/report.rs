//! Gathering problems, so that one run shows them all.

use std::sync::Arc;

use super::limits;
use super::position::{Files, Span};
use super::problem::{Problem, Problems};
use super::wording::{quoted, suggestion};

#[derive(Debug)]
struct Finding {
    span: Option<Span>,
    message: String,
    /// The nested resource in which it was first found, if any.
    within: String,
}

/// The errors and warnings so far. Whoever adds an error goes on with a harmless stand-in.
#[derive(Debug, Default)]
pub(super) struct Report {
    errors: Vec<Finding>,
    warnings: Vec<Finding>,
    cut: bool,
    /// The path of the nested resource being checked.
    pub(super) within: String,
    /// The weight of all that was evaluated for this report.
    spent: usize,
    /// A limit on the whole stack has been reached.
    stopped: bool,
    /// What `get_file` has read, each with the beginning of its file.
    contents: Vec<(Arc<str>, Span)>,
}

impl Report {
    pub(super) fn error(&mut self, span: impl Into<Option<Span>>, message: impl Into<String>) {
        let finding = self.finding(span.into(), message.into());
        self.cut |= !add(&mut self.errors, finding);
    }

    pub(super) fn warn(&mut self, span: Span, message: String) {
        let finding = self.finding(Some(span), message);
        add(&mut self.warnings, finding);
    }

    /// Reports a name that is not among the `known`: `unknown parameter "x"; did you mean "y"?`.
    /// `owner` follows the name, as in ` for Local::Command`.
    pub(super) fn unknown<'a>(
        &mut self,
        span: impl Into<Option<Span>>,
        (what, name, owner): (&str, &str, &str),
        known: impl IntoIterator<Item = &'a str>,
    ) {
        // Searching is linear in the known names, so it must not be done for errors without end.
        if !self.cut {
            let advice = suggestion(name, known);
            self.error(
                span,
                format!("unknown {what} {}{owner}{advice}", quoted(name)),
            );
        }
    }

    pub(super) fn unsupported(&mut self, span: Span, feature: &str) {
        self.error(span, format!("{feature} is not supported"));
    }

    pub(super) fn refuse_url(&mut self, path: &str, span: Span) -> Option<()> {
        if path.contains("://") {
            self.error(
                span,
                "a URL is not supported; save the file, and give its path",
            );
            return None;
        }
        Some(())
    }

    /// Makes warnings of the errors in a part of a file that is then ignored.
    pub(super) fn warn_of_errors(&mut self, other: Self, what: &str) {
        for mut finding in other.errors {
            finding.message = format!("{what} is ignored: {}", finding.message);
            add(&mut self.warnings, finding);
        }
    }

    /// Reports that a limit on the whole stack has been reached, which ends the checking.
    pub(super) fn stop(&mut self, span: Option<Span>, message: String) {
        if !self.stopped {
            self.error(span, message);
        }
        self.stopped = true;
    }

    /// Counts the weight of what was evaluated at `span`.
    pub(super) fn charge(&mut self, weight: usize, span: Span) {
        self.spent = self.spent.saturating_add(weight);
        if self.spent > limits::TOTAL_VALUE_WEIGHT {
            let limit = limits::in_mib(limits::TOTAL_VALUE_WEIGHT);
            self.stop(
                Some(span),
                format!("the values of this stack add up to more than {limit}"),
            );
        }
    }

    pub(super) fn note_content(&mut self, text: Arc<str>, file: Span) {
        self.contents.push((text, file));
    }

    /// The place of a byte of `text`, if that is what `get_file` has read.
    pub(super) fn place_in_content(&self, text: &str, offset: usize) -> Option<Span> {
        let (_, file) = self
            .contents
            .iter()
            .find(|(content, _)| **content == *text)?;
        Some(file.moved_to(offset..offset))
    }

    pub(super) fn has_errors(&self) -> bool {
        !self.errors.is_empty()
    }

    /// Whether looking further is of no use: nothing more would be listed, or evaluated.
    pub(super) fn is_full(&self) -> bool {
        self.cut || self.stopped
    }

    pub(super) fn warnings(&self, files: &Files) -> Vec<Problem> {
        placed(&self.warnings, files)
    }

    pub(super) fn problems(&self, files: &Files) -> Problems {
        Problems {
            found: placed(&self.errors, files),
            cut: self.cut,
        }
    }

    /// `value`, unless there was an error.
    pub(super) fn verdict<T>(&self, files: &Files, value: T) -> Result<T, Problems> {
        if self.has_errors() {
            return Err(self.problems(files));
        }
        Ok(value)
    }

    fn finding(&self, span: Option<Span>, message: String) -> Finding {
        Finding {
            span,
            message,
            within: self.within.clone(),
        }
    }
}

/// False if there was no room. An alias or a group repeats a fault, which is listed once.
fn add(findings: &mut Vec<Finding>, new: Finding) -> bool {
    let same = |old: &Finding| old.span == new.span && old.message == new.message;
    if findings.iter().any(same) {
        return true;
    }
    let room = findings.len() < limits::PROBLEMS;
    if room {
        findings.push(new);
    }
    room
}

fn placed(findings: &[Finding], files: &Files) -> Vec<Problem> {
    let mut sorted: Vec<_> = findings.iter().collect();
    sorted.sort_by_key(|finding| finding.span);
    let place = |finding: &Finding| Problem {
        message: match &*finding.within {
            "" => finding.message.clone(),
            path => format!("in {path}: {}", finding.message),
        },
        position: finding.span.map(|span| files.position(span)),
    };
    sorted.into_iter().map(place).collect()
}
