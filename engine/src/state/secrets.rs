//! Hiding secrets in text that is not a value: reasons, notes and logs.

use std::collections::HashSet;
use std::ops::{Range, RangeInclusive};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use indexmap::IndexSet;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use stepclock_resources::resource::Value;
use stepclock_resources::text::{Colours, printable, readable};

use crate::state::Instance;

/// Secrecy spreads to whole values, so a property may hold a "secret" such as `1` or `ok`. Hiding
/// those everywhere would garble every message and protect nothing.
const MIN_DERIVED_BYTES: usize = 6;

/// A handle's `signal` may be one of these. They hold nothing, and are common in any log.
const EMPTY_JSON: [&str; 2] = ["null", "{}"];

const URL_ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

/// What stands where a message has been cut, or has had a likely password taken out.
const CUT_MARKS: [&str; 2] = ["...", Value::MASK];

/// The part of a secret beside such a mark is hidden if it has this many bytes.
const PART_BYTES: RangeInclusive<usize> = 4..=1024;

/// Looking for this many secrets in a message, one by one, costs less than building a [`Finder`].
const FEW_SECRETS: usize = 16;

/// The texts to hide, in the order in which they were learnt.
#[derive(Default)]
pub(crate) struct Secrets {
    texts: IndexSet<String>,
    finder: Option<Finder>,
}

/// Finds each text in any of its spellings.
struct Finder {
    automaton: AhoCorasick,
    /// The place of the text that each pattern spells.
    texts: Vec<usize>,
}

/// A text as it is, and as messages and programs commonly escape it.
fn spellings(text: &str) -> IndexSet<String> {
    let unquoted = |quoted: String| quoted[1..quoted.len() - 1].to_owned();
    IndexSet::from([
        text.to_owned(),
        printable(text).into_owned(),
        unquoted(format!("{text:?}")),
        unquoted(serde_json::Value::from(text).to_string()),
        utf8_percent_encode(text, URL_ESCAPED).to_string(),
    ])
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
        self.learn_read(row.read_secrets.as_deref().unwrap_or_default());
    }

    /// Only those that a type has read.
    pub(crate) fn read(texts: &[String]) -> Self {
        let mut secrets = Self::default();
        secrets.learn_read(texts);
        secrets
    }

    fn learn_read(&mut self, texts: &[String]) {
        for text in texts {
            self.learn_from(&Value::from(text.as_str()).secret(), MIN_DERIVED_BYTES);
        }
    }

    fn learn_from(&mut self, value: &Value, min_bytes: usize) {
        if !value.has_secret() {
            return;
        }
        if let Some(text) = value.is_secret().then(|| value.text()).flatten() {
            // A secret of many lines may be printed a line at a time.
            let lines = text.lines().map(str::trim);
            let lines = lines.filter(|line| line.len() >= MIN_DERIVED_BYTES);
            let whole = Some(text.trim())
                .filter(|whole| whole.len() >= min_bytes && !EMPTY_JSON.contains(whole));
            for text in whole.into_iter().chain(lines) {
                self.add(text);
            }
        }
        // The parts of a structure are as likely to be `1` or `true` as those of a derived value.
        let min_bytes = if value.is_secret() {
            MIN_DERIVED_BYTES
        } else {
            min_bytes
        };
        for part in value.parts() {
            self.learn_from(part, min_bytes);
        }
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

    pub(crate) fn forget(&mut self, texts: &[String]) {
        let texts: HashSet<_> = texts.iter().collect();
        self.texts.retain(|text| !texts.contains(text));
        self.finder = None;
    }

    /// Forgets the texts that occur in a log.
    pub(crate) fn forget_those_in(&mut self, log: &str) {
        let Some(finder) = self.finder() else {
            return self.texts.clear();
        };
        let coloured = log.lines().filter(|line| line.contains('\u{1b}'));
        let plain = Vec::from_iter(coloured.map(|line| readable(line, Colours::Drop)));
        let mut found = HashSet::new();
        for text in plain.iter().map(String::as_str).chain([log]) {
            let matches = finder.automaton.find_overlapping_iter(text);
            found.extend(matches.map(|it| finder.texts[it.pattern()]));
        }
        if !found.is_empty() {
            self.forget(&Vec::from_iter(
                found.iter().map(|&at| self.texts[at].clone()),
            ));
        }
    }

    /// There is none if the texts are too many to search for.
    fn finder(&mut self) -> Option<&Finder> {
        if self.finder.is_none() {
            let mut patterns = Vec::new();
            let mut texts = Vec::new();
            for (place, text) in self.texts.iter().enumerate().filter(|it| !it.1.is_empty()) {
                patterns.extend(spellings(text));
                texts.resize(patterns.len(), place);
            }
            // The default for a few texts is a table of 50 KB, which each held stack would have.
            let mut builder = AhoCorasick::builder();
            let built = builder
                .kind(Some(AhoCorasickKind::ContiguousNFA))
                .build(patterns);
            self.finder = built.ok().map(|automaton| Finder { automaton, texts });
        }
        self.finder.as_ref()
    }

    /// The stretches of `text` that secrets cover, in the order of their ends.
    fn find(&mut self, text: &[u8]) -> Vec<Range<usize>> {
        if self.texts.is_empty() {
            return Vec::new();
        }
        match self.finder() {
            Some(finder) => {
                let matches = finder.automaton.find_overlapping_iter(text);
                merged(matches.map(|it| it.range()))
            }
            None => Vec::from([Range {
                start: 0,
                end: text.len(),
            }]),
        }
    }

    /// Replaces every stretch of `text` that secrets cover, even where they overlap.
    pub(crate) fn mask(&mut self, text: &str) -> String {
        replaced(text, &self.find(text.as_bytes()))
    }

    /// As [`mask`](Self::mask). A line in which colours break a secret up loses its colours.
    pub(crate) fn mask_log(&mut self, log: &str) -> String {
        if self.texts.is_empty() || !log.contains('\u{1b}') {
            return self.mask(log);
        }
        let mut masked = String::new();
        for line in self.mask(log).split_inclusive('\n') {
            let text = line.trim_end_matches(['\r', '\n']);
            let plain = readable(text, Colours::Drop);
            match &self.find(plain.as_bytes())[..] {
                [] => masked += line,
                found => masked += &(replaced(&plain, found) + &line[text.len()..]),
            }
        }
        masked
    }

    /// As [`mask`](Self::mask), for a message that a type may have cut short in the middle of one.
    pub(crate) fn mask_message(&mut self, text: &str) -> String {
        let mut found = Vec::new();
        if self.may_be_in(text) {
            found = self.find(text.as_bytes());
        }
        for (at, mark) in CUT_MARKS.iter().flat_map(|mark| text.match_indices(mark)) {
            let after = at + mark.len();
            for secret in &self.texts {
                let lengths = PART_BYTES
                    .rev()
                    .skip(PART_BYTES.end().saturating_sub(secret.len()));
                let start = |&length: &usize| {
                    secret
                        .get(..length)
                        .is_some_and(|it| text[..at].ends_with(it))
                };
                let end = |&length: &usize| {
                    let part = secret.get(secret.len() - length..);
                    part.is_some_and(|it| text[after..].starts_with(it))
                };
                found.extend(lengths.clone().find(start).map(|length| at - length..after));
                found.extend(lengths.clone().find(end).map(|length| at..after + length));
            }
        }
        found.sort_by_key(|stretch| stretch.end);
        replaced(text, &merged(found.into_iter()))
    }

    /// Most messages hold no secret, and most stacks mask too few messages to repay a [`Finder`].
    fn may_be_in(&self, message: &str) -> bool {
        if self.finder.is_some() || self.texts.len() > FEW_SECRETS {
            return true;
        }
        let mut all = self.texts.iter().flat_map(|text| spellings(text));
        all.any(|spelling| message.contains(&spelling))
    }

    /// How much of an unfinished line can be shown without cutting a secret in two.
    pub(crate) fn safe_length(&mut self, line: &[u8]) -> usize {
        let longest = self.finder().map_or(0, |it| it.automaton.max_pattern_len());
        let mut length = line.len().saturating_sub(longest.max(1));
        while length > 0 && line[length] & 0xc0 == 0x80 {
            length -= 1;
        }
        let crossing = self.find(line).into_iter().find(|it| it.contains(&length));
        crossing.map_or(length, |it| it.start)
    }
}

/// Joins the stretches that touch. They come in the order of their ends.
fn merged(stretches: impl Iterator<Item = Range<usize>>) -> Vec<Range<usize>> {
    let mut merged = Vec::<Range<usize>>::new();
    for mut stretch in stretches {
        while let Some(earlier) = merged.pop_if(|earlier| earlier.end >= stretch.start) {
            stretch.start = stretch.start.min(earlier.start);
        }
        merged.push(stretch);
    }
    merged
}

fn replaced(text: &str, stretches: &[Range<usize>]) -> String {
    let mut masked = String::with_capacity(text.len());
    let mut done = 0;
    for stretch in stretches {
        masked += &text[done..stretch.start];
        masked += Value::MASK;
        done = stretch.end;
    }
    masked + &text[done..]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn known(secrets: &[&str]) -> Secrets {
        let mut known = Secrets::default();
        for &secret in secrets {
            known.learn(&Value::from(secret).secret());
        }
        known
    }

    fn masked(secrets: &[&str], text: &str) -> String {
        known(secrets).mask(text)
    }

    #[test]
    fn a_secret_is_hidden_in_json_and_in_a_url() {
        assert_eq!(masked(&["a\"b@c"], r#"a\"b@c a%22b%40c"#), "*** ***");
    }

    #[test]
    fn a_message_hides_each_spelling_among_few_secrets_and_among_many() {
        let others = Vec::from_iter((0..FEW_SECRETS).map(|number| format!("other-{number}")));
        let mut many = Vec::from_iter(others.iter().map(String::as_str));
        many.push("a\"b@c");
        for secrets in [&["a\"b@c"][..], &many] {
            for message in [r#"got a"b@c"#, r#"got a\"b@c"#, "got a%22b%40c"] {
                assert_eq!(known(secrets).mask_message(message), "got ***");
            }
            assert_eq!(known(secrets).mask_message("got a@c"), "got a@c");
        }
    }

    #[test]
    fn what_a_cut_leaves_of_a_secret_is_hidden() {
        let mut secrets = known(&["correct horse battery"]);
        assert_eq!(
            secrets.mask_message("got correct ho... here"),
            "got *** here"
        );
        assert_eq!(
            secrets.mask_message("password=*** horse battery"),
            "password=***"
        );
        assert_eq!(
            secrets.mask_message("waiting... for it"),
            "waiting... for it"
        );
    }

    #[test]
    fn colours_inside_a_secret_do_not_reveal_it() {
        let log = "\u{1b}[1mok\u{1b}[0m\nhun\u{1b}[31mter\u{1b}[0m2\n";
        assert_eq!(
            known(&["hunter2"]).mask_log(log),
            "\u{1b}[1mok\u{1b}[0m\n***\n"
        );
    }

    #[test]
    fn a_long_line_is_never_cut_inside_a_secret() {
        let line = "éé hunter2 éé hunter2 éé";
        let mut secrets = known(&["hunter2"]);
        for end in 0..line.len() {
            let (first, second) = line.split_at(secrets.safe_length(&line.as_bytes()[..end]));
            assert_eq!(
                secrets.mask(first) + &secrets.mask(second),
                "éé *** éé *** éé"
            );
        }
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
