//! A resource's log, which never grows past a bound.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

/// A log in two files: the current one, and the one before it. Its methods block.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct LogFile(PathBuf);

/// How much of a log has been [read](LogFile::read_from). The default is none of it.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct LogPosition {
    /// Names a file whatever it is renamed to.
    file: Option<u64>,
    offset: u64,
}

impl LogFile {
    /// Once the current file is this long, it takes the place of the one before it.
    pub const MAX_BYTES: u64 = 8 << 20;

    /// The log whose current file is at `path`. Nothing is made until something is written.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    /// The current file.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Adds bytes to the end. The file is private to the user.
    ///
    /// # Errors
    ///
    /// If the file cannot be written or rotated.
    pub fn append(&self, bytes: &[u8]) -> io::Result<()> {
        let mut options = OpenOptions::new();
        options.create(true).append(true);
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let mut file = options.open(&self.0)?;
        if file.metadata()?.len() >= Self::MAX_BYTES {
            fs::rename(&self.0, self.older())?;
            file = options.open(&self.0)?;
        }
        file.write_all(bytes)
    }

    /// All that is kept, oldest first.
    ///
    /// # Errors
    ///
    /// If a file is there and cannot be read.
    pub fn read(&self) -> io::Result<Vec<u8>> {
        self.read_from(&mut LogPosition::default())
    }

    /// What is kept after `position`, which is moved to the end.
    ///
    /// # Errors
    ///
    /// As for [`read`](Self::read).
    pub fn read_from(&self, position: &mut LogPosition) -> io::Result<Vec<u8>> {
        self.read_at_most(position, u64::MAX)
    }

    /// As [`read_from`](Self::read_from), but no more than `limit` bytes.
    ///
    /// # Errors
    ///
    /// As for [`read`](Self::read).
    pub fn read_at_most(&self, position: &mut LogPosition, limit: u64) -> io::Result<Vec<u8>> {
        // The current one first: if it is rotated meanwhile, it is found twice and not missed.
        let mut files = Vec::<(File, LogPosition)>::new();
        for path in [self.0.clone(), self.older()] {
            if let Some(file) = or_default(File::open(path).map(Some))? {
                let end = LogPosition::at_end_of(&file.metadata()?);
                let is_again = end.file.is_some() && files.iter().any(|it| it.1.file == end.file);
                files.extend((!is_again).then_some((file, end)));
            }
        }
        let is_begun =
            |end: &LogPosition| end.file == position.file && end.offset >= position.offset;
        if let Some(begun) = files
            .iter()
            .position(|(_, end)| end.file.is_some() && is_begun(end))
        {
            files.truncate(begun + 1);
            files[begun].0.seek(SeekFrom::Start(position.offset))?;
        }
        let mut bytes = Vec::new();
        for (mut file, end) in files.into_iter().rev() {
            (&file)
                .take(limit - bytes.len() as u64)
                .read_to_end(&mut bytes)?;
            let offset = file.stream_position()?;
            *position = LogPosition { offset, ..end };
            if bytes.len() as u64 == limit {
                break;
            }
        }
        Ok(bytes)
    }

    /// The position after all that it holds now.
    pub fn end(&self) -> LogPosition {
        let found = fs::metadata(&self.0);
        found
            .map(|it| LogPosition::at_end_of(&it))
            .unwrap_or_default()
    }

    /// Removes both files.
    ///
    /// # Errors
    ///
    /// If a file is there and cannot be removed.
    pub fn remove(&self) -> io::Result<()> {
        or_default(fs::remove_file(self.older()))?;
        or_default(fs::remove_file(&self.0))
    }

    fn older(&self) -> PathBuf {
        let mut path = self.0.clone().into_os_string();
        path.push(".1");
        path.into()
    }
}

impl LogPosition {
    fn at_end_of(file: &Metadata) -> Self {
        Self {
            #[cfg(unix)]
            file: Some(std::os::unix::fs::MetadataExt::ino(file)),
            #[cfg(not(unix))]
            file: None,
            offset: file.len(),
        }
    }
}

fn or_default<T: Default>(result: io::Result<T>) -> io::Result<T> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(T::default()),
        result => result,
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_reader_gets_each_byte_once_across_a_rotation() {
        let scratch = tempfile::tempdir().unwrap();
        let (log, mut position) = (
            LogFile::new(scratch.path().join("log")),
            LogPosition::default(),
        );
        assert_eq!(log.read_from(&mut position).unwrap(), b"");
        log.append(&vec![b'.'; LogFile::MAX_BYTES as usize - 1])
            .unwrap();
        position = log.end();
        log.append(b"old").unwrap();
        log.append(b"new").unwrap();
        assert_eq!(fs::read(log.path()).unwrap(), b"new");
        assert_eq!(log.read_from(&mut position).unwrap(), b"oldnew");
        log.append(b"er").unwrap();
        assert_eq!(log.read_from(&mut position).unwrap(), b"er");
        assert_eq!(log.read_from(&mut position).unwrap(), b"");
    }
}
