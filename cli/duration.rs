//! Durations, as people type and read them.

use std::time::Duration;

use stepclock_resources::resource::Seconds;

/// `500ms`, `1m30s`, or a bare number of seconds.
pub(crate) fn parse(text: &str) -> Result<Duration, String> {
    let Seconds(duration) = text.parse().map_err(|error| format!("{error}"))?;
    Ok(duration)
}

/// A timeout, of which zero means none.
pub(crate) fn parse_timeout(text: &str) -> Result<Duration, String> {
    parse(text).map(|timeout| {
        if timeout.is_zero() {
            Duration::MAX
        } else {
            timeout
        }
    })
}

pub(crate) fn parse_interval(text: &str) -> Result<Duration, String> {
    let interval = Some(parse(text)?).filter(|interval| !interval.is_zero());
    interval.ok_or_else(|| "an interval must be more than zero".to_owned())
}

/// In full, in the form that `parse` reads.
pub(crate) fn exact(duration: Duration) -> String {
    humantime::format_duration(duration)
        .to_string()
        .replace(' ', "")
}

/// With no more digits than matter for a measured time.
pub(crate) fn rough(duration: Duration) -> String {
    match duration.as_secs() {
        0 => format!("{}ms", duration.as_millis()),
        1..60 => format!("{}.{}s", duration.as_secs(), duration.subsec_millis() / 100),
        seconds => exact(Duration::from_secs(seconds)),
    }
}

/// In its two largest units, down to seconds.
pub(crate) fn coarse(duration: Duration) -> String {
    let whole = humantime::format_duration(Duration::from_secs(duration.as_secs())).to_string();
    whole.split(' ').take(2).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_number_is_seconds_and_units_add_up() {
        for (text, millis) in [
            ("30", 30_000),
            ("0.25", 250),
            ("500ms", 500),
            ("1m30s\r", 90_000),
        ] {
            assert_eq!(parse(text), Ok(Duration::from_millis(millis)), "{text}");
        }
    }

    #[test]
    fn what_is_no_duration_is_refused() {
        for text in [
            "",
            ".",
            "-1",
            "1e3",
            "inf",
            "NaN",
            "1,5",
            "1m30",
            "5x",
            &"9".repeat(30),
        ] {
            assert!(parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn zero_is_no_timeout_and_no_interval() {
        assert_eq!(parse_timeout("0s"), Ok(Duration::MAX));
        assert!(parse_interval("0").is_err());
    }

    #[test]
    fn a_measured_time_loses_digits_as_it_grows() {
        let shown = [12, 1_290, 61_900].map(|millis| rough(Duration::from_millis(millis)));
        assert_eq!(shown, ["12ms", "1.2s", "1m1s"]);
    }
}
