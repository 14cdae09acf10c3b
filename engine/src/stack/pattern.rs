//! The regular expression of a constraint, with the meaning that Python or Java gives it.

mod translate;

use std::sync::OnceLock;

use fancy_regex::{Regex, RegexBuilder};

pub(super) use self::translate::Dialect;
use self::translate::{Subject, translate};
use super::limits;

/// A pattern that the whole of a text must match.
#[derive(Debug)]
pub(super) struct Pattern {
    written: String,
    /// None if it is valid only in the syntax of the regex library.
    dialect: Option<Dialect>,
    for_simple_text: Regex,
    /// Unicode classes make it slow to compile, so that waits for a text that needs it.
    for_any_text: OnceLock<Option<Regex>>,
}

impl Pattern {
    /// A pattern that is not valid in its own dialect is tried in Python's, and then as it is.
    pub(super) fn new(written: &str, own: Dialect) -> Result<Self, String> {
        if written.contains(r"\N{") {
            return Err(r"\N{NAME} is not supported; write the character, or \uXXXX".to_owned());
        }
        let translated = [own, Dialect::Python].into_iter().find_map(|dialect| {
            let regex = compile(&translate(written, dialect, Subject::Simple)?).ok()?;
            Some((Some(dialect), regex))
        });
        let (dialect, for_simple_text) = match translated {
            Some(found) => found,
            None => (None, compile(written)?),
        };
        Ok(Self {
            written: written.to_owned(),
            dialect,
            for_simple_text,
            for_any_text: OnceLock::new(),
        })
    }

    pub(super) fn written(&self) -> &str {
        &self.written
    }

    /// `None` if finding out would pass a limit.
    pub(super) fn matches(&self, text: &str) -> Option<bool> {
        let regex = match self.dialect {
            Some(dialect) if Subject::of(text) == Subject::Any => {
                let build = || compile(&translate(&self.written, dialect, Subject::Any)?).ok();
                self.for_any_text.get_or_init(build).as_ref()?
            }
            _ => &self.for_simple_text,
        };
        regex.is_match(text).ok()
    }
}

fn compile(pattern: &str) -> Result<Regex, String> {
    // Alone first: a stray parenthesis would pair up with those that are put round it.
    fancy_regex::Expr::parse_tree(pattern).map_err(|error| error.to_string())?;
    RegexBuilder::new(&format!(r"\A(?:{pattern})\z"))
        .backtrack_limit(limits::BACKTRACKING)
        .delegate_size_limit(limits::PATTERN_BYTES)
        .build()
        .map_err(|error| error.to_string())
}
