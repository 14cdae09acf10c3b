//! Advice for a path that does not exist.

use std::fs;
use std::path::Path;

use crate::text::{nearest, printable};

/// The most names that are compared.
const MAX_NAMES: usize = 10_000;

/// How a message about a missing `path` in `directory` ends, if it is near one that exists. It blocks.
pub(super) fn suggestion(directory: &Path, path: &Path) -> Option<String> {
    let is_missing = |part: &&Path| !part.as_os_str().is_empty() && !directory.join(part).exists();
    let first_missing = path.ancestors().take_while(is_missing).last()?;
    let name = first_missing.file_name()?.to_str()?;
    let entries = fs::read_dir(directory.join(first_missing).with_file_name(".")).ok()?;
    let names = entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    let names = Vec::from_iter(names.take(MAX_NAMES));
    let mut meant = first_missing.with_file_name(nearest(name, names.iter().map(String::as_str))?);
    meant.extend(path.strip_prefix(first_missing).ok()?);
    Some(format!(
        "; did you mean \"{}\"?",
        printable(&meant.to_string_lossy())
    ))
}
