//! Writes JSON as Go's `encoding/json` does.

use super::Returned;
use crate::render::go::budget::{Output, deeper};
use crate::render::go::format::{self, exponent_form};
use crate::render::go::value::Value;

#[derive(Clone, Copy)]
pub(super) struct Style {
    pub(super) is_pretty: bool,
    pub(super) escapes_html: bool,
}

pub(super) fn encode(value: &Value, style: Style) -> Returned {
    let mut output = Output::default();
    style.write(value, 0, &mut output)?;
    Ok(output.into_bytes().into())
}

impl Style {
    fn write(self, value: &Value, depth: usize, output: &mut Output) -> Result<(), String> {
        match value {
            Value::Nil | Value::NilPointer => output.push("null"),
            Value::List(list) if list.is_nil => output.push("null"),
            Value::Map(map) if map.is_nil => output.push("null"),
            Value::Float(number) if !number.is_finite() => Err(format!("JSON has no {number}")),
            Value::Float(number) if *number == 0.0 || (1e-6..1e21).contains(&number.abs()) => {
                output.push(number.to_string())
            }
            Value::Float(number) => output.push(exponent_form(*number, None).replace("e-0", "e-")),
            Value::Text(bytes) => self.text(bytes, output),
            Value::List(list) => self.parts(
                *b"[]",
                list.items.iter().map(|it| (None, it.clone())).collect(),
                depth,
                output,
            ),
            Value::Map(map) => {
                let mut entries = Vec::new();
                for (key, item) in map.snapshot() {
                    entries.push((Some(format::print(&[key.into()], false)?), item));
                }
                entries.sort_by(|left, right| left.0.cmp(&right.0));
                self.parts(*b"{}", entries, depth, output)
            }
            Value::Struct(inner) => {
                let fields = inner
                    .fields
                    .iter()
                    .filter(|(field, item)| !field.omits_empty || item.is_true());
                self.parts(
                    *b"{}",
                    fields
                        .map(|(field, item)| (Some(field.name.into()), item.clone()))
                        .collect(),
                    depth,
                    output,
                )
            }
            _ => format::show(value, output),
        }
    }

    fn parts(
        self,
        [open, close]: [u8; 2],
        parts: Vec<(Option<Vec<u8>>, Value)>,
        depth: usize,
        output: &mut Output,
    ) -> Result<(), String> {
        let inner = deeper(depth)?;
        output.push([open])?;
        for (place, (key, item)) in parts.iter().enumerate() {
            output.push(if place == 0 { "" } else { "," })?;
            self.new_line(inner, output)?;
            if let Some(key) = key {
                self.text(key, output)?;
                output.push(if self.is_pretty { ": " } else { ":" })?;
            }
            self.write(item, inner, output)?;
        }
        if !parts.is_empty() {
            self.new_line(depth, output)?;
        }
        output.push([close])
    }

    fn new_line(self, depth: usize, output: &mut Output) -> Result<(), String> {
        if self.is_pretty {
            output.push("\n")?;
            output.repeat(b' ', 2 * depth)?;
        }
        Ok(())
    }

    fn text(self, bytes: &[u8], output: &mut Output) -> Result<(), String> {
        output.push("\"")?;
        for chunk in bytes.utf8_chunks() {
            for character in chunk.valid().chars() {
                let is_markup = self.escapes_html && "<>&".contains(character);
                match "\"\\\x08\x0c\n\r\t".find(character) {
                    Some(place) => output.push([b'\\', b"\"\\bfnrt"[place]])?,
                    None if is_markup || matches!(character, ..' ' | '\u{2028}' | '\u{2029}') => {
                        output.push(format!("\\u{:04x}", u32::from(character)))?;
                    }
                    None => output.push(character.encode_utf8(&mut [0; 4]))?,
                }
            }
            output.push("\\ufffd".repeat(chunk.invalid().len()))?;
        }
        output.push("\"")
    }
}
