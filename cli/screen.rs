//! Redraws a block of lines in place on a terminal.

use std::env;
use std::io::IsTerminal;
use std::os::fd::AsFd;

use rustix::{process, termios};
use unicode_width::UnicodeWidthStr;

/// Whether a stream leads to a terminal that can move its cursor.
pub(crate) fn can_redraw(stream: impl IsTerminal) -> bool {
    stream.is_terminal() && env::var_os("TERM").is_none_or(|name| name != "dumb")
}

/// A job in the background would draw over the user's prompt.
pub(crate) fn is_in_background(terminal: impl AsFd) -> bool {
    termios::tcgetpgrp(terminal).is_ok_and(|group| group != process::getpgrp())
}

/// The rows and the columns of a terminal.
pub(crate) fn size(terminal: impl AsFd) -> (usize, usize) {
    let size = termios::tcgetwinsize(terminal)
        .ok()
        .filter(|size| size.ws_col > 0);
    size.map_or((24, 80), |size| (size.ws_row.into(), size.ws_col.into()))
}

/// Replaces the `old` block with some lasting rows and the `new` one.
///
/// The cursor rests at the top of the block, and no row above it is ever erased. So what
/// another program prints, such as a server that `--run` left behind, stays on the screen.
pub(crate) fn repaint(old: &str, rows: &str, new: &str) -> String {
    let erase = if old.is_empty() { "" } else { "\r\x1b[J" };
    match new.lines().count() {
        0 => format!("{erase}{rows}"),
        height => format!("{erase}{rows}{new}\x1b[{height}A"),
    }
}

/// Cuts text to so many columns. It counts as a terminal with wide fonts does, so no row wraps.
pub(crate) fn clipped(text: &str, columns: usize) -> String {
    if text.width_cjk() <= columns {
        return text.to_owned();
    }
    let fits = |&end: &usize| text[..end].width_cjk() + 3 <= columns;
    let ends = text.char_indices().map(|(end, _)| end);
    let kept = &text[..ends.take_while(fits).last().unwrap_or(0)];
    format!("{kept}{}", &"..."[..columns.min(3)])
}
