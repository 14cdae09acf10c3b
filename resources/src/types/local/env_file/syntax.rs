//! The syntax of `.env` files, as Docker Compose reads them.
//!
//! What Compose and a shell would read differently, or would silently cut short, is an error.

use std::collections::BTreeMap;

/// Linux takes no longer variable.
const MAX_VALUE_BYTES: usize = 128 << 10;

/// All values together. A variable that uses others can be far longer than its line.
const MAX_TOTAL_BYTES: usize = 16 << 20;

/// How deep a `${A:-${B}}` may go.
const MAX_DEPTH: usize = 16;

type Lookup<'a> = &'a dyn Fn(&str) -> Option<String>;
type Problem = &'static str;

#[derive(Debug, thiserror::Error)]
#[error("line {line}: {problem}")]
pub(super) struct SyntaxError {
    line: usize,
    problem: Problem,
}

/// `outside` gives the variables that the text does not set itself.
pub(super) fn parse(
    text: &str,
    outside: Lookup<'_>,
) -> Result<BTreeMap<String, String>, SyntaxError> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut variables = BTreeMap::new();
    let mut total_bytes = 0;
    let mut rest = text.as_str();
    loop {
        // Files that have been joined have a byte order mark in the middle.
        rest = rest.trim_start_matches(|it: char| it.is_whitespace() || it == '\u{feff}');
        if rest.is_empty() {
            return Ok(variables);
        }
        let start = text.len() - rest.len();
        let fail = |problem| SyntaxError {
            line: text[..start].matches('\n').count() + 1,
            problem,
        };
        let lookup = |name: &str| variables.get(name).cloned().or_else(|| outside(name));
        if let Some((name, value)) = assignment(&mut rest, &lookup).map_err(fail)? {
            total_bytes += value.len();
            if total_bytes > MAX_TOTAL_BYTES {
                return Err(fail("the values come to over 16 MiB"));
            }
            variables.insert(name.to_owned(), value);
        }
    }
}

/// Takes one line from `rest`, or more if a quoted value spans them.
fn assignment<'a>(
    rest: &mut &'a str,
    lookup: Lookup<'_>,
) -> Result<Option<(&'a str, String)>, Problem> {
    let mut line = *rest;
    if let Some(after) = line
        .strip_prefix("export")
        .filter(|it| it.starts_with(is_blank))
    {
        line = after.trim_start_matches(is_blank);
    }
    let is_in_name = |it: char| it.is_ascii_alphanumeric() || "_.-".contains(it);
    let (name, after) = line.split_at(line.find(|it| !is_in_name(it)).unwrap_or(line.len()));
    let after = after.trim_start_matches(is_blank);
    // A name alone leaves the variable as it is inherited.
    if let Some(next_line) = past_comment(after) {
        *rest = next_line;
        return Ok(None);
    }
    let value = after.strip_prefix('=').or_else(|| after.strip_prefix(": "));
    let Some(value) = value.filter(|_| !name.is_empty()) else {
        return Err("write NAME=value, with only letters, digits and _ in the name");
    };

    let trimmed = value.trim_start_matches(is_blank);
    let (value, next_line) = match trimmed.chars().next() {
        Some(quote @ ('"' | '\'')) => {
            let (inside, after) = split_at_quote(&trimmed[1..], quote)?;
            let next_line = past_comment(after.trim_start_matches(is_blank))
                .ok_or("there is more after the closing quote")?;
            let value = if quote == '"' {
                expand(inside, true, lookup, 0)?
            } else {
                inside.replace("\\'", "'")
            };
            (value, next_line)
        }
        Some('“' | '”' | '‘' | '’' | '„' | '`') => {
            return Err("the value begins with a quote other than \" or '");
        }
        _ => {
            let (line, next_line) = value.split_once('\n').unwrap_or((value, ""));
            let mut comments = line.match_indices('#').map(|(at, _)| at);
            let end = comments.find(|&at| line[..at].ends_with(is_blank));
            let value = line[..end.unwrap_or(line.len())].trim();
            (expand(value, false, lookup, 0)?, next_line)
        }
    };
    if value.len() > MAX_VALUE_BYTES {
        return Err(TOO_LONG);
    }
    if value.contains('\0') {
        return Err("the value has a NUL in it");
    }
    *rest = next_line;
    Ok(Some((name, value)))
}

const TOO_LONG: Problem = "the value is over 128 KiB";

fn is_blank(character: char) -> bool {
    character.is_whitespace() && character != '\n'
}

/// What follows this line, if the line has nothing more but a comment.
fn past_comment(text: &str) -> Option<&str> {
    let is_over = text.is_empty() || text.starts_with(['\n', '#']);
    is_over.then(|| text.split_once('\n').map_or("", |(_, next)| next))
}

/// What comes before the closing quote, and what comes after it.
fn split_at_quote(text: &str, quote: char) -> Result<(&str, &str), Problem> {
    let mut characters = text.char_indices();
    while let Some((at, character)) = characters.next() {
        if character == quote {
            return Ok((&text[..at], &text[at + 1..]));
        } else if character == '\\' {
            characters.next();
        }
    }
    Err("its quote is never closed")
}

/// Replaces variables, and inside double quotes escapes too.
fn expand(
    mut text: &str,
    has_escapes: bool,
    lookup: Lookup<'_>,
    depth: usize,
) -> Result<String, Problem> {
    let mut expanded = String::new();
    while let Some(at) = text.find(['$', '\\']) {
        expanded += &text[..at];
        let after = &text[at + 1..];
        let is_dollar = text[at..].starts_with('$');
        let (replacement, length) = match after.chars().next() {
            Some('(') if is_dollar => {
                return Err(
                    "$(...) is not run; put the value in single quotes to keep it as it is",
                );
            }
            Some('$') => ("$".to_owned(), 1),
            Some('{') if is_dollar => {
                let inside = in_braces(after).ok_or("a ${ is never closed")?;
                (
                    substitute(inside, has_escapes, lookup, depth)?,
                    inside.len() + 2,
                )
            }
            Some('a'..='z' | 'A'..='Z' | '_') if is_dollar => {
                let name = leading_name(after);
                (substitute(name, has_escapes, lookup, depth)?, name.len())
            }
            Some('n') if has_escapes => ("\n".to_owned(), 1),
            Some('r') if has_escapes => ("\r".to_owned(), 1),
            Some('t') if has_escapes => ("\t".to_owned(), 1),
            Some(escaped @ ('\\' | '"')) if has_escapes && !is_dollar => (escaped.to_string(), 1),
            _ => (text[at..=at].to_owned(), 0),
        };
        expanded += &replacement;
        if expanded.len() > MAX_VALUE_BYTES {
            return Err(TOO_LONG);
        }
        text = &after[length..];
    }
    Ok(expanded + text)
}

fn leading_name(text: &str) -> &str {
    let end = text.find(|it: char| !it.is_ascii_alphanumeric() && it != '_');
    &text[..end.unwrap_or(text.len())]
}

/// What is between the brace that `text` begins with and the one that closes it.
fn in_braces(text: &str) -> Option<&str> {
    let mut open = 0;
    for (at, brace) in text.match_indices(['{', '}']) {
        open += if brace == "{" { 1 } else { -1 };
        if open == 0 {
            return Some(&text[1..at]);
        }
    }
    None
}

/// `NAME`, with perhaps one of the shell's `-`, `+` and `?` after it.
fn substitute(
    text: &str,
    has_escapes: bool,
    lookup: Lookup<'_>,
    depth: usize,
) -> Result<String, Problem> {
    const FORMS: Problem = "write ${NAME}, ${NAME:-default}, ${NAME:+other} or ${NAME:?}";
    const UNSET: Problem = "it uses a variable that is not set; put the value in single quotes to keep its $, or write ${NAME:-default}";

    let name = leading_name(text);
    if name.is_empty() || depth == MAX_DEPTH {
        return Err(FORMS);
    }
    let mut value = lookup(name);
    let mut modifier = &text[name.len()..];
    if modifier.is_empty() {
        return value.ok_or(UNSET);
    }
    if let Some(rest) = modifier.strip_prefix(':') {
        value.take_if(|value| value.is_empty());
        modifier = rest;
    }
    match (modifier.split_at_checked(1), value) {
        (Some(("-" | "?", _)), Some(value)) => Ok(value),
        (Some(("-", word)), None) | (Some(("+", word)), Some(_)) => {
            expand(word, has_escapes, lookup, depth + 1)
        }
        (Some(("+", _)), None) => Ok(String::new()),
        (Some(("?", _)), None) => Err("it requires a variable that is not set"),
        _ => Err(FORMS),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn read(text: &str) -> Result<BTreeMap<String, String>, String> {
        let outside = |name: &str| (name == "HOME").then(|| "/home/me".to_owned());
        parse(text, &outside).map_err(|error| error.to_string())
    }

    #[test]
    fn values_are_read_as_people_write_them() {
        for (text, value) in [
            ("A=1", "1"),
            ("A=", ""),
            ("A= # nothing", ""),
            ("  export\tA = two words \r\n", "two words"),
            ("A: yaml", "yaml"),
            ("# first\n\nHOME\nA=1 # one", "1"),
            ("A=#fff", "#fff"),
            ("A=a#b=c", "a#b=c"),
            ("A=it's", "it's"),
            (r"A=C:\new\table", r"C:\new\table"),
            (r#"A="a # b" # c"#, "a # b"),
            (r#"A="1\n\t\"2\"\\n\d""#, "1\n\t\"2\"\\n\\d"),
            (r"A='$HOME\n it\'s'", r"$HOME\n it's"),
            ("A='one\r\ntwo'\r\n", "one\ntwo"),
            ("A=1\nA=${A}2", "12"),
            ("A=$HOME/bin", "/home/me/bin"),
            (r#"A="$$HOME \$HOME 5$ $1""#, "$HOME $HOME 5$ $1"),
            ("E=\nA=${E:-a}${E-b}${NO-${HOME:+c}}${NO:+d}", "ac"),
            ("B=1\n\u{feff}A=é", "é"),
            ("export=1\nA=$export", "1"),
        ] {
            assert_eq!(read(text).unwrap()["A"], value, "{text:?}");
        }
    }

    #[test]
    fn an_error_names_the_line_and_never_quotes_it() {
        for (text, problem) in [
            ("A=hunter$two", "single quotes"),
            ("A=\"hunter\nB=2", "never closed"),
            ("A='hunter' two", "after the closing quote"),
            ("A=$(hunter)", "is not run"),
            ("A=${hunter", "never closed"),
            ("A=${hunter:?two}", "requires a variable"),
            ("A=${HOME%hunter}", "write ${NAME}"),
            ("A=“hunter”", "a quote other than"),
            ("my hunter=2", "write NAME=value"),
            ("https://hunter", "write NAME=value"),
            ("A=hunter\0", "NUL"),
        ] {
            let error = read(&format!("OK='1\n2'\n{text}")).unwrap_err();
            assert!(
                error.starts_with("line 3: ") && error.contains(problem),
                "{error}"
            );
            assert!(!error.contains("hunter"), "{error}");
        }
    }

    #[test]
    fn values_that_multiply_are_refused() {
        let doubling = "A=$A$A\n".repeat(100);
        assert!(
            read(&format!("A=x\n{doubling}"))
                .unwrap_err()
                .contains("128 KiB")
        );
        let copies = format!("A={}\n{}", "x".repeat(100_000), "B=$A\n".repeat(1000));
        assert!(read(&copies).unwrap_err().contains("16 MiB"));
        let nested = format!("A={}{}", "${B:-".repeat(10_000), "}".repeat(10_000));
        assert!(read(&nested).is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), ..ProptestConfig::default() })]

        #[test]
        fn any_value_survives_double_quotes_and_no_text_panics(value in "[a=é #'\"$\\\\{}:\n-]{0,16}") {
            let escaped = value.replace('\\', r"\\").replace('"', "\\\"").replace('$', r"\$");
            prop_assert_eq!(&read(&format!("A=\"{escaped}\"\n")).unwrap()["A"], &value);
            let _ = read(&format!("A={value}"));
        }
    }
}
