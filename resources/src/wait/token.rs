//! The secret in a handle's URL.

use std::hash::{Hash, Hasher};
use std::str::FromStr;
use std::{fmt, io};

use subtle::ConstantTimeEq;

use super::excerpt::{MIN_TOKEN_CHARS, is_token_char};

const MAX_TOKEN_CHARS: usize = 256;

/// The secret that lets a sender signal one handle.
///
/// Tokens are compared in constant time. So that none reaches a log by accident, they have no
/// `Display`, and `Debug` hides them.
///
/// ```
/// use stepclock_resources::wait::Token;
///
/// let token = Token::random()?;
/// assert_eq!(token.reveal().parse::<Token>()?, token);
/// assert_eq!(format!("{token:?}"), "Token(***)");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Token(Box<str>);

/// Some text is not a [`Token`]. The message does not repeat the text.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[error(
    "a token is {MIN_TOKEN_CHARS} to {MAX_TOKEN_CHARS} letters, digits, `-` or `_`, but {problem}"
)]
pub struct InvalidToken {
    problem: String,
}

impl Token {
    /// A new token: 128 bits from the operating system, in hex.
    ///
    /// # Errors
    ///
    /// If the operating system has no randomness to give.
    pub fn random() -> io::Result<Self> {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes)
            .map_err(|error| io::Error::other(format!("cannot make a token: {error}")))?;
        Ok(Self(format!("{:032x}", u128::from_be_bytes(bytes)).into()))
    }

    /// The secret itself, to store or to look up.
    pub fn reveal(&self) -> &str {
        &self.0
    }
}

impl FromStr for Token {
    type Err = InvalidToken;

    fn from_str(text: &str) -> Result<Self, InvalidToken> {
        let problem = match text.chars().position(|c| !is_token_char(c)) {
            Some(index) => format!("character {} is none of those", index + 1),
            None if (MIN_TOKEN_CHARS..=MAX_TOKEN_CHARS).contains(&text.len()) => {
                return Ok(Self(text.into()));
            }
            None => format!("this has {}", text.len()),
        };
        Err(InvalidToken { problem })
    }
}

impl PartialEq for Token {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_bytes().ct_eq(other.0.as_bytes()).into()
    }
}

impl Eq for Token {}

impl Hash for Token {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Token(***)")
    }
}
