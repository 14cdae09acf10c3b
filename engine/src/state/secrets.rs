//! Hiding secrets in text that is not a value: reasons, notes and logs.

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use indexmap::IndexSet;
use stepclock_resources::resource::Value;
use stepclock_resources::text::printable;

use crate::state::Instance;

/// Secrecy spreads to whole values, so a property may hold a "secret" such as `1` or `ok`. Hiding
/// those everywhere would garble every message and protect nothing.
const MIN_DERIVED_BYTES: usize = 6;

/// The texts to hide, in the order in which they were learnt.
#[derive(Default)]
pub(crate) struct Secrets {
    texts: IndexSet<String>,
    finder: Option<AhoCorasick>,
}

impl Secrets {
    pub(crate) fn of<'a>(texts: &[String], rows: impl Iterator<Item = &'a Instance>) -> Self {
        let mut secrets = Self::default();
        secrets.texts.extend(texts.iter().cloned());
        for row in rows {
            secrets.learn_instance(row);
        }
        secrets
    }

    /// Learns a value that is secret in its own right, however short it is.
    pub(crate) fn learn(&mut self, value: &Value) {
        self.learn_from(value, 1);
    }

    pub(crate) fn learn_instance(&mut self, row: &Instance) {
        let inputs = row.applied.iter().chain(row.intent().map(|it| &it.inputs));
        for value in inputs.flat_map(|inputs| inputs.props.values()) {
            self.learn_from(value, MIN_DERIVED_BYTES);
        }
        if let Some(state) = &row.state {
            self.learn(state);
        }
    }

    fn learn_from(&mut self, value: &Value, min_bytes: usize) {
        if let Some(text) = value.is_secret().then(|| value.text()).flatten() {
            // A secret of many lines may be printed a line at a time.
            let lines = text.lines().map(str::trim);
            let lines = lines.filter(|line| line.len() >= MIN_DERIVED_BYTES);
            let whole = Some(text.trim()).filter(|whole| whole.len() >= min_bytes);
            for text in whole.into_iter().chain(lines) {
                self.add(&printable(text));
                self.add(text);
            }
        }
        // The parts of a structure are as likely to be `1` or `true` as those of a derived value.
        let min_bytes = if value.is_secret() {
            MIN_DERIVED_BYTES
        } else {
            min_bytes
        };
        value
            .parts()
            .for_each(|part| self.learn_from(part, min_bytes));
    }

    fn add(&mut self, text: &str) {
        if !self.texts.contains(text) {
            self.texts.insert(text.to_owned());
            self.finder = None;
        }
    }

    /// Those that `other` lacks.
    pub(crate) fn beyond(&self, other: &Self) -> Vec<String> {
        self.texts.difference(&other.texts).cloned().collect()
    }

    /// Replaces every stretch of `text` that secrets cover, even where they overlap.
    pub(crate) fn mask(&mut self, text: &str) -> String {
        if self.finder.is_none() {
            // The default for a few texts is a table of 50 KB, which each held stack would have.
            let mut builder = AhoCorasick::builder();
            let builder = builder.kind(Some(AhoCorasickKind::ContiguousNFA));
            self.finder = builder
                .build(self.texts.iter().filter(|t| !t.is_empty()))
                .ok();
        }
        let Some(finder) = &self.finder else {
            return Value::MASK.to_owned();
        };
        let mut stretches: Vec<(usize, usize)> = Vec::new();
        // Matches come in the order of their ends.
        for found in finder.find_overlapping_iter(text) {
            let mut start = found.start();
            while let Some((earlier, _)) = stretches.pop_if(|(_, end)| *end >= start) {
                start = start.min(earlier);
            }
            stretches.push((start, found.end()));
        }
        let (mut masked, mut done) = (String::new(), 0);
        for (start, end) in stretches {
            masked += &text[done..start];
            masked += Value::MASK;
            done = end;
        }
        masked + &text[done..]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masked(secrets: &[&str], text: &str) -> String {
        let mut known = Secrets::default();
        for &secret in secrets {
            known.learn(&Value::from(secret).secret());
        }
        known.mask(text)
    }

    #[test]
    fn secrets_that_overlap_leave_nothing_of_either() {
        assert_eq!(masked(&["abcd", "cdef", "d"], "<abcdef> é"), "<***> é");
    }

    #[test]
    fn a_secret_of_many_lines_is_hidden_line_by_line_and_when_escaped() {
        let key = "first-line\nsecond-line\n";
        assert_eq!(masked(&[key], "> second-line"), "> ***");
        assert_eq!(masked(&["a\tb"], r"got a\tb"), "got ***");
    }

    #[test]
    fn an_empty_secret_hides_nothing() {
        assert_eq!(masked(&["", " "], "as it was"), "as it was");
    }
}
