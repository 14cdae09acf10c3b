//! Durations, as stack files and command lines write them.

use std::str::FromStr;
use std::time::Duration;

use serde::de::{Deserialize, Deserializer, Error};

/// The type in [`Props`](super::Resource::Props) of a [`Kind::Duration`](super::Kind::Duration).
///
/// ```
/// use stepclock_resources::resource::Seconds;
///
/// assert_eq!("1m30s".parse::<Seconds>()?, "90".parse()?);
/// # Ok::<(), stepclock_resources::resource::InvalidDuration>(())
/// ```
#[derive(Clone, Copy, Debug, Default, Eq, Ord, PartialEq, PartialOrd)]
pub struct Seconds(pub Duration);

/// Some text is not a duration.
#[derive(Clone, Copy, Debug, Eq, PartialEq, thiserror::Error)]
#[error("write a duration such as 30, 500ms, 1m30s or 2h")]
#[non_exhaustive]
pub struct InvalidDuration;

impl Seconds {
    pub(super) fn from_f64(seconds: f64) -> Result<Self, InvalidDuration> {
        let duration = Duration::try_from_secs_f64(seconds);
        duration.map(Self).map_err(|_| InvalidDuration)
    }
}

/// Reads `500ms`, `1m30s`, a bare number of seconds, or CloudFormation's `PT1M30S`.
impl FromStr for Seconds {
    type Err = InvalidDuration;

    fn from_str(text: &str) -> Result<Self, InvalidDuration> {
        let text = text.trim();
        if text.chars().all(|c| c.is_ascii_digit() || c == '.') {
            return Self::from_f64(text.parse().map_err(|_| InvalidDuration)?);
        }
        let duration = match text.strip_prefix("PT") {
            Some(time) => humantime::parse_duration(&time.to_ascii_lowercase()),
            None => humantime::parse_duration(text),
        };
        duration.map(Self).map_err(|_| InvalidDuration)
    }
}

impl<'de> Deserialize<'de> for Seconds {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_f64(f64::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}
