//! Showing a program's output as it was meant, and no more than that.

use super::is_invisible;

const RESET: &str = "\u{1b}[0m";

/// What [`readable`] does with colour codes.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Colours {
    /// They are passed on, and reset at the end.
    Keep,
    /// They are left out.
    Drop,
}

/// As [`printable`](super::printable), for a line of a log or other prose. Tabs stay, and so do the
/// spaces and joiners that languages are written with.
///
/// ```
/// use stepclock_resources::text::{Colours, readable};
///
/// assert_eq!(readable("\u{1b}[32mPrix\u{a0}:\u{1b}[0m", Colours::Drop), "Prix\u{a0}:");
/// assert_eq!(readable("\u{1b}[2J", Colours::Keep), r"\u{1b}[2J");
/// ```
pub fn readable(line: &str, colours: Colours) -> String {
    let mut shown = String::with_capacity(line.len());
    let mut needs_reset = false;
    let mut rest = line;
    while let Some((at, character)) = rest.char_indices().find(|&(_, it)| must_escape(it)) {
        shown.push_str(&rest[..at]);
        rest = &rest[at..];
        let code = colour_code(rest);
        match code {
            Some(code) if colours == Colours::Keep && code.ends_with('m') => {
                shown.push_str(code);
                needs_reset = code != RESET;
            }
            Some(_) => {}
            None => shown.extend(character.escape_default()),
        }
        rest = &rest[code.map_or(character.len_utf8(), str::len)..];
    }
    shown.push_str(rest);
    if needs_reset {
        shown.push_str(RESET);
    }
    shown
}

/// The colour code that `text` begins with, or the "erase the rest of the line" that grep and gcc
/// put after each.
fn colour_code(text: &str) -> Option<&str> {
    let after = text.strip_prefix("\u{1b}[")?;
    let end = match after.strip_prefix('K') {
        Some(end) => end,
        None => after
            .trim_start_matches(|it: char| it.is_ascii_digit() || it == ';' || it == ':')
            .strip_prefix('m')?,
    };
    Some(&text[..text.len() - end.len()])
}

fn must_escape(character: char) -> bool {
    let is_part_of_prose = matches!(
        character,
        '\t' | '\u{a0}'
            | '\u{ad}'
            | '\u{34f}'
            | '\u{61c}'
            | '\u{1680}'
            | '\u{180e}'
            | '\u{2000}'..='\u{200f}'
            | '\u{202f}'
            | '\u{205f}'
            | '\u{2060}'
            | '\u{3000}'
            // The tags that spell the flag of a region.
            | '\u{e0030}'..='\u{e0039}'
            | '\u{e0061}'..='\u{e007a}'
            | '\u{e007f}'
    );
    is_invisible(character) && !is_part_of_prose
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_in_any_language_stays_as_it_is() {
        let text = "Prix\u{a0}: 山田\u{3000}太郎 می\u{200c}خواهم 👩\u{200d}🔧\t1\u{202f}000";
        assert_eq!(readable(text, Colours::Drop), text);
    }

    #[test]
    fn a_colour_does_not_outlast_its_line() {
        let kept = readable("\u{1b}[1;31m\u{1b}[Kred", Colours::Keep);
        assert_eq!(kept, "\u{1b}[1;31mred\u{1b}[0m");
    }

    #[test]
    fn no_other_control_gets_through() {
        for text in [
            "\u{1b}]0;title\u{7}",
            "\u{1b}[?25l",
            "\u{1b}[2K",
            "\u{9b}2J",
            "\r",
            "\u{202e}",
            "\u{1b}[",
        ] {
            let shown = readable(text, Colours::Keep);
            assert!(shown.chars().all(|it| it.is_ascii_graphic()), "{shown:?}");
        }
    }
}
