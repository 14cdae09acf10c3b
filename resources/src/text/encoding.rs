//! Text as editors and PowerShell save it.

use std::borrow::Cow;

#[derive(Debug, thiserror::Error)]
#[error("character {place} is not {encoding}; use UTF-8, or UTF-16 with a byte order mark")]
pub(crate) struct EncodingError {
    /// Counted from 1.
    place: usize,
    encoding: &'static str,
}

/// Decodes UTF-8, or UTF-16 with a byte order mark, and drops the mark.
pub(crate) fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, EncodingError> {
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if !is_malformed {
        return Ok(text);
    }
    let valid = text
        .chars()
        .take_while(|&it| it != char::REPLACEMENT_CHARACTER);
    Err(EncodingError {
        place: valid.count() + 1,
        encoding: encoding.name(),
    })
}
