//! Rewrites a pattern of Python's `re` or of `java.util.regex` in the syntax of fancy-regex.
//!
//! Every literal character is written as `\x{…}`, so that none gains a meaning there.

use std::ops::RangeInclusive;

use crate::stack::limits::DEPTH;

const SURROGATES: RangeInclusive<u32> = 0xd800..=0xdfff;

// Java's anchors. A line ends at any of five characters, but not in the middle of `\r\n`.
const JAVA_TEXT_END: &str = r"(?>\z|(?=(?:\r\n|[\r\x{85}\x{2028}\x{2029}])\z)|(?<!\r)(?=\n\z))";
const JAVA_LINE_END: &str = r"(?>\z|(?=[\r\x{85}\x{2028}\x{2029}])|(?<!\r)(?=\n))";
const JAVA_LINE_START: &str = r"(?>(?:\A|(?<=[\n\x{85}\x{2028}\x{2029}])|(?<=\r)(?!\n))(?!\z))";

/// A class with no members.
const NOTHING: &str = "[a&&b]";

/// Java's names for classes of ASCII characters.
const POSIX_CLASSES: &[&str] = &[
    "Alnum", "Alpha", "ASCII", "Blank", "Cntrl", "Digit", "Graph", "Lower", "Print", "Punct",
    "Space", "Upper", "XDigit",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::stack) enum Dialect {
    Python,
    Java,
}

/// The texts for which a translation is right.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Subject {
    /// One line of ASCII. Its classes are small, and `$` needs no look-ahead.
    Simple,
    Any,
}

impl Subject {
    pub(super) fn of(text: &str) -> Self {
        if text.is_ascii() && !text.contains(['\n', '\r']) {
            Self::Simple
        } else {
            Self::Any
        }
    }
}

/// `None` if the pattern is not valid in the dialect.
pub(super) fn translate(pattern: &str, dialect: Dialect, subject: Subject) -> Option<String> {
    let mut translator = Translator {
        rest: pattern,
        dialect,
        subject,
        flags: Flags {
            is_ascii: dialect == Dialect::Java,
            ..Flags::default()
        },
        is_quoting: false,
        groups: 0,
    };
    let translated = translator.sequence(0)?;
    translator.rest.is_empty().then_some(translated)
}

/// The flags that change a translation.
#[derive(Clone, Copy, Default)]
struct Flags {
    is_ascii: bool,
    is_verbose: bool,
    dot_matches_all: bool,
    is_multiline: bool,
}

enum Item {
    Character(u32),
    /// Already translated, and valid inside brackets too.
    Class(String),
}

/// Each method gives `None` for a mistake in the pattern.
struct Translator<'a> {
    rest: &'a str,
    dialect: Dialect,
    subject: Subject,
    flags: Flags,
    /// Whether it is between Java's `\Q` and `\E`.
    is_quoting: bool,
    /// How many capturing groups have been opened.
    groups: u32,
}

impl<'a> Translator<'a> {
    fn is_java(&self) -> bool {
        self.dialect == Dialect::Java
    }

    fn next(&mut self) -> Option<char> {
        let character = self.rest.chars().next()?;
        self.rest = &self.rest[character.len_utf8()..];
        Some(character)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        let rest = self.rest.strip_prefix(prefix);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    /// The text before `end`. Both are consumed.
    fn until(&mut self, end: char) -> Option<&'a str> {
        let (text, rest) = self.rest.split_once(end)?;
        self.rest = rest;
        Some(text)
    }

    fn number(&mut self, radix: u32, digits: RangeInclusive<usize>) -> Option<u32> {
        let found = self.rest.chars().take(*digits.end());
        let length = found.take_while(|it| it.is_digit(radix)).count();
        let (number, rest) = self.rest.split_at(length);
        self.rest = rest;
        u32::from_str_radix(number, radix)
            .ok()
            .filter(|_| digits.contains(&length))
    }

    /// Passes `\Q` and `\E`, and with `skips_spaces` the spaces and comments of a verbose pattern.
    fn skip_marks(&mut self, skips_spaces: bool) {
        loop {
            let may_skip = skips_spaces && self.flags.is_verbose && !self.is_quoting;
            if self.is_java() && self.eat(if self.is_quoting { r"\E" } else { r"\Q" }) {
                self.is_quoting = !self.is_quoting;
            } else if may_skip && self.rest.starts_with(|it: char| it.is_ascii_whitespace()) {
                self.next();
            } else if may_skip && self.eat("#") {
                self.rest = self.rest.split_once('\n').map_or("", |(_, rest)| rest);
            } else {
                return;
            }
        }
    }

    /// All up to the end of the pattern, or of the group.
    fn sequence(&mut self, depth: usize) -> Option<String> {
        let mut output = String::new();
        let mut follows_atom = false;
        loop {
            self.skip_marks(true);
            if self.rest.is_empty() || (self.rest.starts_with(')') && !self.is_quoting) {
                return Some(output);
            }
            let translated = match self.next()? {
                quoted if self.is_quoting => literal(quoted.into()),
                // Java takes it as a repetition of the empty text.
                '{' if self.is_java() && !follows_atom => {
                    self.repetition()?;
                    self.rest = self.rest.strip_prefix(['?', '+']).unwrap_or(self.rest);
                    continue;
                }
                '^' if self.is_java() && self.flags.is_multiline => JAVA_LINE_START.to_owned(),
                '(' => self.group(depth + 1)?,
                '[' => self.class(depth + 1)?,
                '{' => self.repetition()?,
                '\\' => self.escape_outside_class()?,
                '.' if self.is_java() && !self.flags.dot_matches_all => {
                    r"[^\n\r\x{85}\x{2028}\x{2029}]".to_owned()
                }
                '$' => self.end().to_owned(),
                same @ ('.' | '^' | '|' | '*' | '+' | '?') => same.into(),
                other => literal(other.into()),
            };
            follows_atom = !translated.starts_with(['|', '*', '+', '?', '{']);
            output += &translated;
        }
    }

    /// What `$` means.
    fn end(&self) -> &'static str {
        match (self.subject, self.dialect) {
            (Subject::Simple, _) => "$",
            (Subject::Any, Dialect::Python) => r"(?:$|(?=\n\z))",
            (Subject::Any, Dialect::Java) if self.flags.is_multiline => JAVA_LINE_END,
            (Subject::Any, Dialect::Java) => JAVA_TEXT_END,
        }
    }

    /// In Python, a brace that begins no repetition stands for itself.
    fn repetition(&mut self) -> Option<String> {
        let inside = self
            .rest
            .trim_start_matches(|it: char| it.is_ascii_digit() || it == ',');
        let bounds = &self.rest[..self.rest.len() - inside.len()];
        let is_repetition =
            inside.starts_with('}') && !bounds.is_empty() && bounds.matches(',').count() <= 1;
        if !is_repetition {
            return (!self.is_java()).then(|| literal('{'.into()));
        }
        self.until('}');
        let lowest = if bounds.starts_with(',') { "0" } else { "" };
        Some(format!("{{{lowest}{bounds}}}"))
    }

    fn group(&mut self, depth: usize) -> Option<String> {
        if depth > DEPTH {
            return None;
        }
        let outer = self.flags;
        let mut kinds = ["?:", "?=", "?!", "?<=", "?<!", "?>"].into_iter();
        let opening = if let Some(kind) = kinds.find(|kind| self.eat(kind)) {
            kind.to_owned()
        } else if self.eat("?#") {
            return self.until(')').map(|_| String::new());
        } else if self.eat("?P=") {
            return Some(format!(r"\k<{}>", self.until(')')?));
        } else if self.eat("?P<") || self.eat("?<") {
            self.groups += 1;
            format!("?<{}>", self.until('>')?)
        } else if self.eat("?(") {
            let group = self.until(')')?;
            match group.parse::<u32>() {
                Ok(number) => format!("?({number})"),
                Err(_) => format!("?(<{group}>)"),
            }
        } else if self.eat("?") {
            let kept = self.set_flags()?;
            if self.eat(")") {
                return Some(if kept.is_empty() {
                    kept
                } else {
                    format!("(?{kept})")
                });
            }
            self.eat(":").then(|| format!("?{kept}:"))?
        } else {
            self.groups += 1;
            String::new()
        };
        let inside = self.sequence(depth)?;
        self.flags = outer;
        // The regex library repeats a look-around only if it is inside an atomic group.
        let group = format!("({opening}{inside})");
        let needs_wrapping = opening.ends_with(['=', '!']);
        self.eat(")").then(|| {
            if needs_wrapping {
                format!("(?>{group})")
            } else {
                group
            }
        })
    }

    /// Reads letters such as `ix-s`, and gives those that the translation keeps.
    fn set_flags(&mut self) -> Option<String> {
        let mut kept = String::new();
        let mut is_on = true;
        while !self.rest.starts_with([':', ')']) {
            let letter = self.next()?;
            match (letter, self.dialect) {
                ('-', _) => is_on = false,
                ('s', _) => self.flags.dot_matches_all = is_on,
                ('x', _) => self.flags.is_verbose = is_on,
                ('a', Dialect::Python) => self.flags.is_ascii = is_on,
                ('u', Dialect::Python) | ('U', Dialect::Java) => self.flags.is_ascii = !is_on,
                ('m', _) => self.flags.is_multiline = is_on,
                ('i', _) | ('u', Dialect::Java) => {}
                _ => return None,
            }
            if "-ims".contains(letter) {
                kept.push(letter);
            }
        }
        Some(kept.trim_end_matches('-').to_owned())
    }

    /// Only Java has classes inside classes, and `&&`.
    fn class(&mut self, depth: usize) -> Option<String> {
        if depth > DEPTH {
            return None;
        }
        let opening = if self.eat("^") { "[^" } else { "[" };
        let mut inside = String::new();
        loop {
            self.skip_marks(self.is_java());
            let may_nest = self.is_java() && !self.is_quoting;
            if !self.is_quoting && !inside.is_empty() && self.eat("]") {
                return Some(format!("{opening}{inside}]"));
            } else if may_nest && self.eat("[") {
                inside += &self.class(depth + 1)?;
            } else if may_nest && self.eat("&&") {
                inside += "&&";
            } else {
                inside += &self.class_member()?;
            }
        }
    }

    /// A character, a range, or a class such as `\d`.
    fn class_member(&mut self) -> Option<String> {
        let low = match self.class_item()? {
            Item::Character(low) => low,
            Item::Class(class) => return Some(class),
        };
        self.skip_marks(self.is_java());
        let ends_here = self.is_quoting
            || self.rest.starts_with("-]")
            || (self.is_java() && self.rest.starts_with("-["));
        if ends_here || !self.eat("-") {
            return Some(range(low, low));
        }
        self.skip_marks(self.is_java());
        match self.class_item()? {
            Item::Character(high) if low <= high => Some(range(low, high)),
            _ => None,
        }
    }

    fn class_item(&mut self) -> Option<Item> {
        let character = self.next()?;
        if character != '\\' || self.is_quoting {
            Some(Item::Character(character.into()))
        } else if !self.is_java() && self.eat("b") {
            Some(Item::Character(0x08))
        } else {
            self.escape()
        }
    }

    fn escape_outside_class(&mut self) -> Option<String> {
        let is_octal = self
            .rest
            .bytes()
            .take(3)
            .filter(|it| (b'0'..=b'7').contains(it))
            .count()
            == 3;
        let is_group_number = self.rest.starts_with(|it| matches!(it, '1'..='9'));
        if is_group_number && self.is_java() {
            return self.java_back_reference();
        } else if is_group_number && !is_octal {
            return Some(format!(r"\k<{}>", self.number(10, 1..=2)?));
        }
        let before = self.rest;
        let translated = match (self.next()?, self.dialect) {
            ('A', _) | ('G', Dialect::Java) => r"\A",
            ('Z', Dialect::Python) | ('z', Dialect::Java) => r"\z",
            ('Z', Dialect::Java) => JAVA_TEXT_END,
            ('b', _) => r"\b",
            ('B', _) => r"\B",
            ('R', Dialect::Java) => r"(?:\r\n|[\n-\r\x{85}\x{2028}\x{2029}])",
            ('k', Dialect::Java) => return Some(format!(r"\k{}>", self.until('>')?)),
            _ => {
                self.rest = before;
                return Some(match self.escape()? {
                    Item::Character(character) => literal(character),
                    Item::Class(class) => class,
                });
            }
        };
        Some(translated.to_owned())
    }

    /// It has a second digit only if there are that many groups. With no such group it never matches.
    fn java_back_reference(&mut self) -> Option<String> {
        let before = self.rest;
        let mut number = self.number(10, 1..=2)?;
        if number > self.groups {
            self.rest = before;
            number = self.number(10, 1..=1)?;
        }
        let mut later = self.rest.split('(').skip(1);
        let may_follow = later.any(|group| {
            !group.starts_with('?')
                || group
                    .strip_prefix("?<")
                    .is_some_and(|name| name.starts_with(char::is_alphabetic))
        });
        if number > self.groups && !may_follow {
            return Some(NOTHING.to_owned());
        }
        Some(format!(r"\k<{number}>"))
    }

    /// What follows a backslash, if it means the same inside brackets and outside.
    fn escape(&mut self) -> Option<Item> {
        if self.is_java() && self.eat("0") {
            let digits = if self.rest.starts_with(['0', '1', '2', '3']) {
                3
            } else {
                2
            };
            return self.number(8, 1..=digits).map(Item::Character);
        }
        if !self.is_java() && self.rest.starts_with(|it: char| it.is_digit(8)) {
            return self.number(8, 1..=3).map(Item::Character);
        }
        let character = match (self.next()?, self.dialect) {
            ('a', _) => 0x07,
            ('t', _) => 0x09,
            ('n', _) => 0x0a,
            ('v', Dialect::Python) => 0x0b,
            ('f', _) => 0x0c,
            ('r', _) => 0x0d,
            ('e', Dialect::Java) => 0x1b,
            ('c', Dialect::Java) => u32::from(self.next()?) ^ 0x40,
            ('x', Dialect::Java) if self.rest.starts_with('{') => {
                u32::from_str_radix(&self.until('}')?[1..], 16).ok()?
            }
            ('x', _) => self.number(16, 2..=2)?,
            ('u', _) => self.code_point()?,
            ('U', Dialect::Python) => self.number(16, 8..=8)?,
            (letter, _) if letter.is_ascii_alphanumeric() => {
                return self.named_class(letter).map(Item::Class);
            }
            (other, _) => other.into(),
        };
        Some(Item::Character(character))
    }

    /// What follows `\u`. Java joins a pair of surrogates.
    fn code_point(&mut self) -> Option<u32> {
        let first = self.number(16, 4..=4)?;
        let before = self.rest;
        if self.is_java()
            && (0xd800..0xdc00).contains(&first)
            && self.eat(r"\u")
            && let Some(second @ 0xdc00..0xe000) = self.number(16, 4..=4)
        {
            return Some(0x1_0000 + ((first - 0xd800) << 10) + (second - 0xdc00));
        }
        self.rest = before;
        Some(first)
    }

    /// A capital letter stands for all that the small one does not.
    fn named_class(&mut self, letter: char) -> Option<String> {
        let property;
        let members = match (letter.to_ascii_lowercase(), self.dialect) {
            ('d', _) if self.flags.is_ascii => "0-9",
            ('s', _) if self.flags.is_ascii => r"\t-\r\x20",
            ('w', _) if self.flags.is_ascii => "0-9A-Za-z_",
            ('d', _) => r"\d",
            ('s', Dialect::Python) => r"\s\x1c-\x1f",
            ('w', Dialect::Python) => r"\p{L}\p{N}_",
            ('s', Dialect::Java) => r"\s",
            ('w', Dialect::Java) => r"\w",
            ('h', Dialect::Java) => r"\t\p{Zs}\x{180e}",
            ('v', Dialect::Java) => r"\n-\r\x{85}\x{2028}\x{2029}",
            ('p', Dialect::Java) => {
                property = self.property()?;
                &property
            }
            _ => return None,
        };
        let negation = if letter.is_ascii_uppercase() { "^" } else { "" };
        Some(match self.subject {
            Subject::Simple => format!(r"[[{negation}{members}]&&\x00-\x7f]"),
            Subject::Any => format!("[{negation}{members}]"),
        })
    }

    /// What follows Java's `\p`.
    fn property(&mut self) -> Option<String> {
        if !self.eat("{") {
            return Some(format!(r"\p{{{}}}", self.next()?));
        }
        Some(match self.until('}')? {
            name if POSIX_CLASSES.contains(&name) => format!("[:{}:]", name.to_ascii_lowercase()),
            name => format!(r"\p{{{}}}", name.trim_start_matches("java")),
        })
    }
}

fn literal(character: u32) -> String {
    format!(r"\x{{{character:x}}}")
}

/// Text holds no surrogates, so a range is cut to leave them out.
fn range(mut low: u32, mut high: u32) -> String {
    if SURROGATES.contains(&low) {
        low = SURROGATES.end() + 1;
    }
    if SURROGATES.contains(&high) {
        high = SURROGATES.start() - 1;
    }
    if low > high {
        return NOTHING.to_owned();
    }
    format!("{}-{}", literal(low), literal(high))
}
