//! Splits HCL into tokens.

use std::fmt;

#[derive(Debug, PartialEq)]
pub(super) enum Token {
    /// A name, a number, or the like of `true`.
    Word(String),
    Text(String),
    Mark(char),
    End,
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Word(_) => f.write_str("a word"),
            Self::Text(_) => f.write_str("a text"),
            Self::Mark(mark) => write!(f, "`{}`", mark.escape_debug()),
            Self::End => f.write_str("the end of the file"),
        }
    }
}

pub(super) struct Lexer<'a> {
    rest: &'a str,
    /// That of the start of `rest`.
    line: usize,
    /// Where the latest token began.
    token_line: usize,
    /// In JSON, `${` means nothing.
    is_json: bool,
}

impl<'a> Lexer<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self {
            rest: text,
            line: 1,
            token_line: 1,
            is_json: text.trim_start().starts_with('{'),
        }
    }

    pub(super) fn token_line(&self) -> usize {
        self.token_line
    }

    pub(super) fn is_at_brace(&self) -> bool {
        self.rest.trim_start().starts_with('{')
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        self.line += taken.matches('\n').count();
        taken
    }

    fn take_while(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        self.take(self.rest.find(|it| !belongs(it)).unwrap_or(self.rest.len()))
    }

    pub(super) fn next(&mut self) -> Result<Token, String> {
        loop {
            self.take_while(char::is_whitespace);
            self.token_line = self.line;
            if self.rest.starts_with('#') || self.rest.starts_with("//") {
                self.take_while(|it| it != '\n');
            } else if self.rest.starts_with("/*") {
                self.take(self.rest[2..].find("*/").ok_or("a comment does not end")? + 4);
            } else {
                break;
            }
        }
        let is_in_word = |it: char| it.is_alphanumeric() || "_-.+".contains(it);
        Ok(match self.rest.chars().next() {
            None => Token::End,
            Some('"') => Token::Text(self.quoted()?),
            Some('<') if self.rest.starts_with("<<") => Token::Text(self.heredoc()?),
            Some(first) if is_in_word(first) => Token::Word(self.take_while(is_in_word).to_owned()),
            Some(mark) => {
                self.take(mark.len_utf8());
                Token::Mark(mark)
            }
        })
    }

    /// What is between `${` and its `}` stays as it is, and may have quotes.
    fn quoted(&mut self) -> Result<String, String> {
        // The text as JSON would write it.
        let mut json = String::from(self.take(1));
        let mut braces = 0;
        loop {
            let first = self
                .rest
                .chars()
                .next()
                .filter(|&it| it != '\n' || braces > 0);
            let first = first.ok_or("a text does not end on its line")?;
            let opens = !self.is_json && braces == 0 && self.rest.starts_with("${");
            self.take(first.len_utf8());
            match first {
                '$' if opens => {
                    self.take(1);
                    json += "${";
                    braces = 1;
                }
                '"' if braces == 0 => break,
                '\\' if braces == 0 => json += &self.escape()?,
                _ => {
                    if braces > 0 {
                        braces += i32::from(first == '{') - i32::from(first == '}');
                    }
                    json += &in_json(first);
                }
            }
        }
        serde_json::from_str(&(json + "\"")).map_err(|_| "a text has a wrong escape".into())
    }

    /// Reads what follows a backslash, and gives it as JSON would write it.
    fn escape(&mut self) -> Result<String, String> {
        const WRONG: &str = "a text has a wrong escape; a backslash is written twice";
        let letter = self.rest.chars().next().ok_or(WRONG)?;
        let (skipped, digits, radix) = match letter {
            '"' | '\\' | '/' | 'b' | 'f' | 'n' | 'r' | 't' | 'u' => {
                return Ok(format!("\\{}", self.take(1)));
            }
            'a' | 'v' => return Ok(in_json(if self.take(1) == "a" { '\x07' } else { '\x0b' })),
            'x' => (1, 2, 16),
            'U' => (1, 8, 16),
            _ => (0, 3, 8),
        };
        let code = self
            .rest
            .get(skipped..skipped + digits)
            .and_then(|it| u32::from_str_radix(it, radix).ok());
        let character = code.and_then(char::from_u32).ok_or(WRONG)?;
        self.take(skipped + digits);
        Ok(in_json(character))
    }

    /// With `<<-`, the lines lose the indentation of the last, if they all have it.
    fn heredoc(&mut self) -> Result<String, String> {
        let opening = self.take_while(|it| it != '\n').trim_end();
        let marker = opening[2..].trim_start_matches('-');
        if marker.is_empty() || !marker.chars().all(|it| it.is_alphanumeric() || it == '_') {
            return Err("after `<<` comes a word, and then the end of the line".into());
        }
        let mut lines = Vec::new();
        let last = loop {
            if self.rest.is_empty() {
                return Err(format!("no line has the {marker} that ends this text"));
            }
            self.take(1);
            match self.take_while(|it| it != '\n') {
                line if line.trim() == marker => break line,
                line => lines.push(line),
            }
        };
        let mut indentation = &last[..last.len() - last.trim_start().len()];
        if !opening.starts_with("<<-") || !lines.iter().all(|line| line.starts_with(indentation)) {
            indentation = "";
        }
        Ok(lines
            .iter()
            .map(|line| format!("{}\n", &line[indentation.len()..]))
            .collect())
    }
}

fn in_json(character: char) -> String {
    if character.is_ascii_control() || "\"\\".contains(character) {
        return format!("\\u{:04x}", u32::from(character));
    }
    character.into()
}
