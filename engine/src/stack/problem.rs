//! What is wrong with a stack, as its author is told.

use std::{error, fmt, slice};

use serde::ser::{Serialize, SerializeStruct, Serializer};
use stepclock_resources::text::printable;

use super::position::Position;

/// An error or a warning. It prints as `stack.yaml:12:7: message`, with the line beneath
/// unless that may hold a secret.
///
/// A problem inside a file has a position. There is no position for a file that cannot be opened,
/// or for a parameter that was given but is not declared.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub(super) message: String,
    pub(super) position: Option<Position>,
}

impl Problem {
    /// What is wrong, and what to do about it.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The file's path.
    pub fn file(&self) -> Option<&str> {
        self.position.as_ref().map(|position| &*position.file)
    }

    /// The line, counted from 1.
    pub fn line(&self) -> Option<usize> {
        self.position.as_ref().map(|position| position.line)
    }

    /// The column in characters, counted from 1.
    pub fn column(&self) -> Option<usize> {
        self.position.as_ref().map(|position| position.column)
    }

    /// The position and the message on one line, safe to print.
    pub fn summary(&self) -> String {
        let message = printable(&self.message);
        match &self.position {
            Some(at) => format!(
                "{}:{}:{}: {message}",
                printable(&at.file),
                at.line,
                at.column
            ),
            None => message.into_owned(),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.summary())?;
        match self.position.as_ref().and_then(|it| it.excerpt.as_ref()) {
            Some(excerpt) => write!(formatter, "\n{excerpt}"),
            None => Ok(()),
        }
    }
}

impl error::Error for Problem {}

impl Serialize for Problem {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Problem", 4)?;
        fields.serialize_field("file", &self.file())?;
        fields.serialize_field("line", &self.line())?;
        fields.serialize_field("column", &self.column())?;
        fields.serialize_field("message", &self.message)?;
        fields.end()
    }
}

/// One or more errors, in the order of their positions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problems {
    pub(super) found: Vec<Problem>,
    pub(super) cut: bool,
}

impl Problems {
    /// Each error.
    pub fn iter(&self) -> slice::Iter<'_, Problem> {
        self.found.iter()
    }

    /// Whether there were too many errors to list them all.
    pub fn is_truncated(&self) -> bool {
        self.cut
    }

    /// The errors on one line, safe to print.
    pub(crate) fn summary(&self) -> String {
        let summaries: Vec<_> = self.iter().map(Problem::summary).collect();
        summaries.join("; ")
    }
}

impl<'a> IntoIterator for &'a Problems {
    type Item = &'a Problem;
    type IntoIter = slice::Iter<'a, Problem>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown: Vec<_> = self.iter().map(Problem::to_string).collect();
        formatter.write_str(&shown.join("\n"))?;
        if self.cut {
            write!(
                formatter,
                "\nthere are more errors than these {}",
                shown.len()
            )?;
        }
        Ok(())
    }
}

impl error::Error for Problems {}
