//! Calendar times, as they are stored and shown.

use std::fmt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize, Serializer};
use stepclock::Cx;

/// The last second that RFC 3339 can write.
const LATEST: Duration = Duration::from_secs(253_402_300_799);

/// Microseconds since 1970.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub(crate) struct Timestamp(u64);

impl Timestamp {
    pub(crate) fn now(cx: &Cx) -> Self {
        let since = cx.wall_time().duration_since(UNIX_EPOCH);
        Self(since.unwrap_or_default().min(LATEST).as_micros() as u64)
    }

    pub(crate) fn micros(self) -> u64 {
        self.0
    }

    pub(crate) fn time(self) -> SystemTime {
        UNIX_EPOCH + Duration::from_micros(self.0).min(LATEST)
    }

    /// As [`as_text`](Self::as_text), or null.
    pub(crate) fn as_optional_text<S: Serializer>(
        time: &Option<Self>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        match time {
            Some(time) => time.as_text(serializer),
            None => serializer.serialize_none(),
        }
    }

    /// For `serialize_with`, where people read the result.
    pub(crate) fn as_text<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&humantime::format_rfc3339_millis(self.time()))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_rfc3339_seconds(self.time()).fmt(f)
    }
}
