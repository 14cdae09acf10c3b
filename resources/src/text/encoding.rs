//! Text as editors and PowerShell save it.

use std::borrow::Cow;

/// Why bytes are not text.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum EncodingError {
    /// The byte at this place, counted from 1, is not UTF-8.
    #[error("byte {0} is not UTF-8; use UTF-8, or UTF-16 with a byte order mark")]
    NotUtf8(usize),
    /// There is a UTF-16 byte order mark, and what follows is not UTF-16.
    #[error("it starts as UTF-16, but is cut short or broken")]
    NotUtf16,
    /// One of the first two bytes is zero.
    #[error("it looks like UTF-32, or UTF-16 with no byte order mark; use UTF-8")]
    Wide,
}

/// Decodes UTF-8, or UTF-16 with a byte order mark, and drops the mark.
///
/// # Errors
///
/// If the bytes are in any other encoding.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, EncodingError> {
    match bytes {
        [0xff, 0xfe, 0, 0, ..] | [0, _, ..] | [_, 0, ..] => Err(EncodingError::Wide),
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        _ => match str::from_utf8(bytes) {
            Ok(text) => Ok(text.trim_start_matches('\u{feff}').into()),
            Err(error) => Err(EncodingError::NotUtf8(error.valid_up_to() + 1)),
        },
    }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<Cow<'static, str>, EncodingError> {
    let (pairs, []) = bytes.as_chunks() else {
        return Err(EncodingError::NotUtf16);
    };
    char::decode_utf16(pairs.iter().copied().map(unit))
        .collect::<Result<String, _>>()
        .map(Cow::Owned)
        .map_err(|_| EncodingError::NotUtf16)
}
