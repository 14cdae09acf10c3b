//! Saying what a write would change. Everything here blocks.

use std::time::Duration;
use std::{fs, io};

use similar::TextDiff;

use super::destination::{Access, Destination};
use crate::render::MAX_TEXT_BYTES;
use crate::text::printable;

const MAX_LINES: usize = 200;
const MAX_LINE_CHARS: usize = 1000;

/// After this long the search for the shortest diff gives a longer one.
const SEARCH: Duration = Duration::from_secs(1);

/// How the file differs from one that holds `bytes`, if it does. Of a private file no text is shown.
pub(super) fn describe(destination: &Destination, bytes: &[u8]) -> io::Result<Option<String>> {
    let wanted = destination.wanted_access()?;
    let text = str::from_utf8(bytes)
        .ok()
        .filter(|_| !destination.is_private);
    let Some(found) = destination.find()? else {
        let lines = [
            vec!["a new file".to_owned()],
            unified("", text.unwrap_or_default()),
        ];
        return Ok(Some(lines.concat().join("\n")));
    };
    let (has, lacking) = (Access::of(&found), wanted.lacking_in(&found));
    let mode = has.mode.zip(lacking.mode);
    let mut lines = Vec::from_iter(mode.map(|(old, new)| format!("mode {old:04o} -> {new:04o}")));
    for (part, ids) in [
        ("user", has.user.zip(lacking.user)),
        ("group", has.group.zip(lacking.group)),
    ] {
        lines.extend(ids.map(|(old, new)| format!("{part} {old} -> {new}")));
    }
    if !destination.holds(&found, bytes)? {
        let is_small = found.len() <= MAX_TEXT_BYTES as u64;
        match text
            .filter(|_| is_small)
            .map(|text| (fs::read_to_string(destination.path()), text))
        {
            Some((Ok(old), text)) => lines.extend(unified(&old, text)),
            _ if destination.is_private => {
                lines.push("it differs, and is made from a secret".into())
            }
            _ => lines.push(format!("{} bytes -> {} bytes", found.len(), bytes.len())),
        }
    }
    Ok((!lines.is_empty()).then(|| lines.join("\n")))
}

fn unified(old: &str, new: &str) -> Vec<String> {
    let diff = TextDiff::configure().timeout(SEARCH).diff_lines(old, new);
    let diff = diff.unified_diff().to_string();
    let mut lines = diff.split_terminator('\n');
    let mut shown = Vec::from_iter(lines.by_ref().take(MAX_LINES).map(shown));
    match lines.count() {
        0 => {}
        more => shown.push(format!("and {more} more lines")),
    }
    shown
}

/// A line is left out whole, since the half of a secret would not be masked.
fn shown(line: &str) -> String {
    match line.chars().nth(MAX_LINE_CHARS) {
        None => printable(line).into_owned(),
        Some(_) => {
            let sign: String = line.chars().take(1).collect();
            format!("{sign}(a line of {} bytes)", line.len() - sign.len())
        }
    }
}
