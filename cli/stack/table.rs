//! Laying out results: rows in columns, and counts.

use std::fmt::Display;

use stepclock_resources::text::printable;
use unicode_width::UnicodeWidthStr;

/// A cell wider than this does not push out the cells of other rows.
const WIDEST: usize = 48;

/// Each row on a line, after `indent`. Control characters are escaped.
pub(crate) fn table<const N: usize>(
    indent: &str,
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let escaped = |row: [String; N]| row.map(|cell| printable(&cell).into_owned());
    let rows: Vec<_> = rows.into_iter().map(escaped).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        let widths = rows.iter().map(|row| row[column].width());
        widths.filter(|&width| width <= WIDEST).max().unwrap_or(0)
    });
    let line = |row: &[String; N]| {
        let cells = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| padded(cell, width) + "  ");
        format!("{indent}{}\n", cells.collect::<String>().trim_end())
    };
    rows.iter().map(line).collect()
}

/// The text, with spaces after it up to so many columns of a terminal.
pub(super) fn padded(text: &str, columns: usize) -> String {
    text.to_owned() + &" ".repeat(columns.saturating_sub(text.width()))
}

/// `2 created, 1 deleted`, leaving out what there is none of.
pub(super) fn tally(counts: impl IntoIterator<Item = (usize, impl Display)>) -> String {
    let some = counts.into_iter().filter(|&(count, _)| count > 0);
    let parts: Vec<_> = some
        .map(|(count, what)| format!("{count} {what}"))
        .collect();
    match parts[..] {
        [] => "no changes".to_owned(),
        _ => parts.join(", "),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_beside_wide_and_combining_characters() {
        let rows = [["数据库", "a"], ["cafe\u{301}", "b"]].map(|row| row.map(String::from));
        assert_eq!(table("", rows), "数据库  a\ncafe\u{301}    b\n");
    }
}
