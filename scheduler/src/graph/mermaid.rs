//! Printing a graph as a Mermaid flowchart.

use std::fmt::{self, Write};

use super::Graph;
use crate::text::Escaped;

pub(super) struct Mermaid<'a, K>(pub(super) &'a Graph<K>);

impl<K: fmt::Display> fmt::Display for Mermaid<'_, K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("flowchart BT\n")?;
        // Nodes go by number, since a key could be a keyword such as `end`.
        for (node, key) in self.0.keys.iter().enumerate() {
            writeln!(f, "    n{node}[\"{}\"]", Label(&Escaped(key).to_string()))?;
        }
        for (node, links) in self.0.links.iter().enumerate() {
            let mut dependencies = links.dependencies.clone();
            dependencies.sort_unstable();
            for dependency in dependencies {
                writeln!(f, "    n{node} --> n{dependency}")?;
            }
        }
        Ok(())
    }
}

/// Text for the inside of a quoted label.
///
/// Mermaid reads a label as HTML and as Markdown, and looks in it for icons, formulas and
/// directives. So all but letters, digits, and a separator between two of them, is written as an
/// entity code.
struct Label<'a>(&'a str);

impl fmt::Display for Label<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // An empty label is a syntax error.
        let text = if self.0.is_empty() { " " } else { self.0 };
        for (at, c) in text.char_indices() {
            let (before, after) = (&text[..at], &text[at + c.len_utf8()..]);
            let separates = matches!(c, ' ' | '-' | '_' | '/')
                && before.ends_with(char::is_alphanumeric)
                && after.starts_with(char::is_alphanumeric)
                // Any line that holds `direction TB` is taken for that statement, even in quotes.
                && !before.ends_with("direction");
            if c.is_alphanumeric() || separates {
                f.write_char(c)?;
            } else {
                write!(f, "#{};", u32::from(c))?;
            }
        }
        Ok(())
    }
}
