//! The verbs for numbers.

use super::{Directive, quoted};

/// More digits than this are all zeros.
const MAX_FLOAT_PRECISION: usize = 1100;

/// With the fewest digits that tell it from any other, as `%v` does.
pub(in crate::render::go) fn shortest(number: f64) -> String {
    general(number, None)
}

/// As `%e` does. With no precision, it has the fewest digits.
pub(in crate::render::go) fn exponent_form(number: f64, precision: Option<usize>) -> String {
    let (digits, exponent) = split(number, precision);
    format!(
        "{digits}e{}{:02}",
        if exponent < 0 { '-' } else { '+' },
        exponent.abs()
    )
}

fn split(number: f64, precision: Option<usize>) -> (String, i32) {
    let text = match precision {
        Some(precision) => format!("{number:.precision$e}"),
        None => format!("{number:e}"),
    };
    let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    (digits.to_owned(), exponent.parse().unwrap_or(0))
}

/// As `%g` does, whose precision counts all the digits.
fn general(number: f64, precision: Option<usize>) -> String {
    let precision = precision.map(|it| it.max(1));
    let (digits, exponent) = split(number, precision.map(|it| it - 1));
    let rounded: f64 = format!("{digits}e{exponent}").parse().unwrap_or(number);
    let limit = precision.map_or(6, |it| i32::try_from(it).unwrap_or(i32::MAX));
    if exponent < -4 || exponent >= limit {
        exponent_form(rounded, None)
    } else {
        rounded.to_string()
    }
}

impl Directive {
    /// None if the verb is not for integers.
    pub(super) fn integer(self, number: i128) -> Option<String> {
        let size = number.unsigned_abs();
        let character = || {
            u32::try_from(number)
                .ok()
                .and_then(char::from_u32)
                .unwrap_or(char::REPLACEMENT_CHARACTER)
        };
        let (prefix, digits) = match self.verb {
            'v' | 'd' => ("", size.to_string()),
            'b' => ("0b", format!("{size:b}")),
            'o' => ("0", format!("{size:o}")),
            'x' => ("0x", format!("{size:x}")),
            'X' => ("0X", format!("{size:X}")),
            'c' => return Some(character().to_string()),
            'q' => return Some(quoted(character().to_string().as_bytes(), '\'', self.plus)),
            'U' => return Some(format!("U+{size:04X}")),
            _ => return None,
        };
        let sign = self.sign(number < 0);
        let filled = if self.zero && !self.minus {
            self.width.saturating_sub(sign.len())
        } else {
            0
        };
        let zeros = "0".repeat(
            self.precision
                .unwrap_or(filled)
                .saturating_sub(digits.len()),
        );
        Some(format!(
            "{sign}{}{zeros}{digits}",
            if self.sharp { prefix } else { "" }
        ))
    }

    /// None if the verb is not for floats.
    pub(super) fn float(self, number: f64) -> Option<String> {
        let size = number.abs();
        let precision = self.precision.map(|it| it.min(MAX_FLOAT_PRECISION));
        let digits = match self.verb.to_ascii_lowercase() {
            'v' | 'e' | 'f' | 'g' if number.is_nan() => return Some("NaN".into()),
            'v' | 'e' | 'f' | 'g' if number.is_infinite() => {
                return Some(if number < 0.0 { "-Inf" } else { "+Inf" }.into());
            }
            'v' | 'g' => general(size, precision),
            'e' => exponent_form(size, precision.or(Some(6))),
            'f' => format!("{size:.0$}", precision.unwrap_or(6)),
            _ => return None,
        };
        let digits = if self.verb.is_ascii_uppercase() {
            digits.to_uppercase()
        } else {
            digits
        };
        let sign = self.sign(number.is_sign_negative());
        let filled = if self.zero && !self.minus {
            self.width
        } else {
            0
        };
        let zeros = "0".repeat(filled.saturating_sub(sign.len() + digits.len()));
        Some(format!("{sign}{zeros}{digits}"))
    }

    fn sign(self, is_negative: bool) -> &'static str {
        if is_negative {
            "-"
        } else if self.plus && self.verb != 'v' {
            "+"
        } else if self.space {
            " "
        } else {
            ""
        }
    }
}
