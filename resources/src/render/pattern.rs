//! Regular expressions, in the syntax that Go has.

use regex_automata::meta::Regex;
use regex_automata::util::interpolate;

use super::MAX_TEXT_BYTES;
use super::reads::out_of_room;

const MAX_COMPILED_BYTES: usize = 1 << 20;
const MAX_WRITTEN_BYTES: usize = 64 << 10;

pub(super) fn compile(written: &str) -> Result<Regex, String> {
    if written.len() > MAX_WRITTEN_BYTES {
        return Err("the regular expression is too large".into());
    }
    let limits = Regex::config().nfa_size_limit(Some(MAX_COMPILED_BYTES));
    Regex::builder()
        .configure(limits)
        .build(&translate(written))
        .map_err(|error| match error.syntax_error() {
            Some(syntax) => {
                let text = syntax.to_string();
                format!(
                    "the regular expression is wrong: {}",
                    text.rsplit("error: ").next().unwrap_or(&text)
                )
            }
            None => "the regular expression is too large".into(),
        })
}

/// In Go the short classes are ASCII, a class has no classes or operators inside it, and a brace
/// that begins no repetition is itself.
fn translate(written: &str) -> String {
    let mut pattern = String::new();
    let mut rest = written;
    // Where in `pattern` the members of the open class begin.
    let mut class_start = None;
    while let Some(first) = rest.chars().next() {
        let mut length = first.len_utf8();
        let after = &rest[length..];
        let is_in_class = class_start.is_some();
        let mut kept = |more: usize| {
            length += more;
            rest[..length].to_owned()
        };
        let piece = match first {
            '\\' => match after.chars().next() {
                Some('Q') => {
                    let (literal, tail) = after[1..].split_once("\\E").unwrap_or((&after[1..], ""));
                    kept(after.len() - tail.len());
                    literal
                        .chars()
                        .map(|it| format!("\\x{{{:x}}}", u32::from(it)))
                        .collect()
                }
                Some('p' | 'P' | 'x') if after[1..].starts_with('{') => {
                    kept(after.find('}').map_or(1, |end| end + 1))
                }
                Some(letter) => short_class(letter).map_or(kept(letter.len_utf8()), str::to_owned),
                None => kept(0),
            },
            '[' if is_in_class && after.starts_with(':') && after.contains(":]") => {
                kept(after.find(":]").map_or(0, |end| end + 2))
            }
            '[' if !is_in_class => {
                let opening = kept(usize::from(after.starts_with('^')));
                class_start = Some(pattern.len() + opening.len());
                opening
            }
            ']' if is_in_class && class_start != Some(pattern.len()) => {
                class_start = None;
                kept(0)
            }
            '[' | ']' | '&' | '~' if is_in_class => format!("\\{first}"),
            '{' if !is_in_class && !is_repetition(after) => "\\{".to_owned(),
            _ => kept(0),
        };
        pattern += &piece;
        rest = &rest[length..];
    }
    pattern
}

fn short_class(letter: char) -> Option<&'static str> {
    Some(match letter {
        'd' => "[0-9]",
        'D' => "[^0-9]",
        'w' => "[0-9A-Za-z_]",
        'W' => "[^0-9A-Za-z_]",
        's' => r"[\t\n\f\r ]",
        'S' => r"[^\t\n\f\r ]",
        'b' => r"(?-u:\b)",
        'B' => r"(?-u:\B)",
        '<' => "<",
        '>' => ">",
        _ => return None,
    })
}

/// Whether the text after a brace is like `2}` or `2,5}`.
fn is_repetition(after: &str) -> bool {
    let rest = after.trim_start_matches(|it: char| it.is_ascii_digit() || it == ',');
    after.starts_with(|it: char| it.is_ascii_digit()) && rest.starts_with('}')
}

/// `$1` and `${name}` in the replacement stand for groups.
pub(super) fn replace_all(
    regex: &Regex,
    text: &[u8],
    replacement: &[u8],
) -> Result<Vec<u8>, String> {
    let mut output = Vec::new();
    let mut end = 0;
    for captures in regex.captures_iter(text) {
        let Some(found) = captures.get_match() else {
            continue;
        };
        output.extend_from_slice(&text[end..found.start()]);
        let append = |group, output: &mut Vec<u8>| {
            if let Some(span) = captures
                .get_group(group)
                .filter(|_| output.len() <= MAX_TEXT_BYTES)
            {
                output.extend_from_slice(&text[span]);
            }
        };
        interpolate::bytes(
            replacement,
            append,
            |name| captures.group_info().to_index(found.pattern(), name),
            &mut output,
        );
        end = found.end();
        if output.len() > MAX_TEXT_BYTES {
            return Err(out_of_room());
        }
    }
    output.extend_from_slice(&text[end..]);
    Ok(output)
}
