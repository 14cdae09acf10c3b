//! Writes YAML in block style, and folds long lines at 80 columns.

use std::cmp::Ordering;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::scalar::is_ambiguous;
use crate::render::go::budget::{Output, deeper};
use crate::render::go::format::{self, shortest};
use crate::render::go::functions::Returned;
use crate::render::go::functions::text::trim_space;
use crate::render::go::value::Value;

const WIDTH: usize = 80;

#[derive(Default)]
struct Writer {
    output: Output,
    column: usize,
}

/// What a value comes after.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Top,
    Key,
    Dash,
}

pub(in crate::render::go) fn encode(value: &Value) -> Returned {
    let mut writer = Writer::default();
    writer.value(value, Place::Top, 0, 0)?;
    Ok(trim_space(&writer.output.into_bytes()).into())
}

/// None if it is no map and no struct.
fn entries(value: &Value) -> Option<Vec<(Value, Value)>> {
    match value {
        Value::Struct(inner) => Some(
            inner
                .fields
                .iter()
                .map(|(field, item)| (field.name.to_lowercase().into(), item.clone()))
                .collect(),
        ),
        Value::Map(map) => {
            let mut entries = Vec::from_iter(
                map.snapshot()
                    .into_iter()
                    .map(|(key, item)| (Value::from(key), item)),
            );
            entries.sort_by_cached_key(|(key, _)| key.text().ok().map(|text| natural_order(&text)));
            Some(entries)
        }
        _ => None,
    }
}

/// A part of a key. Signs come before numbers, and those before letters.
#[derive(Eq, Ord, PartialEq, PartialOrd)]
enum Run {
    Sign(char),
    /// Its value, and how many digits it has.
    Number(u128, usize),
    Letter(char),
}

/// So that `a2` comes before `a10`.
fn natural_order(key: &str) -> Vec<Run> {
    let mut runs = Vec::new();
    for character in key.chars() {
        match (character.to_digit(10), runs.last_mut()) {
            (Some(digit), Some(Run::Number(value, length))) => {
                *value = value.saturating_mul(10).saturating_add(digit.into());
                *length += 1;
            }
            (Some(digit), _) => runs.push(Run::Number(digit.into(), 1)),
            (None, _) if character.is_alphabetic() => runs.push(Run::Letter(character)),
            (None, _) => runs.push(Run::Sign(character)),
        }
    }
    runs
}

fn needs_escape(character: char) -> bool {
    !matches!(character, '\n' | ' '..='~' | '\u{a0}'..='\u{2027}' | '\u{202a}'..='\u{fefe}' | '\u{ff00}'..='\u{fffd}')
}

fn can_be_plain(text: &str) -> bool {
    let has_sign = text.starts_with(|it| " #,[]{}&*!|>'\"%@`".contains(it))
        || ["---", "...", "? ", "- "]
            .iter()
            .any(|start| text.starts_with(start))
        || matches!(text, "?" | "-");
    !has_sign && !text.ends_with([' ', ':']) && !text.contains(": ") && !text.contains(" #")
}

fn escaped(text: &str) -> String {
    let mut written = String::new();
    for character in text.chars() {
        let short = "\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\\u{85}\u{2028}\u{2029}"
            .chars()
            .position(|it| it == character);
        let number = u32::from(character);
        match (short, number.cmp(&0xffff)) {
            (Some(place), _) => written += &format!("\\{}", &"0abtnvfre\"\\NLP"[place..=place]),
            _ if !needs_escape(character) => written.push(character),
            _ if number <= 0xff => written += &format!("\\x{number:02X}"),
            (_, Ordering::Greater) => written += &format!("\\U{number:08X}"),
            _ => written += &format!("\\u{number:04X}"),
        }
    }
    written
}

impl Writer {
    fn push(&mut self, text: &str) -> Result<(), String> {
        self.column += text.chars().count();
        self.output.push(text)
    }

    /// After a literal block, the line has been ended already.
    fn new_line(&mut self, indent: usize) -> Result<(), String> {
        self.output.push(if self.column == 0 { "" } else { "\n" })?;
        self.column = indent;
        self.output.repeat(b' ', indent)
    }

    /// `indent` is that of the key or the dash before it.
    fn value(
        &mut self,
        value: &Value,
        place: Place,
        indent: usize,
        depth: usize,
    ) -> Result<(), String> {
        let items = value.items().ok().filter(|items| !items.is_empty());
        let entries = entries(value).filter(|entries| !entries.is_empty());
        // A list is not indented under its key.
        let stays = place == Place::Top || (place == Place::Key && items.is_some());
        let inner = if stays { indent } else { indent + 2 };
        let begin = |writer: &mut Self, number: usize| {
            if number == 0 && place == Place::Dash {
                writer.push(" ")
            } else {
                writer.new_line(inner)
            }
        };
        if let Some(items) = items {
            for (number, item) in items.iter().enumerate() {
                begin(self, number)?;
                self.push("-")?;
                self.value(item, Place::Dash, inner, deeper(depth)?)?;
            }
        } else if let Some(entries) = entries {
            for (number, (key, item)) in entries.iter().enumerate() {
                begin(self, number)?;
                self.scalar(key, None)?;
                self.push(":")?;
                self.value(item, Place::Key, inner, deeper(depth)?)?;
            }
        } else {
            self.push(if place == Place::Top { "" } else { " " })?;
            self.scalar(value, Some(indent + 2))?;
        }
        Ok(())
    }

    /// With no `indent` it is a key, which has one line.
    fn scalar(&mut self, value: &Value, indent: Option<usize>) -> Result<(), String> {
        match value {
            Value::Nil | Value::NilPointer => self.push("null"),
            Value::List(_) => self.push("[]"),
            Value::Map(_) | Value::Struct(_) => self.push("{}"),
            Value::Float(number) if number.is_nan() => self.push(".nan"),
            Value::Float(number) if number.is_infinite() => {
                self.push(if *number < 0.0 { "-.inf" } else { ".inf" })
            }
            Value::Float(number) => self.push(&shortest(*number)),
            Value::Text(bytes) => match str::from_utf8(bytes) {
                Ok(text) => self.text(text, indent),
                Err(_) => self.push(&format!("!!binary {}", BASE64_STANDARD.encode(bytes))),
            },
            _ => self.push(&String::from_utf8_lossy(&format::print(
                std::slice::from_ref(value),
                false,
            )?)),
        }
    }

    fn text(&mut self, text: &str, indent: Option<usize>) -> Result<(), String> {
        let is_special = text.contains(needs_escape);
        let has_lines = text.contains('\n');
        match indent {
            Some(indent)
                if has_lines && !is_special && !text.ends_with(' ') && !text.contains(" \n") =>
            {
                self.block(text, indent)
            }
            _ if has_lines || is_special || is_ambiguous(text) => {
                self.folded("\"", &escaped(text), indent)
            }
            _ if can_be_plain(text) => self.folded("", text, indent),
            _ => self.folded("'", &text.replace('\'', "''"), indent),
        }
    }

    fn block(&mut self, text: &str, indent: usize) -> Result<(), String> {
        self.push(if text.starts_with([' ', '\n']) {
            "|2"
        } else {
            "|"
        })?;
        match text.strip_suffix('\n') {
            None => self.push("-")?,
            Some(rest) if rest.is_empty() || rest.ends_with('\n') => self.push("+")?,
            Some(_) => {}
        }
        self.output.push("\n")?;
        for line in text.split_inclusive('\n') {
            self.output
                .repeat(b' ', if line == "\n" { 0 } else { indent })?;
            self.output.push(line)?;
        }
        self.column = usize::from(!text.ends_with('\n'));
        Ok(())
    }

    /// Past the width, a space between two words becomes a line break.
    fn folded(&mut self, quote: &str, text: &str, indent: Option<usize>) -> Result<(), String> {
        self.push(quote)?;
        let words = Vec::from_iter(text.split(' '));
        for (place, word) in words.iter().enumerate() {
            let follows_word = place > 0 && !words[place - 1].is_empty();
            let is_before_space = word.is_empty() && place + 1 < words.len();
            match indent.filter(|_| follows_word && self.column > WIDTH) {
                Some(indent) if !word.is_empty() => self.new_line(indent)?,
                Some(indent) if is_before_space && quote == "\"" => {
                    self.new_line(indent)?;
                    self.push("\\")?;
                }
                _ => self.push(if place == 0 { "" } else { " " })?,
            }
            self.push(word)?;
        }
        self.push(quote)
    }
}
