//! A request header whose value is never shown.

use std::fmt;
use std::str::FromStr;

use hyper::header::{CONTENT_LENGTH, HeaderName, HeaderValue, TRANSFER_ENCODING};

use super::ConfigError;
use crate::text::MASK;

/// A request header. Its value is taken for a secret, and is masked wherever the header is shown.
///
/// ```
/// use stepclock_resources::http::Header;
///
/// let header: Header = "Authorization: Bearer abc".parse()?;
/// assert_eq!(header.to_string(), "authorization: ***");
/// # Ok::<(), stepclock_resources::http::ConfigError>(())
/// ```
#[derive(Clone)]
pub struct Header {
    pub(super) name: HeaderName,
    pub(super) value: HeaderValue,
}

impl Header {
    /// Makes a header.
    ///
    /// # Errors
    ///
    /// If the name is not valid or describes a body, or the value has a control character.
    pub fn new(name: &str, value: &str) -> Result<Self, ConfigError> {
        // What is not a name may be a misplaced secret, so it is not repeated.
        let name = HeaderName::from_str(name).map_err(|_| malformed())?;
        if name == CONTENT_LENGTH || name == TRANSFER_ENCODING {
            return Err(ConfigError(format!("the header \"{name}\" cannot be set")));
        }
        let mut value = HeaderValue::from_str(value.trim_matches([' ', '\t'])).map_err(|_| {
            ConfigError(format!(
                "the header \"{name}\" has a line break or another control character in its value"
            ))
        })?;
        value.set_sensitive(true);
        Ok(Self { name, value })
    }
}

fn malformed() -> ConfigError {
    ConfigError("a header must read \"Name: value\", with no space in the name".into())
}

/// Parses `Name: value`.
impl FromStr for Header {
    type Err = ConfigError;

    fn from_str(text: &str) -> Result<Self, ConfigError> {
        let (name, value) = text.split_once(':').ok_or_else(malformed)?;
        Self::new(name, value)
    }
}

impl fmt::Display for Header {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {MASK}", self.name)
    }
}

impl fmt::Debug for Header {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
