//! The files through which a token or a URL reaches another program.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;

use tempfile::NamedTempFile;

use super::{Listener, Token};
use crate::text::{decode, printable};

const MAX_FILE_BYTES: u64 = 1 << 20;

impl Token {
    /// Reads the token in a file, or makes one and writes it there for its owner alone to read.
    /// So a URL can be known before its listener starts. This blocks.
    ///
    /// A file with nothing in it, such as `mktemp` leaves, is given a token too.
    ///
    /// # Errors
    ///
    /// If the file cannot be read or written, or holds something else; it is then left as it is.
    pub fn load_or_create(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = path.as_ref();
        load_or_create(path).map_err(|error| explained("cannot use the token file", path, &error))
    }
}

impl Listener {
    /// Writes the URL for a token to a file, as one line for its owner alone to read. A reader
    /// sees all of it or none. This blocks.
    ///
    /// # Errors
    ///
    /// If the file cannot be written.
    pub fn write_url(&self, token: &Token, path: impl AsRef<Path>) -> io::Result<()> {
        let path = path.as_ref();
        replace(path, &self.url(token))
            .map_err(|error| explained("cannot write the URL to", path, &error))
    }
}

fn load_or_create(path: &Path) -> io::Result<Token> {
    match read_small(path) {
        Ok(bytes) if bytes.is_empty() && path.is_file() => {
            let token = Token::random()?;
            replace(path, token.reveal()).map(|()| token)
        }
        Ok(bytes) => parse_token(&bytes),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let token = Token::random()?;
            // This fails if another process got there first.
            match draft_beside(path, token.reveal())?.persist_noclobber(path) {
                Ok(_) => Ok(token),
                Err(failed) if failed.error.kind() == ErrorKind::AlreadyExists => {
                    parse_token(&read_small(path)?)
                }
                // Some file systems have no way to do that.
                Err(_) => replace(path, token.reveal()).map(|()| token),
            }
        }
        Err(error) => Err(error),
    }
}

fn parse_token(bytes: &[u8]) -> io::Result<Token> {
    let text = decode(bytes).map_err(|error| io::Error::new(ErrorKind::InvalidData, error))?;
    let token = text.trim().parse();
    token.map_err(|error| io::Error::new(ErrorKind::InvalidData, error))
}

fn replace(path: &Path, line: &str) -> io::Result<()> {
    // A pipe or a device is written to: a rename would destroy it. So is `/dev/stdout`, even when
    // it leads to a plain file.
    let is_descriptor = ["/dev/stdout", "/dev/stderr", "/dev/fd"]
        .iter()
        .any(|d| path.starts_with(d));
    if is_descriptor || fs::metadata(path).is_ok_and(|metadata| !metadata.is_file()) {
        let mut stream = OpenOptions::new().append(true).open(path)?;
        return stream.write_all(format!("{line}\n").as_bytes());
    }
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    draft_beside(&path, line)?.persist(&path)?;
    Ok(())
}

/// A complete file under a temporary name, which only its owner can read.
fn draft_beside(path: &Path, line: &str) -> io::Result<NamedTempFile> {
    let folder = path.with_file_name("");
    let mut draft = NamedTempFile::with_prefix_in(".stepclock-", folder)?;
    writeln!(draft, "{line}")?;
    draft.as_file().sync_data()?;
    Ok(draft)
}

/// Reads a file that ought to be small, and gives up early on one that is not.
pub(super) fn read_small(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(MAX_FILE_BYTES + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(io::Error::new(
            ErrorKind::FileTooLarge,
            "it is larger than 1 MiB",
        ));
    }
    Ok(bytes)
}

pub(super) fn shown(path: &Path) -> String {
    printable(&path.to_string_lossy()).into_owned()
}

fn explained(what: &str, path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{what} {}: {error}", shown(path)))
}
