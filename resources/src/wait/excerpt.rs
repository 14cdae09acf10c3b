//! Fitting a sender's text into a one-line message.

use std::fmt;

use crate::text::{printable, shortened};

/// The shortest text that can be a token: 128 bits in base64.
pub(super) const MIN_TOKEN_CHARS: usize = 22;

const QUOTED_CHARS: usize = 40;
const ITEM_CHARS: usize = 500;
const LISTED_ITEMS: usize = 20;

pub(super) fn is_token_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '-' | '_')
}

/// The start of some text that was not understood, in quotes.
///
/// A muddled sender may put its URL anywhere, so every word that could be a token is hidden.
pub(super) fn quoted(text: &str) -> String {
    let mut shown = String::new();
    for piece in text
        .split_inclusive(|c| !is_token_char(c))
        .take(QUOTED_CHARS + 1)
    {
        let word = piece.trim_end_matches(|c| !is_token_char(c));
        shown.push_str(if word.len() < MIN_TOKEN_CHARS {
            word
        } else {
            "***"
        });
        shown.push_str(&piece[word.len()..]);
    }
    format!("\"{}\"", excerpt(&shown, QUOTED_CHARS))
}

/// One reason or id, safe for a terminal.
pub(super) fn item(text: &str) -> String {
    excerpt(text, ITEM_CHARS)
}

fn excerpt(text: &str, chars: usize) -> String {
    printable(&shortened(text, chars)).into_owned()
}

/// Writes the first few items, and how many are left out.
pub(super) fn write_list(
    f: &mut fmt::Formatter<'_>,
    mut items: impl Iterator<Item = impl AsRef<str>>,
    separator: &str,
) -> fmt::Result {
    for (index, text) in items.by_ref().take(LISTED_ITEMS).enumerate() {
        let separator = if index == 0 { "" } else { separator };
        write!(f, "{separator}{}", item(text.as_ref()))?;
    }
    match items.count() {
        0 => Ok(()),
        left_out => write!(f, " (and {left_out} more)"),
    }
}
