//! What a scalar with no quotes means.

use crate::render::go::value::Value;

pub(super) fn resolve(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Nil,
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => {
            true.into()
        }
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
            false.into()
        }
        ".nan" | ".NaN" | ".NAN" => Value::Float(f64::NAN),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Value::Float(f64::INFINITY),
        "-.inf" | "-.Inf" | "-.INF" => Value::Float(f64::NEG_INFINITY),
        _ => number(text).unwrap_or_else(|| text.into()),
    }
}

fn number(text: &str) -> Option<Value> {
    if !text.starts_with(|it: char| it.is_ascii_digit() || "+-.".contains(it)) {
        return None;
    }
    let plain = text.replace('_', "").to_ascii_lowercase();
    let (sign, digits) = plain.split_at(usize::from(plain.starts_with(['+', '-'])));
    let (radix, rest) = match digits.split_at_checked(2) {
        Some(("0x", rest)) => (16, rest),
        Some(("0o", rest)) => (8, rest),
        Some(("0b", rest)) => (2, rest),
        _ if digits.starts_with('0') => (8, digits),
        _ => (10, digits),
    };
    if let Ok(integer) = i128::from_str_radix(&format!("{sign}{rest}"), radix) {
        let exact = integer
            .try_into()
            .map(Value::Int)
            .or_else(|_| integer.try_into().map(Value::Uint));
        return Some(exact.unwrap_or(Value::Float(integer as f64)));
    }
    let is_decimal = plain
        .chars()
        .all(|it| it.is_ascii_digit() || "+-.e".contains(it));
    plain
        .parse()
        .ok()
        .filter(|it: &f64| is_decimal && it.is_finite())
        .map(Value::Float)
}

/// Whether a reader could take this text for something else, if it had no quotes.
pub(super) fn is_ambiguous(text: &str) -> bool {
    !matches!(resolve(text), Value::Text(_)) || is_date(text) || is_sexagesimal(text)
}

fn has_digits(text: &str, lengths: std::ops::RangeInclusive<usize>) -> bool {
    lengths.contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Such as `2026-01-02` and `2026-01-02T03:04:05Z`.
fn is_date(text: &str) -> bool {
    let (date, time) = text.split_once(['T', 't', ' ']).unwrap_or((text, "0:0:0"));
    let is_time = time.matches(':').count() >= 2
        && time
            .chars()
            .all(|it| it.is_ascii_digit() || ":.Z+-".contains(it));
    let parts = Vec::from_iter(date.split('-'));
    is_time
        && matches!(parts[..], [year, month, day] if has_digits(year, 4..=4) && has_digits(month, 1..=2) && has_digits(day, 1..=2))
}

/// Such as `12:30`.
fn is_sexagesimal(text: &str) -> bool {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let is_sixtieth =
        |part: &str| has_digits(part, 1..=2) && part.parse().is_ok_and(|it: u8| it < 60);
    whole.split_once(':').is_some_and(|(first, rest)| {
        has_digits(first, 1..=usize::MAX)
            && rest.split(':').all(is_sixtieth)
            && has_digits(fraction, 0..=usize::MAX)
    })
}
