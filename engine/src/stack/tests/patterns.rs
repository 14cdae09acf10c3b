//! Patterns, beside Python's `re` and `java.util.regex`.

use std::process::Command;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::fixture::{ask, bind, samples, sources};
use crate::stack::pattern::{Dialect, Pattern};

/// Parts of patterns, with spaces between them. A part that is not valid in a dialect makes a
/// pattern that is left out there.
const PARTS: &str = r"a b - _ & ~ / 1 é . ^ $ | * + ? *? ++ {1,2} {,2} { } ] \d \w \s \W \S \b \A \Z \z \< \> \/ \- \_ \. \1 \01 \x61 \u00e9 \h \v \R \e [a-b] [^a] []a] [^]a] [a[b] [a[b]] [a-] [\w-.] [\w-] [.-9] [a&&b] [a-z&&[^b]] [a~~b] [+--] [a||b] [[:alpha:]] [\b] [\d\s] [^\W_] [\u0020-\uD7FF\uE000-\uFFFD] [\uD800\uDC00-\uDBFF\uDFFF] \p{Alpha} \p{L} \P{Lu} \p{Punct} \Qa.\E (a|b) (a*) (?:ab) (?=a) (?!a) (?<=a) (?P<n>a) (?<m>b) (?P=n) \k<m> (?#note) (?i:A) (?s:.) (?m:$) (?m:^) (?a:\w)";

const CHARACTERS: &[&str] = &[
    "a", "a", "b", "A", "-", "_", "&", "~", "/", ".", "1", "é", "٣", " ", "\n", "\r", "[", "]",
    "{", "}", "<", ":", "😀",
];

/// Asks `peer` about each pattern and each text, and compares its answers with ours.
fn compare(dialect: Dialect, peer: Command) {
    let parts = Vec::from_iter(PARTS.split(' '));
    let mut patterns = samples(
        vec(select(parts.clone()), 2..4).prop_map(|it| it.concat()),
        1500,
    );
    patterns.extend(parts.into_iter().map(str::to_owned));
    let mut texts = samples(
        vec(select(CHARACTERS), 2..4).prop_map(|it| it.concat()),
        100,
    );
    texts.extend(
        ["", "a\n", "ab", "aa", "a."]
            .iter()
            .chain(CHARACTERS)
            .map(|&it| it.to_owned()),
    );

    let answers = ask(
        peer,
        &format!("{}\u{1}{}", patterns.join("\0"), texts.join("\0")),
    );
    assert_eq!(answers.lines().count(), patterns.len());
    let mut differences = String::new();
    for (written, answers) in patterns.iter().zip(answers.lines()) {
        if answers.is_empty() {
            continue;
        }
        let pattern = Pattern::new(written, dialect).ok();
        let ours = |text: &str| pattern.as_ref()?.matches(text);
        let mut theirs = texts.iter().zip(answers.chars().map(|it| it == '1'));
        if let Some((text, expected)) = theirs.find(|(text, it)| ours(text) != Some(*it)) {
            differences += &format!(
                "{written} on {text:?} gives {:?}, not {expected}\n",
                ours(text)
            );
        }
    }
    assert!(answers.matches('1').count() > 1000);
    assert!(differences.is_empty(), "{differences}");
}

fn peer(program: &str, script: &str) -> Command {
    let mut command = Command::new(program);
    command.arg(format!(
        "{}/src/stack/tests/patterns/{script}",
        env!("CARGO_MANIFEST_DIR")
    ));
    command
}

#[test]
#[ignore = "needs python3"]
fn a_pattern_that_python_takes_matches_the_same_texts() {
    compare(Dialect::Python, peer("python3", "matches.py"));
}

#[test]
#[ignore = "needs a JDK"]
fn a_pattern_that_java_takes_matches_the_same_texts() {
    compare(Dialect::Java, peer("java", "Matches.java"));
}

#[test]
fn the_format_of_the_template_decides_the_dialect() {
    let accepts = |version: &str, pattern: &str, value: &str| {
        let text =
            format!("{version}\nParameters: {{p: {{Type: String, AllowedPattern: '{pattern}'}}}}");
        bind(sources(&text), &[("p", value)]).is_ok()
    };
    for (pattern, value, in_java, in_python) in [
        (r"\w", "é", false, true),
        (r"[a-z&&[^b]]", "a", true, false),
        (r"[a[b]", "[", true, true),
        (r"\<a\>", "<a>", true, true),
        (r"a{,2}", "aa", true, true),
        (
            r"[\u0020-\uD7FF\uD800\uDC00-\uDBFF\uDFFF]",
            "😀",
            true,
            false,
        ),
    ] {
        assert_eq!(
            accepts("AWSTemplateFormatVersion: 2010-09-09", pattern, value),
            in_java,
            "{pattern}"
        );
        assert_eq!(
            accepts("HeatTemplateFormatVersion: 2012-12-12", pattern, value),
            in_python,
            "{pattern}"
        );
    }
}
