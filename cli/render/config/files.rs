//! Finds and reads the files that `-config` names.

use std::fs;
use std::path::Path;

use crate::render::hcl::{self, Setting};
use crate::text_file;

const MAX_MEBIBYTES: u64 = 4;

/// A link may lead back to its own folder.
const MAX_DEPTH: usize = 8;

/// Of a folder, it reads all that is inside in the order of the names, but for hidden files.
pub(super) fn read(path: &Path) -> Result<Vec<Setting>, String> {
    read_at(path, 0)
}

fn read_at(path: &Path, depth: usize) -> Result<Vec<Setting>, String> {
    let cannot = |error| format!("cannot read {}: {error}", path.display());
    if !path.is_dir() {
        let text = text_file::read(path, MAX_MEBIBYTES).map_err(cannot)?;
        return hcl::parse(&path.to_string_lossy(), &text);
    }
    if depth == MAX_DEPTH {
        return Err(format!(
            "{} is more than {MAX_DEPTH} folders deep",
            path.display()
        ));
    }
    let names =
        fs::read_dir(path).and_then(|entries| entries.map(|it| Ok(it?.file_name())).collect());
    let mut names: Vec<_> = names.map_err(cannot)?;
    names.sort();
    let mut settings = Vec::new();
    for name in names
        .iter()
        .filter(|it| !it.as_encoded_bytes().starts_with(b"."))
    {
        settings.extend(read_at(&path.join(name), depth + 1)?);
    }
    Ok(settings)
}
