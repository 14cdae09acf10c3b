//! What an unquoted scalar looks like. It keeps its text, for a schema may want a string after all.

use serde_json::Number;
use stepclock_resources::resource::Value;

/// Reads as Heat does, by YAML 1.1, but leaves dates and `12:30` alone. In `json`, `1e3` is a
/// number; in YAML it is more likely a part of a hash.
pub(super) fn plain(text: &str, json: bool) -> Value {
    let value = match text {
        "" | "~" | "null" | "Null" | "NULL" => return Value::NULL,
        "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => true.into(),
        "false" | "False" | "FALSE" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => false.into(),
        _ => match yaml_number(text, json) {
            Some(number) => Value::from(number),
            None => return text.into(),
        },
    };
    value.spelled(text)
}

fn yaml_number(text: &str, json: bool) -> Option<Number> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    if !unsigned.starts_with(|first: char| first.is_ascii_digit() || first == '.') {
        return None;
    }
    let digits = unsigned.replace('_', "");
    let sign = if text.starts_with('-') { "-" } else { "" };
    if digits.contains('.') || (json && digits.contains(['e', 'E'])) {
        return decimal(&format!("{sign}{digits}"));
    }
    let (radix, digits) = match digits.as_bytes() {
        [b'0', b'x', ..] => (16, &digits[2..]),
        [b'0', b'b', ..] => (2, &digits[2..]),
        [b'0', _, ..] => (8, &digits[1..]),
        _ => (10, &digits[..]),
    };
    if !digits.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        return None;
    }
    Number::from_i128(i128::from_str_radix(&format!("{sign}{digits}"), radix).ok()?)
}

/// A finite number in base ten.
pub(super) fn decimal(text: &str) -> Option<Number> {
    let whole = text.parse().ok().and_then(Number::from_i128);
    whole.or_else(|| Number::from_f64(text.parse().ok()?))
}

/// A number, or a string that holds one.
pub(super) fn number(value: &Value) -> Option<f64> {
    let parsed = || decimal(value.as_str()?.trim())?.as_f64();
    value.as_f64().or_else(parsed)
}

/// A boolean, or a scalar that people write for one.
pub(super) fn boolean(value: &Value) -> Option<bool> {
    match value.text()?.trim().to_ascii_lowercase().as_str() {
        "true" | "t" | "yes" | "y" | "on" | "1" => Some(true),
        "false" | "f" | "no" | "n" | "off" | "0" => Some(false),
        _ => None,
    }
}
