//! Reads a config file: version 1 of HCL, of which JSON is a form.

mod lexer;

use std::time::Duration;

use self::lexer::{Lexer, Token};
use crate::duration;

const MAX_DEPTH: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Setting {
    pub(super) name: String,
    /// Its file and line, or its option.
    pub(super) place: String,
    pub(super) value: Value,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Value {
    Text(String),
    /// A number, `true`, `false` or `null`, as it is written.
    Bare(String),
    List(Vec<Self>),
    Block(Vec<Setting>),
}

/// An error begins with the file and the line. It quotes no value, since that may be a token.
pub(super) fn parse(file: &str, text: &str) -> Result<Vec<Setting>, String> {
    let text = text.replace("\r\n", "\n");
    let mut parser = Parser {
        file,
        lexer: Lexer::new(&text),
    };
    parser
        .document()
        .map_err(|reason| format!("{}: {reason}", parser.place()))
}

struct Parser<'a> {
    file: &'a str,
    lexer: Lexer<'a>,
}

impl Parser<'_> {
    fn place(&self) -> String {
        format!("{}:{}", self.file, self.lexer.token_line())
    }

    fn document(&mut self) -> Result<Vec<Setting>, String> {
        if !self.lexer.is_at_brace() {
            return self.settings(&Token::End, 0);
        }
        self.lexer.next()?;
        let settings = self.settings(&Token::Mark('}'), 0)?;
        match self.lexer.next()? {
            Token::End => Ok(settings),
            other => Err(format!("expected the end of the file, and found {other}")),
        }
    }

    fn settings(&mut self, end: &Token, depth: usize) -> Result<Vec<Setting>, String> {
        let mut settings = Vec::new();
        loop {
            match self.lexer.next()? {
                token if token == *end => return Ok(settings),
                Token::Mark(',') => {}
                Token::Word(name) | Token::Text(name) => settings.push(self.setting(name, depth)?),
                other if depth == 0 && *end == Token::End => {
                    return Err(format!("expected a name, and found {other}"));
                }
                other => return Err(format!("expected a name or `}}`, and found {other}")),
            }
        }
    }

    fn setting(&mut self, name: String, depth: usize) -> Result<Setting, String> {
        let place = self.place();
        let value = match self.lexer.next()? {
            Token::Mark('=' | ':') => {
                let first = self.lexer.next()?;
                self.value(first, depth)?
            }
            Token::Mark('{') => self.value(Token::Mark('{'), depth)?,
            other => {
                return Err(format!(
                    "expected `=` or `{{` after a name, and found {other}"
                ));
            }
        };
        Ok(Setting { name, place, value })
    }

    fn value(&mut self, first: Token, depth: usize) -> Result<Value, String> {
        if depth == MAX_DEPTH {
            return Err(format!("it is nested more than {MAX_DEPTH} deep"));
        }
        let is_bare = |word: &str| {
            matches!(word, "true" | "false" | "null")
                || word.starts_with(|it: char| it.is_ascii_digit() || it == '-')
        };
        match first {
            Token::Text(text) => Ok(Value::Text(text)),
            Token::Word(word) if is_bare(&word) => Ok(Value::Bare(word)),
            Token::Word(_) => Err("a text needs double quotes".into()),
            Token::Mark('{') => self
                .settings(&Token::Mark('}'), depth + 1)
                .map(Value::Block),
            Token::Mark('[') => self.list(depth + 1),
            other => Err(format!("expected a value, and found {other}")),
        }
    }

    fn list(&mut self, depth: usize) -> Result<Value, String> {
        let mut items = Vec::new();
        loop {
            match self.lexer.next()? {
                Token::Mark(']') => return Ok(Value::List(items)),
                first => items.push(self.value(first, depth)?),
            }
            match self.lexer.next()? {
                Token::Mark(']') => return Ok(Value::List(items)),
                Token::Mark(',') => {}
                other => return Err(format!("expected `,` or `]`, and found {other}")),
            }
        }
    }
}

impl Setting {
    /// Says what is wrong with it.
    pub(super) fn problem(&self, what: &str) -> String {
        if self.place.starts_with('-') {
            return format!("{} {what}", self.place);
        }
        format!("{}: {} {what}", self.place, self.name)
    }

    pub(super) fn text(&self) -> Result<String, String> {
        match &self.value {
            Value::Text(text) | Value::Bare(text) => Ok(text.clone()),
            _ => Err(self.problem("must be a text")),
        }
    }

    pub(super) fn texts(&self) -> Result<Vec<String>, String> {
        let Value::List(items) = &self.value else {
            return Ok(vec![self.text()?]);
        };
        let text = |item: &Value| match item {
            Value::Text(text) | Value::Bare(text) => Ok(text.clone()),
            _ => Err(self.problem("must be a list of texts")),
        };
        items.iter().map(text).collect()
    }

    pub(super) fn truth(&self) -> Result<bool, String> {
        match self.text().unwrap_or_default().to_lowercase().as_str() {
            "true" | "t" | "1" => Ok(true),
            "false" | "f" | "0" => Ok(false),
            _ => Err(self.problem("must be true or false")),
        }
    }

    pub(super) fn duration(&self) -> Result<Duration, String> {
        duration::parse(&self.text()?)
            .map_err(|_| self.problem("must be a duration, such as \"5s\""))
    }

    /// Each block that it has. JSON has a list where HCL repeats a block.
    pub(super) fn blocks(&self) -> Option<Vec<&[Setting]>> {
        let items = match &self.value {
            Value::List(items) if !items.is_empty() => items,
            one => std::slice::from_ref(one),
        };
        let blocks = items.iter().map(|item| match item {
            Value::Block(settings) => Some(settings.as_slice()),
            _ => None,
        });
        blocks.collect()
    }
}

#[cfg(test)]
mod tests;
