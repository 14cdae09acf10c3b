//! Splits a template into text, and the tokens of each action.

use super::Options;
use super::value::Value;
use crate::render::Flaw;

pub(super) enum Piece<'a> {
    Text(usize, &'a str),
    /// The offset of its left delimiter, and its tokens.
    Action(usize, Vec<Token<'a>>),
}

pub(super) struct Token<'a> {
    pub(super) offset: usize,
    /// Whether white space comes before it.
    pub(super) is_spaced: bool,
    pub(super) kind: Kind<'a>,
}

pub(super) enum Kind<'a> {
    Word(&'a str),
    /// With its `$`.
    Variable(&'a str),
    /// Without its dot.
    Field(&'a str),
    Literal(Value),
    /// One of `.`, `|`, `(`, `)`, `,`, `=` and `:=`.
    Sign(&'a str),
}

pub(super) struct Lexer<'a> {
    text: &'a str,
    options: &'a Options,
    offset: usize,
}

const SPACE: [char; 4] = [' ', '\t', '\r', '\n'];

fn is_in_word(character: char) -> bool {
    character == '_' || character.is_alphanumeric()
}

impl<'a> Lexer<'a> {
    pub(super) fn new(text: &'a str, options: &'a Options) -> Self {
        Self {
            text,
            options,
            offset: 0,
        }
    }

    fn rest(&self) -> &'a str {
        &self.text[self.offset..]
    }

    /// Comments are left out.
    pub(super) fn next(&mut self) -> Result<Option<Piece<'a>>, Flaw> {
        let left = self.options.left_delimiter.as_str();
        while !self.rest().is_empty() {
            let start = self.offset;
            let length = self.rest().find(left).unwrap_or(self.rest().len());
            let inside = self.rest().get(length + left.len()..).unwrap_or_default();
            let trims = inside
                .strip_prefix('-')
                .is_some_and(|it| it.starts_with(SPACE));
            if length > 0 {
                let text = &self.rest()[..length];
                self.offset += length;
                return Ok(Some(Piece::Text(
                    start,
                    if trims {
                        text.trim_end_matches(SPACE)
                    } else {
                        text
                    },
                )));
            }
            self.offset += left.len() + if trims { 2 } else { 0 };
            if !self.rest().starts_with("/*") {
                return Ok(Some(Piece::Action(start, self.action(start)?)));
            }
            let end = self.rest()[2..].find("*/");
            self.offset += 4 + end.ok_or_else(|| Flaw::new(start, "the comment has no end"))?;
            if !self.close() {
                return Err(Flaw::new(
                    start,
                    "a comment must end at the right delimiter",
                ));
            }
        }
        Ok(None)
    }

    /// Takes the right delimiter if that comes next, and the white space that it trims.
    fn close(&mut self) -> bool {
        let right = self.options.right_delimiter.as_str();
        let trimming = self
            .rest()
            .strip_prefix(SPACE)
            .and_then(|it| it.strip_prefix('-')?.strip_prefix(right));
        let rest = trimming
            .map(|it| it.trim_start_matches(SPACE))
            .or_else(|| self.rest().strip_prefix(right));
        if let Some(rest) = rest {
            self.offset = self.text.len() - rest.len();
        }
        rest.is_some()
    }

    fn action(&mut self, start: usize) -> Result<Vec<Token<'a>>, Flaw> {
        let mut tokens = Vec::new();
        let mut is_spaced = true;
        while !self.close() {
            let offset = self.offset;
            match self.rest().chars().next() {
                None => {
                    return Err(Flaw::new(
                        start,
                        format!("the action has no {}", self.options.right_delimiter),
                    ));
                }
                Some(space) if SPACE.contains(&space) => {
                    self.offset += 1;
                    is_spaced = true;
                }
                Some(first) => {
                    let kind = self
                        .token(first)
                        .map_err(|reason| Flaw::new(offset, reason))?;
                    tokens.push(Token {
                        offset,
                        is_spaced,
                        kind,
                    });
                    is_spaced = false;
                }
            }
        }
        Ok(tokens)
    }

    fn take(&mut self, length: usize) -> &'a str {
        let taken = &self.rest()[..length];
        self.offset += length;
        taken
    }

    /// The first `skip` bytes, and the word after them.
    fn word(&mut self, skip: usize) -> &'a str {
        let rest = &self.rest()[skip..];
        self.take(skip + rest.find(|it| !is_in_word(it)).unwrap_or(rest.len()))
    }

    fn token(&mut self, first: char) -> Result<Kind<'a>, String> {
        let second = self.rest().chars().nth(1).unwrap_or(' ');
        Ok(match first {
            '"' => Kind::Literal(Value::from(self.quoted('"')?)),
            '\'' => {
                let bytes = self.quoted('\'')?;
                let characters = Vec::from_iter(String::from_utf8_lossy(&bytes).chars());
                match (&bytes[..], &characters[..]) {
                    ([byte], _) => Kind::Literal(Value::Int((*byte).into())),
                    (_, [character]) => Kind::Literal(Value::Int(u32::from(*character).into())),
                    _ => {
                        return Err(
                            "single quotes hold one character; text takes double quotes".into()
                        );
                    }
                }
            }
            '`' => {
                let length = self.rest()[1..]
                    .find('`')
                    .ok_or("the raw string has no end")?;
                Kind::Literal(Value::from(
                    self.take(length + 2)[1..=length].replace('\r', ""),
                ))
            }
            '$' => Kind::Variable(self.word(1)),
            '.' if is_in_word(second) && !second.is_ascii_digit() => {
                Kind::Field(&self.word(1)[1..])
            }
            '.' if !second.is_ascii_digit() => Kind::Sign(self.take(1)),
            '0'..='9' | '+' | '-' | '.' => Kind::Literal(self.number()?),
            ':' if second == '=' => Kind::Sign(self.take(2)),
            '|' | '(' | ')' | ',' | '=' => Kind::Sign(self.take(1)),
            _ if is_in_word(first) => Kind::Word(self.word(0)),
            _ => return Err(format!("unexpected {first:?} in an action")),
        })
    }

    fn number(&mut self) -> Result<Value, String> {
        let mut previous = ' ';
        let ends = |character: char| {
            let is_exponent_sign =
                matches!(character, '+' | '-') && matches!(previous, ' ' | 'e' | 'E');
            previous = character;
            !(is_in_word(character) || character == '.' || is_exponent_sign)
        };
        let written = self.take(self.rest().find(ends).unwrap_or(self.rest().len()));
        let plain = written.replace('_', "").to_ascii_lowercase();
        let (sign, digits) = plain.split_at(usize::from(plain.starts_with(['+', '-'])));
        let (radix, digits) = match digits.split_at_checked(2) {
            Some(("0x", rest)) => (16, rest),
            Some(("0o", rest)) => (8, rest),
            Some(("0b", rest)) => (2, rest),
            _ if digits.contains(['.', 'e']) => {
                let float = plain.parse().ok().filter(|it: &f64| it.is_finite());
                return float
                    .map(Value::Float)
                    .ok_or_else(|| format!("{written} is not a number"));
            }
            _ if digits.starts_with('0') => (8, digits),
            _ => (10, digits),
        };
        let number = i64::from_str_radix(&format!("{sign}{digits}"), radix);
        number
            .map(Value::Int)
            .map_err(|_| format!("{written} is not a number of 64 bits"))
    }

    fn quoted(&mut self, quote: char) -> Result<Vec<u8>, String> {
        let mut characters = self.rest()[1..].chars();
        let mut bytes = Vec::new();
        loop {
            match characters.next() {
                None | Some('\n') => return Err("the quoted string has no end on its line".into()),
                Some('\\') => unescape(&mut characters, quote, &mut bytes)
                    .ok_or("the string has a wrong escape")?,
                Some(character) if character == quote => break,
                Some(character) => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
            }
        }
        self.offset = self.text.len() - characters.as_str().len();
        Ok(bytes)
    }
}

/// Reads what follows a backslash.
fn unescape(characters: &mut std::str::Chars<'_>, quote: char, bytes: &mut Vec<u8>) -> Option<()> {
    let letter = characters.next()?;
    let mut number = |start: u32, count: usize, radix: u32| {
        (0..count).try_fold(start, |sum, _| {
            Some(sum * radix + characters.next()?.to_digit(radix)?)
        })
    };
    match letter {
        'x' => bytes.push(number(0, 2, 16)?.try_into().ok()?),
        '0'..='7' => bytes.push(number(letter.to_digit(8)?, 2, 8)?.try_into().ok()?),
        'u' | 'U' => {
            let character = char::from_u32(number(0, if letter == 'u' { 4 } else { 8 }, 16)?)?;
            bytes.extend(character.encode_utf8(&mut [0; 4]).bytes());
        }
        _ if letter == quote || letter == '\\' => bytes.push(letter.try_into().ok()?),
        _ => bytes.push(*b"\x07\x08\x0c\n\r\t\x0b".get("abfnrtv".find(letter)?)?),
    }
    Some(())
}
