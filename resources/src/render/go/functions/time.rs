//! `timestamp`, whose layout shows how Go's reference time would look. It is always in UTC.

use std::time::UNIX_EPOCH;

use super::{Returned, wrong_count};
use crate::render::go::budget::Output;
use crate::render::go::context::Context;
use crate::render::go::value::Value;

const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];

/// From that of 1970-01-01.
const DAYS: [&str; 7] = [
    "Thursday",
    "Friday",
    "Saturday",
    "Sunday",
    "Monday",
    "Tuesday",
    "Wednesday",
];

pub(super) fn timestamp(context: &mut Context<'_>, arguments: &[Value]) -> Returned {
    let layout = match arguments {
        [] => "2006-01-02T15:04:05Z07:00".into(),
        [layout] => layout.text()?,
        _ => return Err(wrong_count(arguments)),
    };
    context.budget.spend(layout.len())?;
    let since = context
        .reads
        .now()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default();
    if layout == "unix" {
        return Ok(since.as_secs().to_string().into());
    }
    let parts = parts(since.as_secs());
    let mut output = Output::default();
    let mut rest = &*layout;
    while let Some(first) = rest.chars().next() {
        let part = parts.iter().find(|(written, _)| stands_at(written, rest));
        let (length, text) = match (part, fraction(rest, since.subsec_nanos())) {
            (Some((written, text)), _) => (written.len(), text.clone()),
            (None, Some(fraction)) => fraction,
            (None, None) => (first.len_utf8(), first.into()),
        };
        output.push(text)?;
        rest = &rest[length..];
    }
    Ok(output.into_bytes().into())
}

/// `Jan` in `Janet` is no month.
fn stands_at(written: &str, rest: &str) -> bool {
    let is_word = |after: &str| {
        matches!(written, "Jan" | "Mon") && after.starts_with(|it: char| it.is_ascii_lowercase())
    };
    rest.strip_prefix(written)
        .is_some_and(|after| !is_word(after))
}

/// Each part of a layout, the longer ones first, with its text at this time.
fn parts(seconds: u64) -> Vec<(&'static str, String)> {
    let days = seconds / 86_400;
    let (year, month, day, day_of_year) = date(days);
    let [hour, minute, second] = [seconds / 3600 % 24, seconds / 60 % 60, seconds % 60];
    let short_hour = (hour + 11) % 12 + 1;
    let weekday = DAYS[(days % 7) as usize];
    let half = if hour < 12 { "AM" } else { "PM" };
    let mut parts = vec![
        ("January", MONTHS[month].to_owned()),
        ("Jan", MONTHS[month][..3].to_owned()),
        ("Monday", weekday.to_owned()),
        ("Mon", weekday[..3].to_owned()),
        ("MST", "UTC".to_owned()),
        ("_2006", format!("_{year}")),
        ("2006", year.to_string()),
        ("__2", format!("{day_of_year:3}")),
        ("002", format!("{day_of_year:03}")),
        ("_2", format!("{day:2}")),
        ("01", format!("{:02}", month + 1)),
        ("02", format!("{day:02}")),
        ("03", format!("{short_hour:02}")),
        ("04", format!("{minute:02}")),
        ("05", format!("{second:02}")),
        ("06", format!("{:02}", year % 100)),
        ("15", format!("{hour:02}")),
        ("1", (month + 1).to_string()),
        ("2", day.to_string()),
        ("3", short_hour.to_string()),
        ("4", minute.to_string()),
        ("5", second.to_string()),
        ("PM", half.to_owned()),
        ("pm", half.to_lowercase()),
    ];
    for zone in ["-070000", "-07:00:00", "-0700", "-07:00", "-07"] {
        parts.push((zone, zone.replace("-07", "+00")));
    }
    for zone in ["Z070000", "Z07:00:00", "Z0700", "Z07:00", "Z07"] {
        parts.push((zone, "Z".to_owned()));
    }
    parts
}

/// The year, the month from 0, the day of the month and that of the year.
fn date(mut days: u64) -> (u64, usize, u64, u64) {
    let leap_day = |year: u64| {
        u64::from(year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400)))
    };
    let mut year = 1970;
    while days >= 365 + leap_day(year) {
        days -= 365 + leap_day(year);
        year += 1;
    }
    let day_of_year = days + 1;
    let mut month = 0;
    for length in [31, 28 + leap_day(year), 31, 30, 31, 30, 31, 31, 30, 31, 30] {
        if days < length {
            break;
        }
        days -= length;
        month += 1;
    }
    (year, month, days + 1, day_of_year)
}

/// The length and the text of a part such as `.000`, or `.999`, which drops the zeros at its end.
fn fraction(rest: &str, nanoseconds: u32) -> Option<(usize, String)> {
    let digits = rest.strip_prefix(['.', ','])?;
    let digit = digits.chars().next().filter(|it| matches!(it, '0' | '9'))?;
    let after = digits.trim_start_matches(digit);
    if after.starts_with(|it: char| it.is_ascii_digit()) {
        return None;
    }
    let count = digits.len() - after.len();
    let mut text = format!(
        "{}{}",
        &rest[..1],
        &format!("{nanoseconds:09}")[..count.min(9)]
    );
    if digit == '9' {
        text = text
            .trim_end_matches('0')
            .trim_end_matches(['.', ','])
            .to_owned();
    }
    Some((count + 1, text))
}
