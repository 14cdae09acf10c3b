//! A template, and what it is rendered with.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Map, Value as Json};

use super::evaluation::on_deep_stack;
use super::memory::Memory;
use super::{go, jinja};
use crate::text::printable;

/// A template in Jinja's syntax or in Go's, and what it is rendered with.
#[derive(Clone)]
#[must_use]
pub struct Template {
    pub(super) text: String,
    /// None is Jinja.
    pub(super) go: Option<go::Options>,
    pub(super) vars: Map<String, Json>,
    pub(super) directory: PathBuf,
    pub(crate) usage: Use,
}

/// What a file adds to its template.
#[derive(Clone, Default)]
pub(crate) struct Use {
    pub(crate) occasion: Occasion,
    /// How often a secret that has no lease is read.
    pub(crate) refresh: Option<Duration>,
    /// Where in Consul its inputs are shared with other hosts.
    pub(crate) shared_under: Option<String>,
    pub(crate) has_secret_vars: bool,
    pub(crate) memory: Memory,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Occasion {
    /// Its output is only looked at, so Vault must issue nothing for it.
    Preview,
    /// Another rendering with the same memory follows at once.
    First,
    #[default]
    Other,
}

/// A mistake in a template.
#[derive(Debug)]
pub(crate) struct Flaw {
    /// How many bytes come before it.
    pub(crate) offset: usize,
    reason: String,
}

impl Flaw {
    pub(super) fn new(offset: usize, reason: impl Into<String>) -> Self {
        Self {
            offset,
            reason: reason.into(),
        }
    }

    pub(crate) fn explain(&self, text: &str) -> String {
        let before = &text.as_bytes()[..self.offset.min(text.len())];
        let line = 1 + before.iter().filter(|&&byte| byte == b'\n').count();
        format!("line {line} of the template: {}", printable(&self.reason))
    }
}

impl Template {
    /// A Jinja template with no variables, whose paths are relative to the current folder.
    pub fn new(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            go: None,
            vars: Map::new(),
            directory: ".".into(),
            usage: Use::default(),
        }
    }

    /// The same in Go's syntax, with the functions of consul-template. Its variables are the
    /// fields of `.`.
    pub fn go(text: impl Into<String>) -> Self {
        Self {
            go: Some(go::Options::default()),
            ..Self::new(text)
        }
    }

    /// Sets the delimiters that begin and end the actions of a Go template. An empty string leaves
    /// that delimiter unchanged.
    pub fn delimiters(mut self, left: &str, right: &str) -> Self {
        if let Some(options) = &mut self.go {
            for (delimiter, given) in [
                (&mut options.left_delimiter, left),
                (&mut options.right_delimiter, right),
            ] {
                if !given.is_empty() {
                    given.clone_into(delimiter);
                }
            }
        }
        self
    }

    /// Sets whether a Go template fails when it asks a map for a key that is not there. A Jinja
    /// template always does.
    pub fn error_on_missing_key(mut self, fails: bool) -> Self {
        if let Some(options) = &mut self.go {
            options.is_strict = fails;
        }
        self
    }

    /// Gives it a variable.
    pub fn var(mut self, name: impl Into<String>, value: impl Into<Json>) -> Self {
        self.vars.insert(name.into(), value.into());
        self
    }

    /// Sets the folder that its paths are relative to.
    pub fn folder(mut self, folder: impl Into<PathBuf>) -> Self {
        self.directory = folder.into();
        self
    }

    /// What is wrong with its syntax, if anything is. It reads no input.
    pub fn syntax_error(&self) -> Option<String> {
        self.errors(|_| true)
            .first()
            .map(|flaw| flaw.explain(&self.text))
    }

    /// What would fail any render of it.
    pub(crate) fn errors(&self, is_source: impl Fn(&str) -> bool + Sync) -> Vec<Flaw> {
        let find = || match &self.go {
            Some(options) => go::flaws(&self.text, options, &is_source),
            None => Vec::from_iter(jinja::syntax_error(&self.text)),
        };
        on_deep_stack(find).unwrap_or_else(|reason| vec![Flaw::new(0, reason)])
    }

    /// What would fail a render that comes to it.
    #[cfg(feature = "local")]
    pub(crate) fn doubts(&self, is_source: impl Fn(&str) -> bool) -> Vec<Flaw> {
        match self.go {
            Some(_) => Vec::new(),
            None => jinja::unknown_names(&self.text, is_source),
        }
    }
}

/// Leaves out the text and the variables, which may be secret.
impl fmt::Debug for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Template").finish_non_exhaustive()
    }
}
