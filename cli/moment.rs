//! Points in time, as people type them.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::duration;

/// A bare number from here on is a Unix time, as `date +%s` prints it, and no number of seconds ago.
const FIRST_UNIX_TIME: Duration = Duration::from_secs(1_000_000_000);

const FORMS: &str =
    "write a duration such as 5m, or a time with its zone such as 2027-01-31T12:00:00Z";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Moment {
    Ago(Duration),
    At(SystemTime),
}

impl Moment {
    pub(crate) fn time(self, now: SystemTime) -> SystemTime {
        match self {
            Self::Ago(span) => now.checked_sub(span).unwrap_or(UNIX_EPOCH),
            Self::At(time) => time,
        }
    }
}

pub(crate) fn parse(text: &str) -> Result<Moment, String> {
    let is_number = text.parse::<f64>().is_ok();
    let moment = match duration::parse(text) {
        Ok(span) if is_number && span >= FIRST_UNIX_TIME => {
            UNIX_EPOCH.checked_add(span).map(Moment::At)
        }
        Ok(span) => Some(Moment::Ago(span)),
        Err(_) => parse_rfc3339(text).map(Moment::At),
    };
    moment.ok_or_else(|| FORMS.to_owned())
}

/// A time with no zone is refused, since it could be local or UTC.
fn parse_rfc3339(text: &str) -> Option<SystemTime> {
    if text.ends_with('Z') {
        return humantime::parse_rfc3339_weak(text).ok();
    }
    let (local, zone) = text.split_at_checked(text.len().checked_sub("+00:00".len())?)?;
    let local = humantime::parse_rfc3339_weak(local).ok()?;
    let (hours, minutes) = zone.get(1..)?.split_once(':')?;
    let offset = Duration::from_mins(
        u64::from(hours.parse::<u8>().ok()?) * 60 + u64::from(minutes.parse::<u8>().ok()?),
    );
    match zone.get(..1)? {
        "+" => local.checked_sub(offset),
        "-" => local.checked_add(offset),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_moment_is_a_duration_a_unix_time_or_a_time_with_its_zone() {
        let noon = Moment::At(UNIX_EPOCH + Duration::from_secs(1_801_396_800));
        for text in [
            "1801396800",
            "2027-01-31T12:00:00Z",
            "2027-01-31 13:30:00+01:30",
            "2027-01-31T07:00:00.000-05:00",
        ] {
            assert_eq!(parse(text), Ok(noon), "{text}");
        }
        assert_eq!(parse("90"), Ok(Moment::Ago(Duration::from_secs(90))));
        for text in ["2027-01-31T12:00:00", "2027-01-31", "yesterday", "é", "-5m"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
