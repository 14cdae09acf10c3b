//! Reads a file that an option names.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// The file's text, without its byte order mark.
pub(crate) fn read(path: &Path, max_mebibytes: u64) -> io::Result<String> {
    let max_bytes = max_mebibytes << 20;
    let mut bytes = Vec::new();
    File::open(path)?
        .take(max_bytes + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() as u64 > max_bytes {
        return Err(io::Error::other(format!("it is over {max_mebibytes} MiB")));
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        return Err(io::Error::other("it is not UTF-8"));
    }
    Ok(text.into_owned())
}
