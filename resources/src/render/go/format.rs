//! Turns values into text as Go's `fmt` does.

mod numbers;
mod printf;

pub(super) use self::numbers::{exponent_form, shortest};
pub(super) use self::printf::printf;
use super::budget::{Output, deeper};
use super::value::Value;

/// A verb of `printf`, with all that comes between it and its `%`.
#[derive(Clone, Copy, Default)]
struct Directive {
    verb: char,
    plus: bool,
    minus: bool,
    sharp: bool,
    space: bool,
    zero: bool,
    width: usize,
    precision: Option<usize>,
}

const PLAIN: Directive = Directive {
    verb: 'v',
    plus: false,
    minus: false,
    sharp: false,
    space: false,
    zero: false,
    width: 0,
    precision: None,
};

/// As an action prints it.
pub(super) fn show(value: &Value, output: &mut Output) -> Result<(), String> {
    match value {
        Value::Nil => output.push("<no value>"),
        Value::Numbers(..) | Value::Scratch => {
            Err(format!("{} cannot be printed", value.type_name()))
        }
        // An action follows a pointer, and so prints no `&`.
        _ => PLAIN.write(value, 1, output),
    }
}

/// As `print` does, or with `is_line` as `println` does.
pub(super) fn print(values: &[Value], is_line: bool) -> Result<Vec<u8>, String> {
    let is_text = |value: &Value| matches!(value, Value::Text(_) | Value::Number(_));
    let mut output = Output::default();
    for (place, value) in values.iter().enumerate() {
        if place > 0 && (is_line || !(is_text(value) || is_text(&values[place - 1]))) {
            output.push(" ")?;
        }
        PLAIN.write(value, 0, &mut output)?;
    }
    output.push(if is_line { "\n" } else { "" })?;
    Ok(output.into_bytes())
}

/// Whether Go would show a character as it is in a quoted string.
pub(super) fn is_printable(character: char) -> bool {
    // After a letter, a combining mark is not escaped.
    matches!(character, ' '..='~') || format!("a{character}").escape_debug().count() == 2
}

/// As Go's `strconv.Quote` does.
fn quoted(bytes: &[u8], quote: char, is_ascii: bool) -> String {
    let mut text = String::from(quote);
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            let number = u32::from(character);
            match "\x07\x08\x0c\n\r\t\x0b".find(character) {
                Some(place) => text += &format!("\\{}", &"abfnrtv"[place..=place]),
                None if character == quote || character == '\\' => {
                    text += &format!("\\{character}")
                }
                None if is_printable(character) && (!is_ascii || character.is_ascii()) => {
                    text.push(character)
                }
                None if character.is_ascii() => text += &format!("\\x{number:02x}"),
                None if number < 0x10000 => text += &format!("\\u{number:04x}"),
                None => text += &format!("\\U{number:08x}"),
            }
        }
        for byte in chunk.invalid() {
            text += &format!("\\x{byte:02x}");
        }
    }
    text.push(quote);
    text
}

impl Directive {
    fn write(self, value: &Value, depth: usize, output: &mut Output) -> Result<(), String> {
        let text = match (value, self.verb) {
            (_, 'T') => Some(value.type_name().into()),
            (Value::Nil | Value::NilPointer, 'v') => Some(b"<nil>".into()),
            (Value::Nil, _) if depth > 0 => Some(b"<nil>".into()),
            (Value::Nil, verb) => return output.push(format!("%!{verb}(<nil>)")),
            (Value::Bool(truth), 'v' | 't') => Some(truth.to_string().into()),
            (Value::Int(number), _) => self.integer((*number).into()).map(Into::into),
            (Value::Uint(number), _) => self.integer((*number).into()).map(Into::into),
            (Value::Float(number), _) => self.float(*number).map(Into::into),
            (Value::Text(bytes) | Value::Number(bytes), _) => self.text(bytes),
            (Value::List(_) | Value::Map(_) | Value::Struct(_), _) => {
                return self.compound(value, depth, output);
            }
            (Value::Numbers(..) | Value::Scratch, _) => {
                return Err(format!("{} cannot be printed", value.type_name()));
            }
            _ => None,
        };
        let Some(text) = text else {
            output.push(format!("%!{}({}=", self.verb, value.type_name()))?;
            Self { verb: 'v', ..self }.write(value, depth, output)?;
            return output.push(")");
        };
        self.pad(&text, output)
    }

    fn pad(self, text: &[u8], output: &mut Output) -> Result<(), String> {
        if self.width == 0 {
            return output.push(text);
        }
        let lacking = self
            .width
            .saturating_sub(String::from_utf8_lossy(text).chars().count());
        if self.minus {
            output.push(text)?;
            return output.repeat(b' ', lacking);
        }
        output.repeat(if self.zero { b'0' } else { b' ' }, lacking)?;
        output.push(text)
    }

    fn text(self, bytes: &[u8]) -> Option<Vec<u8>> {
        if matches!(self.verb, 'x' | 'X') {
            let digits = bytes
                .iter()
                .take(self.precision.unwrap_or(usize::MAX))
                .map(|byte| format!("{byte:02x}"));
            let hex = Vec::from_iter(digits).join(if self.space { " " } else { "" });
            return Some(
                if self.verb == 'X' {
                    hex.to_uppercase()
                } else {
                    hex
                }
                .into(),
            );
        }
        let kept = match self.precision {
            Some(count) => {
                String::from_iter(String::from_utf8_lossy(bytes).chars().take(count)).into()
            }
            None => bytes.to_vec(),
        };
        match self.verb {
            'v' if self.sharp => Some(quoted(&kept, '"', false).into()),
            'v' | 's' => Some(kept),
            'q' if self.sharp && can_be_raw(&kept) => Some([b"`", &kept[..], b"`"].concat()),
            'q' => Some(quoted(&kept, '"', self.plus).into()),
            _ => None,
        }
    }

    fn compound(self, value: &Value, depth: usize, output: &mut Output) -> Result<(), String> {
        let inner = deeper(depth)?;
        let gap = |place: usize| if place == 0 { "" } else { " " };
        match value {
            Value::Map(map) => {
                output.push("map[")?;
                for (place, (key, item)) in map.snapshot().into_iter().enumerate() {
                    output.push(gap(place))?;
                    self.write(&key.into(), inner, output)?;
                    output.push(":")?;
                    self.write(&item, inner, output)?;
                }
                output.push("]")
            }
            Value::Struct(fields) => {
                output.push(if depth == 0 && fields.type_name.starts_with('*') {
                    "&{"
                } else {
                    "{"
                })?;
                for (place, (field, item)) in fields.fields.iter().enumerate() {
                    output.push(gap(place))?;
                    if self.plus && self.verb == 'v' {
                        output.push(format!("{}:", field.name))?;
                    }
                    self.write(item, inner, output)?;
                }
                output.push("}")
            }
            _ => {
                output.push("[")?;
                for (place, item) in value.items()?.iter().enumerate() {
                    output.push(gap(place))?;
                    self.write(item, inner, output)?;
                }
                output.push("]")
            }
        }
    }
}

/// Whether Go would write it between backquotes.
fn can_be_raw(bytes: &[u8]) -> bool {
    let needs_escape =
        |it: char| matches!(it, '`' | '\u{feff}') || (it.is_ascii_control() && it != '\t');
    str::from_utf8(bytes).is_ok_and(|text| !text.contains(needs_escape))
}
