//! The places where a change can make a path lead to other contents. Everything here blocks.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

#[derive(Debug, PartialEq)]
pub(crate) enum Spot {
    /// A folder on the way. Only its own move or removal matters, so a busy one wakes nobody.
    Folder(PathBuf),
    /// A name in a folder: a link, the file, or the first part of the path that is missing.
    Entry(PathBuf, OsString),
    /// The file itself, which may be written through another name.
    File(PathBuf),
    /// Every name in a folder.
    #[cfg(feature = "local")]
    Entries(PathBuf),
}

/// Walks an absolute path as the system would.
pub(super) fn trace(path: &Path) -> Vec<Spot> {
    let parts = |path: &Path| Vec::from_iter(path.iter().rev().map(OsString::from));
    let mut ahead = parts(path);
    let mut here = PathBuf::new();
    let mut spots = Vec::new();
    let mut links = 0;
    while let Some(part) = ahead.pop() {
        if part == ".." {
            here.pop();
            continue;
        }
        let next = here.join(&part);
        let kind = fs::symlink_metadata(&next).map(|found| found.file_type());
        if kind.as_ref().is_ok_and(|kind| kind.is_dir()) && !ahead.is_empty() {
            here = next.components().collect();
            spots.push(Spot::Folder(here.clone()));
            continue;
        }
        spots.push(Spot::Entry(here.clone(), part));
        match fs::read_link(&next) {
            Ok(target) if links < MAX_LINKS => {
                links += 1;
                ahead.extend(parts(&target));
            }
            _ => {
                if kind.is_ok_and(|kind| kind.is_file()) {
                    spots.push(Spot::File(next));
                }
                break;
            }
        }
    }
    spots
}
