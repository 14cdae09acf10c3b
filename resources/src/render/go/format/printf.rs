//! Reads the format of `printf`. As in Go, a mistake in it shows in the output, and is no error.

use super::{Directive, PLAIN};
use crate::render::go::budget::Output;
use crate::render::go::value::Value;

/// Go takes no greater width or precision.
const MAX_WIDTH: usize = 1_000_000;

struct Reader<'a> {
    rest: &'a str,
    values: &'a [Value],
    /// The place of the next value.
    next: usize,
    /// Whether the format has named a place, as in `%[2]d`.
    is_reordered: bool,
}

pub(in crate::render::go) fn printf(format: &str, values: &[Value]) -> Result<Vec<u8>, String> {
    let mut output = Output::default();
    let mut reader = Reader {
        rest: format,
        values,
        next: 0,
        is_reordered: false,
    };
    while let Some((plain, rest)) = reader.rest.split_once('%') {
        output.push(plain)?;
        reader.rest = rest;
        let Some(directive) = reader.directive() else {
            output.push("%!(NOVERB)")?;
            break;
        };
        if directive.verb == '%' {
            output.push("%")?;
        } else if let Some(value) = values.get(reader.next) {
            directive.write(value, 0, &mut output)?;
            reader.next += 1;
        } else {
            let why = if reader.is_reordered {
                "BADINDEX"
            } else {
                "MISSING"
            };
            output.push(format!("%!{}({why})", directive.verb))?;
        }
    }
    output.push(reader.rest)?;

    let extra = values
        .get(reader.next..)
        .filter(|_| !reader.is_reordered)
        .unwrap_or_default();
    for (place, value) in extra.iter().enumerate() {
        output.push(if place == 0 { "%!(EXTRA " } else { ", " })?;
        if !matches!(value, Value::Nil) {
            output.push(format!("{}=", value.type_name()))?;
        }
        PLAIN.write(value, 0, &mut output)?;
    }
    output.push(if extra.is_empty() { "" } else { ")" })?;
    Ok(output.into_bytes())
}

impl Reader<'_> {
    fn take(&mut self, wanted: char) -> bool {
        let rest = self.rest.strip_prefix(wanted);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    fn directive(&mut self) -> Option<Directive> {
        let (flags, rest) = self.rest.split_at(
            self.rest
                .find(|it| !"+-# 0".contains(it))
                .unwrap_or(self.rest.len()),
        );
        self.rest = rest;
        let width = self.number().unwrap_or(0);
        let precision = self.take('.').then(|| self.number().unwrap_or(0));
        self.place();
        let verb = self.rest.chars().next()?;
        self.rest = &self.rest[verb.len_utf8()..];
        let bounded = |number: i64| {
            usize::try_from(number.unsigned_abs()).map_or(MAX_WIDTH, |it| it.min(MAX_WIDTH))
        };
        Some(Directive {
            verb,
            plus: flags.contains('+'),
            minus: flags.contains('-') || width < 0,
            sharp: flags.contains('#'),
            space: flags.contains(' '),
            zero: flags.contains('0'),
            width: bounded(width),
            precision: precision.filter(|it| *it >= 0).map(bounded),
        })
    }

    fn digits(&mut self) -> Option<i64> {
        let (digits, rest) = self.rest.split_at(
            self.rest
                .find(|it: char| !it.is_ascii_digit())
                .unwrap_or(self.rest.len()),
        );
        self.rest = rest;
        digits.parse().ok()
    }

    /// A width or a precision. With `*`, the next value is that.
    fn number(&mut self) -> Option<i64> {
        self.place();
        if !self.take('*') {
            return self.digits();
        }
        let value = self.values.get(self.next)?;
        self.next += 1;
        value.integer().ok()
    }

    fn place(&mut self) {
        if self.take('[') {
            let place = self
                .digits()
                .and_then(|it| usize::try_from(it).ok()?.checked_sub(1));
            self.next = place.unwrap_or(usize::MAX);
            self.is_reordered = true;
            self.take(']');
        }
    }
}
