//! Fetching a stack's files, from the disk or from where they were stored.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::bundle::{Bundle, join};
use super::limits::{self, in_mib};

/// Why a file has no text.
pub(super) enum Unreadable {
    Refused(String),
    /// It is not text. `before` is what could be read, which places the fault.
    Encoding {
        before: String,
        encoding: &'static str,
    },
}

enum Origin {
    Disk(PathBuf),
    Stored(Bundle),
}

/// Gives each file's text, and keeps what it gave.
pub(super) struct Reader {
    origin: Origin,
    pub(super) read: Bundle,
    bytes: usize,
}

impl Reader {
    pub(super) fn from_disk(file: &Path, environments: &[PathBuf]) -> Self {
        let folder = file.parent().unwrap_or(Path::new(""));
        let entry = file.strip_prefix(folder).unwrap_or(file);
        let environments = environments.iter().map(|path| relative(folder, path));
        Self {
            read: Bundle::named(entry.to_string_lossy().into(), environments.collect()),
            origin: Origin::Disk(folder.to_owned()),
            bytes: 0,
        }
    }

    pub(super) fn from_bundle(bundle: Bundle) -> Self {
        Self {
            read: Bundle::named(bundle.entry.clone(), bundle.environments.clone()),
            origin: Origin::Stored(bundle),
            bytes: 0,
        }
    }

    /// Gives all that it has read. From then on it has no files.
    pub(super) fn close(&mut self) -> Bundle {
        let nothing = Bundle::named(self.read.entry.clone(), Vec::new());
        std::mem::replace(self, Self::from_bundle(nothing)).read
    }

    /// What to call a file in a message: a path that works where the user is.
    pub(super) fn shown(&self, path: &str) -> String {
        match &self.origin {
            Origin::Disk(folder) => join(&folder.to_string_lossy(), path),
            Origin::Stored(_) => path.to_owned(),
        }
    }

    pub(super) fn text(&mut self, path: &str) -> Result<Arc<str>, Unreadable> {
        if let Some(text) = self.read.texts.get(path) {
            return Ok(text.clone());
        }
        if self.read.texts.len() >= limits::FILES {
            let limit = limits::FILES;
            return Err(refused(format!("a stack may have {limit} files")));
        }
        let text = match &self.origin {
            Origin::Disk(folder) => {
                let given = path == self.read.entry
                    || self.read.environments.iter().any(|known| known == path);
                decoded(&bytes_of(&folder.join(path), given)?)?
            }
            Origin::Stored(bundle) => {
                let text = bundle.texts.get(path).cloned();
                text.ok_or_else(|| refused("it is not among the stack's files"))?
            }
        };
        within_size(text.len() as u64)?;
        self.bytes += text.len();
        if self.bytes > limits::TOTAL_FILE_BYTES {
            let limit = in_mib(limits::TOTAL_FILE_BYTES);
            return Err(refused(format!("the stack's files are over {limit}")));
        }
        self.read.texts.insert(path.to_owned(), text.clone());
        Ok(text)
    }
}

fn refused(reason: impl Into<String>) -> Unreadable {
    Unreadable::Refused(reason.into())
}

impl From<io::Error> for Unreadable {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound => refused("there is no such file"),
            _ => refused(error.to_string()),
        }
    }
}

fn within_size(bytes: u64) -> Result<(), Unreadable> {
    if bytes > limits::FILE_BYTES as u64 {
        let limit = in_mib(limits::FILE_BYTES);
        return Err(refused(format!("it is over {limit}")));
    }
    Ok(())
}

/// A pipe is read only if the user `given` it: one that a template names might never end.
fn bytes_of(path: &Path, given: bool) -> Result<Vec<u8>, Unreadable> {
    let metadata = fs::metadata(path)?;
    if metadata.is_dir() {
        return Err(refused("it is a folder"));
    }
    if !metadata.is_file() && !given {
        return Err(refused("it is not a regular file"));
    }
    within_size(metadata.len())?;
    let mut bytes = Vec::new();
    let mut file = File::open(path)?.take(limits::FILE_BYTES as u64 + 1);
    file.read_to_end(&mut bytes)?;
    within_size(bytes.len() as u64)?;
    Ok(bytes)
}

fn decoded(bytes: &[u8]) -> Result<Arc<str>, Unreadable> {
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if !is_malformed {
        return Ok(text.into());
    }
    Err(Unreadable::Encoding {
        before: text
            .chars()
            .take_while(|&it| it != char::REPLACEMENT_CHARACTER)
            .collect(),
        encoding: encoding.name(),
    })
}

/// The path from `folder` to `file`, both being named from the current folder.
fn relative(folder: &Path, file: &Path) -> String {
    let real = |folder: &Path| Path::new(".").join(folder).canonicalize().ok();
    let found = || {
        let (from, to) = (real(folder)?, real(file.parent()?)?);
        let pairs = from.components().zip(to.components());
        let shared = pairs.take_while(|(ours, theirs)| ours == theirs).count();
        if shared <= 1 {
            return Some(to.join(file.file_name()?));
        }
        let up = from.components().skip(shared).map(|_| Component::ParentDir);
        let path: PathBuf = up.chain(to.components().skip(shared)).collect();
        Some(path.join(file.file_name()?))
    };
    let path = found().or_else(|| std::path::absolute(file).ok());
    join("", &path.as_deref().unwrap_or(file).to_string_lossy())
}
