//! Reading outside text, and making it safe to show.

#[cfg(any(feature = "listener", feature = "render"))]
mod encoding;
mod readable;
#[cfg(feature = "command")]
mod search;

use std::borrow::Cow;
use std::io;
use std::path::Path;

#[cfg(any(feature = "listener", feature = "render"))]
pub(crate) use self::encoding::decode;
pub use self::readable::{Colours, readable};
#[cfg(feature = "command")]
pub(crate) use self::search::Search;

/// What stands in for a secret.
pub(crate) const MASK: &str = "***";

/// A longer name is compared with no others, since that takes the square of its length.
const MAX_NAME_BYTES: usize = 100;

/// Escapes the characters that a terminal would obey or a reader could not see.
///
/// ```
/// use stepclock_resources::text::printable;
///
/// assert_eq!(printable("db:5432\r"), r"db:5432\r");
/// assert_eq!(printable("\u{1b}[2Jcafé"), r"\u{1b}[2Jcafé");
/// ```
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.chars().any(is_invisible) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_invisible(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    Cow::Owned(shown)
}

/// The known name of which `name` is most likely a misspelling.
///
/// ```
/// use stepclock_resources::text::nearest;
///
/// assert_eq!(nearest("timout", ["count", "timeout"]), Some("timeout"));
/// assert_eq!(nearest("size", ["count", "timeout"]), None);
/// ```
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if name.len() > MAX_NAME_BYTES {
        return None;
    }
    let allowed = (name.len() / 3).clamp(1, 3);
    let folded = name.to_lowercase();
    let candidates = known.into_iter();
    candidates
        .filter(|candidate| candidate.len().abs_diff(name.len()) <= allowed)
        .map(|candidate| {
            (
                strsim::osa_distance(&folded, &candidate.to_lowercase()),
                candidate,
            )
        })
        .filter(|&(distance, _)| distance <= allowed && distance < name.len())
        .min_by_key(|&(distance, candidate)| (distance, strsim::osa_distance(name, candidate)))
        .map(|(_, candidate)| candidate)
}

/// Cuts text after so many characters. The engine knows the dots for a cut, and masks the part of a
/// secret before them.
pub(crate) fn shortened(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

#[cfg(feature = "render")]
pub(crate) fn hex(digest: &[u8]) -> String {
    digest.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Adds to an error what was being done to which file.
pub(crate) fn cannot(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> io::Error {
    move |cause| {
        Cannot::wrap(
            format!("{verb} {}", printable(&path.to_string_lossy())),
            cause,
        )
    }
}

#[derive(Debug, thiserror::Error)]
#[error("cannot {action}: {cause}")]
pub(crate) struct Cannot {
    action: String,
    pub(crate) cause: io::Error,
}

impl Cannot {
    pub(crate) fn wrap(action: String, cause: io::Error) -> io::Error {
        io::Error::new(cause.kind(), Self { action, cause })
    }
}

/// Controls, spaces other than the plain one, and marks that have no width or reorder the text.
pub(crate) fn is_invisible(character: char) -> bool {
    character.is_control()
        || (character.is_whitespace() && character != ' ')
        || matches!(
            character,
            '\u{ad}'
                | '\u{34f}'
                | '\u{61c}'
                | '\u{180e}'
                | '\u{200b}'..='\u{200f}'
                | '\u{202a}'..='\u{202e}'
                | '\u{2060}'..='\u{206f}'
                | '\u{feff}'
                | '\u{fff9}'..='\u{fffb}'
                | '\u{e0000}'..='\u{e007f}'
        )
}

/// Hides the secrets in free text: passwords in URLs, tokens in signal URLs, and what follows the
/// likes of `password=`, `--token` and `Authorization: Bearer`. It cannot know every secret.
///
/// ```
/// use stepclock_resources::text::masked;
///
/// assert_eq!(masked("psql postgres://app:hunter2@db/app"), "psql postgres://app:***@db/app");
/// assert_eq!(masked("PGPASSWORD=hunter2 psql"), "PGPASSWORD=*** psql");
/// ```
pub fn masked(text: &str) -> Cow<'_, str> {
    let shown = mask_named_values(&mask_urls(text));
    if shown == text {
        Cow::Borrowed(text)
    } else {
        Cow::Owned(shown)
    }
}

fn mask_urls(text: &str) -> String {
    let mut pieces = text.split("://");
    let mut shown = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        shown.push_str("://");
        let (url, rest) = piece.split_at(piece.find(char::is_whitespace).unwrap_or(piece.len()));
        match credentials_end(url) {
            Some(end) => {
                shown.push_str(&mask_credentials(&url[..end]));
                shown.push_str(&url[end..]);
            }
            None => shown.push_str(url),
        }
        shown.push_str(rest);
    }
    shown
}

/// Finds the `@` that ends the credentials in a URL that has lost its scheme.
fn credentials_end(url: &str) -> Option<usize> {
    let authority = url.split(['/', '?', '#']).next().unwrap_or_default();
    if let Some(end) = authority.rfind('@') {
        return Some(end);
    }
    // A password with an unescaped `/`, `?` or `#` shows as a port that is no number.
    let (_, port) = authority.rsplit(']').next()?.split_once(':')?;
    port.parse::<u16>().is_err().then(|| url.rfind('@'))?
}

/// Masks `user:password`. A name with no password is often a token, and is hidden whole.
pub(crate) fn mask_credentials(credentials: &str) -> String {
    match credentials.split_once(':') {
        Some((user, password)) if !password.is_empty() => format!("{user}:{MASK}"),
        _ => MASK.to_owned(),
    }
}

fn mask_named_values(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    let mut start = 0;
    while let Some(offset) = text[start..].find(['=', ' ', '/']) {
        let (before, after) = text.split_at(start + offset + 1);
        shown.push_str(&before[start..]);
        start = before.len();
        if announces_a_secret(before) && !(before.ends_with(' ') && after.starts_with("--")) {
            let length = value_length(after);
            shown.push_str(if length == 0 { "" } else { MASK });
            start += length;
        }
    }
    shown + &text[start..]
}

fn announces_a_secret(before: &str) -> bool {
    const ENDINGS: [&str; 17] = [
        "password=",
        "passwd=",
        "_pwd=",
        "secret=",
        "token=",
        "apikey=",
        "_key=",
        "-key=",
        "signature=",
        "--password ",
        "--token ",
        "--api-key ",
        "authorization: basic ",
        "authorization: bearer ",
        "-api-key: ",
        "-token: ",
        "/v1/signal/",
    ];
    ENDINGS.iter().any(|ending| {
        let start = before.len().saturating_sub(ending.len());
        before.as_bytes()[start..].eq_ignore_ascii_case(ending.as_bytes())
    })
}

fn value_length(value: &str) -> usize {
    let end = match value.chars().next() {
        Some(quote @ ('"' | '\'')) => value[1..].find(quote).map(|inner| inner + 2),
        _ => value.find(|c: char| c.is_whitespace() || matches!(c, '&' | '"' | '\'')),
    };
    end.unwrap_or(value.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passwords_are_masked_however_they_are_written() {
        for (text, shown) in [
            ("http://u:p@ss@h/x", "http://u:***@h/x"),
            ("http://u:p/s#s@h/x", "http://u:***@h/x"),
            ("redis://:pw@h", "redis://:***@h"),
            ("https://token@h", "https://***@h"),
            ("a://u:1@h and b://v:2@i", "a://u:***@h and b://v:***@i"),
            ("http://h/?api_key=k&page=2", "http://h/?api_key=***&page=2"),
            ("mysql --password='a b' -h db", "mysql --password=*** -h db"),
            ("login --token t -v", "login --token *** -v"),
            (
                "-H 'Authorization: Bearer t'",
                "-H 'Authorization: Bearer ***'",
            ),
            ("-H 'X-Auth-Token: t' x", "-H 'X-Auth-Token: ***' x"),
            (
                "PUT http://h/v1/signal/t ok",
                "PUT http://h/v1/signal/*** ok",
            ),
        ] {
            assert_eq!(masked(text), shown);
        }
    }

    #[test]
    fn text_without_secrets_is_kept() {
        for text in [
            "http://h:4873/@scope/x",
            "http://[::1]/@x",
            "ssh me@h",
            "é=ü",
            "token=",
            "unknown token from 10.0.0.7",
            "--token-file f",
            "psql --password --host db",
        ] {
            assert_eq!(masked(text), text);
        }
    }
}
