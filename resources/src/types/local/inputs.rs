//! Summing up the files that a command reads. Everything here blocks.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::text::{Cannot, hex, printable};

/// These change by themselves, so `inputs: .` would rerun its command every time.
const PASSED_OVER: [&str; 2] = [".git", ".stepclock"];

/// A digest of `salt`, and of the names and contents of `inputs` and of all that is under them.
///
/// It is stored, and a different one reruns the command: the way it is made must never change.
pub(super) fn digest(directory: &Path, inputs: &[String], salt: &str) -> io::Result<String> {
    let mut pending: Vec<_> = inputs.iter().map(|it| (PathBuf::from(it), true)).collect();
    pending.sort();
    pending.dedup();
    let mut hasher = Sha256::new_with_prefix(Sha256::digest(salt));
    while let Some((name, is_listed)) = pending.pop() {
        let summed = sum(directory, &name, is_listed, &mut pending);
        let (kind, contents) = summed.map_err(|error| unreadable(&name, error))?;
        hasher.update(Sha256::digest(name.as_os_str().as_encoded_bytes()));
        hasher.update([kind]);
        hasher.update(contents.finalize());
    }
    Ok(hex(&hasher.finalize()))
}

/// A misspelt input would never rerun anything.
pub(super) fn require(directory: &Path, inputs: &[String]) -> io::Result<()> {
    inputs.iter().try_for_each(|input| {
        let found = fs::metadata(directory.join(input)).map(drop);
        found.map_err(|error| unreadable(input.as_ref(), error))
    })
}

/// Gives a letter for the kind of one entry, and its contents. A folder's go to `pending`.
fn sum(
    directory: &Path,
    name: &Path,
    is_listed: bool,
    pending: &mut Vec<(PathBuf, bool)>,
) -> io::Result<(u8, Sha256)> {
    let (path, mut contents) = (directory.join(name), Sha256::new());
    let kind = match fs::metadata(&path) {
        // A plan asks before the resource that makes the file has run.
        Err(error) if error.kind() == ErrorKind::NotFound => b'-',
        Ok(found) if found.is_file() => {
            let (mut file, mut piece) = (File::open(&path)?, vec![0; 64 * 1024]);
            while let length @ 1.. = file.read(&mut piece)? {
                contents.update(&piece[..length]);
            }
            b'f'
        }
        // A link to a folder may lead in a circle.
        _ if !is_listed && path.is_symlink() => {
            contents.update(fs::read_link(&path)?.as_os_str().as_encoded_bytes());
            b'l'
        }
        Ok(found) if found.is_dir() => {
            let entries = fs::read_dir(&path)?.map(|entry| Ok(entry?.file_name()));
            let mut names = entries.collect::<io::Result<Vec<_>>>()?;
            names.retain(|name| PASSED_OVER.iter().all(|other| name != other));
            names.sort();
            pending.extend(names.iter().map(|child| (name.join(child), false)));
            b'd'
        }
        // Reading a pipe or a device may never end.
        Ok(_) => b'?',
        Err(error) => return Err(error),
    };
    Ok((kind, contents))
}

fn unreadable(name: &Path, error: io::Error) -> io::Error {
    let name = name.to_string_lossy();
    Cannot::wrap(format!("read the input \"{}\"", printable(&name)), error)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn every_change_under_a_folder_changes_the_digest_and_nothing_else_does() {
        let scratch = tempfile::tempdir().unwrap();
        let at = |name: &str| scratch.path().join(name);
        let now = || digest(scratch.path(), &["src".into()], "").unwrap();
        let mut seen = HashSet::from([now()]);
        let changes: [&dyn Fn() -> io::Result<()>; 7] = [
            &|| fs::create_dir_all(at("src/deep")),
            &|| fs::write(at("src/deep/a"), ""),
            &|| fs::write(at("src/deep/a"), "1"),
            &|| fs::rename(at("src/deep/a"), at("src/deep/b")),
            &|| symlink("..", at("src/deep/up")),
            &|| symlink("../outside", at("src/link")),
            &|| fs::write(at("outside"), "2"),
        ];
        for (index, change) in changes.iter().enumerate() {
            change().unwrap();
            assert!(seen.insert(now()), "change {index}");
        }

        let before = now();
        fs::write(at("src/deep/b"), "1").unwrap();
        fs::create_dir(at("src/.stepclock")).unwrap();
        assert_eq!(now(), before);
    }

    #[test]
    fn the_order_of_the_inputs_does_not_matter() {
        let scratch = tempfile::tempdir().unwrap();
        fs::write(scratch.path().join("a"), "1").unwrap();
        let of = |inputs: [&str; 2]| digest(scratch.path(), &inputs.map(Into::into), "").unwrap();
        assert_eq!(of(["a", "b"]), of(["b", "a"]));
        assert_ne!(of(["a", "b"]), of(["a", "c"]));
    }
}
