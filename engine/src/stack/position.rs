//! Places in a stack's files, and how they are shown.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use stepclock_resources::text::printable;
use unicode_width::UnicodeWidthStr;

/// The characters of a long line that are shown on each side of a fault.
const CONTEXT: usize = 60;

/// Some bytes of one of the [`Files`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Span {
    file: u32,
    start: u32,
    end: u32,
}

impl Span {
    /// Other bytes of the same file. The limit on a file's size keeps them within `u32`.
    pub(super) fn moved_to(self, bytes: Range<usize>) -> Self {
        Self {
            file: self.file,
            start: bytes.start as u32,
            end: bytes.end as u32,
        }
    }

    /// From the start of this span to the end of `last`.
    pub(super) fn through(self, last: Self) -> Self {
        Self {
            end: last.end.max(self.end),
            ..self
        }
    }
}

#[derive(Debug)]
struct File {
    name: String,
    text: Arc<str>,
    line_starts: OnceLock<Vec<usize>>,
    secrets: Vec<Range<usize>>,
    /// Whether any line may hold a secret.
    is_private: bool,
}

/// The files that spans point into.
#[derive(Debug, Default)]
pub(super) struct Files(Vec<File>);

/// Where a span starts, counted from 1, and its line with a mark under it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Position {
    pub(super) file: String,
    pub(super) line: usize,
    pub(super) column: usize,
    pub(super) excerpt: Option<String>,
}

impl Files {
    /// Adds a file, and gives the span of its beginning.
    pub(super) fn add(&mut self, name: String, text: Arc<str>) -> Span {
        let file = self.0.len() as u32;
        self.0.push(File {
            name,
            text,
            line_starts: OnceLock::new(),
            secrets: Vec::new(),
            is_private: false,
        });
        Span {
            file,
            start: 0,
            end: 0,
        }
    }

    /// Keeps a span out of every excerpt.
    pub(super) fn hide(&mut self, span: Span) {
        let secrets = &mut self.0[span.file as usize].secrets;
        secrets.push(span.start as usize..span.end as usize);
    }

    /// Gives the file of this span no excerpts at all.
    pub(super) fn hide_file(&mut self, span: Span) {
        self.0[span.file as usize].is_private = true;
    }

    pub(super) fn position(&self, span: Span) -> Position {
        let file = &self.0[span.file as usize];
        let text = &*file.text;
        let start = text.floor_char_boundary(span.start as usize);
        let starts = file.line_starts.get_or_init(|| line_starts(text));
        let line = starts.partition_point(|&begins| begins <= start);
        let begins = starts[line - 1];
        let rest = text[start..].find(['\n', '\r']);
        let ends = rest.map_or(text.len(), |length| start + length);
        let end = text.floor_char_boundary((span.end as usize).clamp(start, ends));

        let earlier = text[begins..start].char_indices().nth_back(CONTEXT);
        let from = earlier.map_or(begins, |(offset, _)| begins + offset);
        let later = text[start..ends].char_indices().nth(2 * CONTEXT);
        let to = later.map_or(ends, |(offset, _)| start + offset);
        let dots = |cut: bool| if cut { "..." } else { "" };
        let before = format!("{}{}", dots(from > begins), file.shown(from..start));
        let marked = file.shown(start..end.min(to));
        let after = format!("{}{}", file.shown(end.min(to)..to), dots(to < ends));
        let shown = format!("{line:>5} | {before}{marked}{after}");
        let gutter = " ".repeat(line.to_string().len().max(5));
        let indent = " ".repeat(before.width());
        let marks = "^".repeat(marked.trim_end().width().max(1));
        Position {
            file: file.name.clone(),
            line,
            column: text[begins..start].chars().count() + 1,
            excerpt: (!file.is_private)
                .then(|| format!("{}\n{gutter} | {indent}{marks}", shown.trim_end())),
        }
    }
}

impl File {
    fn shown(&self, bytes: Range<usize>) -> String {
        let mut shown = String::new();
        let mut hiding = false;
        for (offset, character) in self.text[bytes.clone()].char_indices() {
            let place = bytes.start + offset;
            let secret = self.secrets.iter().any(|secret| secret.contains(&place));
            match character {
                _ if secret && hiding => {}
                _ if secret => shown.push_str("***"),
                '\t' => shown.push_str("    "),
                _ => shown.push(character),
            }
            hiding = secret;
        }
        printable(&shown).into_owned()
    }
}

fn line_starts(text: &str) -> Vec<usize> {
    let breaks = text.match_indices(['\n', '\r']).map(|(place, _)| place);
    let ends = breaks.filter(|&place| !text[place..].starts_with("\r\n"));
    [0].into_iter().chain(ends.map(|end| end + 1)).collect()
}
