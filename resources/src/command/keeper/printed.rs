//! Looks for texts in a command's output, and makes a file for each that it finds.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::folder::create_private;
use crate::command::Stream;
use crate::sync::lock;
use crate::text::{Colours, Search, readable};

/// The file in a run's folder that says that the text with this number has been printed.
pub(crate) fn printed_flag(folder: &Path, number: usize) -> PathBuf {
    folder.join(format!("printed-{number}"))
}

/// The texts that have not been found yet.
pub(super) struct AwaitedTexts(Mutex<Vec<Awaited>>);

struct Awaited {
    number: usize,
    in_stdout: Search,
    in_stderr: Search,
}

impl AwaitedTexts {
    pub(super) fn new(texts: &[String]) -> Self {
        let awaited = texts.iter().enumerate().map(|(number, text)| Awaited {
            number,
            in_stdout: Search::new(text),
            in_stderr: Search::new(text),
        });
        Self(Mutex::new(awaited.collect()))
    }

    /// Colours do not hide a text.
    pub(super) fn feed(&self, stream: Stream, piece: &[u8], folder: impl Fn() -> PathBuf) {
        let mut awaited = lock(&self.0);
        if awaited.is_empty() {
            return;
        }
        let plain = piece.contains(&0x1b).then(|| without_colours(piece));
        let piece = plain.as_ref().map_or(piece, String::as_bytes);
        awaited.retain_mut(|it| {
            let search = match stream {
                Stream::Stdout => &mut it.in_stdout,
                Stream::Stderr => &mut it.in_stderr,
            };
            !(search.feed(piece) && create_private(&printed_flag(&folder(), it.number)).is_ok())
        });
    }
}

fn without_colours(piece: &[u8]) -> String {
    let text = String::from_utf8_lossy(piece);
    let lines = text.split('\n').map(|line| readable(line, Colours::Drop));
    Vec::from_iter(lines).join("\n")
}
