//! A resource's log, which never grows past a bound.
//!
//! The log holds only what was written to it. The times, and a service's starts and ends, are in an
//! [`index`] beside it.

mod index;
mod segment;
#[cfg(all(test, feature = "command"))]
mod tests;

use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use stepclock::{Clock, SystemClock};

#[cfg(feature = "command")]
pub(crate) use self::index::Event;
use self::index::{Content, Index, Record};
use self::segment::{Point, Segment};

/// How often the files are opened again because they were rotated meanwhile.
const MAX_OPENS: usize = 8;

/// A log in two files: the current one, and the one before it. Its methods block.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct LogFile(PathBuf);

/// How much of a log has been [read](LogFile::read_at_most). The default is none of it.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct LogPosition {
    /// Names a file whatever it is renamed to.
    file: Option<u64>,
    offset: u64,
    /// The number of the next record in that file's index.
    record: u64,
}

/// A piece of a log with its time, from [`LogFile::read_entries`].
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct LogEntry {
    /// When it was written. It is `None` for logs from the first release of stepclock, which
    /// recorded no times.
    pub time: Option<SystemTime>,
    /// What was written, which need not be whole lines.
    pub bytes: Vec<u8>,
    /// Whether the bytes describe a start or an end of a service, and are not the service's output.
    pub is_event: bool,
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

    /// Adds bytes to the end, and records the time. The files are private to the user.
    ///
    /// # Errors
    ///
    /// If the file cannot be written or rotated.
    pub fn append(&self, bytes: &[u8]) -> io::Result<()> {
        let length = u32::try_from(bytes.len()).unwrap_or(u32::MAX);
        self.record(Content::Output { length })?.write_all(bytes)
    }

    /// Adds a line of its own, even if the last one is unfinished.
    pub(crate) fn append_line(&self, line: &str) -> io::Result<()> {
        let mut last = [b'\n'];
        let mut file = open_to_append(&self.0)?;
        if file.seek(SeekFrom::End(-1)).is_ok() {
            file.read_exact(&mut last)?;
        }
        let start = if last == [b'\n'] { "" } else { "\n" };
        self.append(format!("{start}{line}\n").as_bytes())
    }

    #[cfg(feature = "command")]
    pub(crate) fn add_event(&self, event: Event) -> io::Result<()> {
        self.record(Content::Event(event)).map(drop)
    }

    /// Adds a record to the index, and gives the file that it is about. The record comes before its
    /// bytes, so that a reader never finds bytes whose time is still on its way.
    fn record(&self, content: Content) -> io::Result<File> {
        let mut file = open_to_append(&self.0)?;
        let mut index = Index::new(open_to_append(&index_of(&self.0))?)?;
        // Read before the length, which another writer may be adding to.
        let last = index.last()?;
        let mut offset = file.metadata()?.len();
        if offset.max(index.bytes()) >= Self::MAX_BYTES {
            fs::rename(&self.0, self.older())?;
            fs::rename(index_of(&self.0), index_of(&self.older()))?;
            file = open_to_append(&self.0)?;
            index = Index::new(open_to_append(&index_of(&self.0))?)?;
            offset = 0;
        } else if last.is_some_and(|last| last.offset > offset) {
            // Someone has emptied or removed the log.
            index.clear()?;
        }
        let record = Record {
            offset,
            time: SystemClock.wall_time(),
            content,
        };
        // On a full disk, the output may still fit where its time does not.
        let _ = index.push(record);
        Ok(file)
    }

    /// All that is kept, oldest first.
    ///
    /// # Errors
    ///
    /// If a file is there and cannot be read.
    pub fn read(&self) -> io::Result<Vec<u8>> {
        self.read_at_most(&mut LogPosition::default(), u64::MAX)
    }

    /// Reads up to `limit` bytes after `position`, and moves `position` past them.
    ///
    /// # Errors
    ///
    /// As for [`read`](Self::read).
    pub fn read_at_most(&self, position: &mut LogPosition, limit: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        for segment in Segment::unread(self.segments(false)?, position) {
            segment.enter(position);
            let piece = segment.read(position.offset, limit - bytes.len() as u64)?;
            position.offset += piece.len() as u64;
            bytes.extend(piece);
            if bytes.len() as u64 == limit {
                break;
            }
        }
        Ok(bytes)
    }

    /// As [`read_at_most`](Self::read_at_most), with the times and the events. The result is empty
    /// only at the end of the log. `position` must be the default, or come from this method or
    /// [`seek`](Self::seek).
    ///
    /// # Errors
    ///
    /// As for [`read`](Self::read).
    pub fn read_entries(
        &self,
        position: &mut LogPosition,
        limit: u64,
    ) -> io::Result<Vec<LogEntry>> {
        for segment in Segment::unread(self.segments(true)?, position) {
            segment.enter(position);
            loop {
                let before = *position;
                let entries = segment.read_entries(position, limit)?;
                if !entries.is_empty() {
                    return Ok(entries);
                } else if *position == before {
                    break;
                }
            }
        }
        Ok(Vec::new())
    }

    /// The start of the first line that is among the `last_lines` and was written `since` that time.
    /// It reads little more than those lines.
    ///
    /// # Errors
    ///
    /// As for [`read`](Self::read).
    pub fn seek(
        &self,
        last_lines: Option<usize>,
        since: Option<SystemTime>,
    ) -> io::Result<LogPosition> {
        let segments = self.segments(true)?;
        let mut start = Point::default();
        if let Some(lines) = last_lines {
            start = Point::before_last_lines(&segments, lines)?;
        }
        if let Some(time) = since {
            start = start.max(Point::at_time(&segments, time)?);
        }
        Ok(start.position(&segments))
    }

    /// The files that there are, oldest first.
    fn segments(&self, with_index: bool) -> io::Result<Vec<Segment>> {
        let mut segments = Vec::new();
        for _ in 0..MAX_OPENS {
            // The current one first: if it is rotated meanwhile, it is found twice and not missed.
            let current = Segment::open(&self.0, true, with_index)?;
            let older = Segment::open(&self.older(), false, with_index)?;
            let current_file = current.as_ref().map(Segment::file_id);
            let older = older
                .filter(|older| older.file_id().is_none() || Some(older.file_id()) != current_file);
            // A log and its index are not renamed at the same instant.
            let is_consistent =
                !with_index || current_file.map_or(older.is_none(), |file| file == self.end().file);
            segments = older.into_iter().chain(current).collect();
            if is_consistent {
                break;
            }
        }
        Ok(segments)
    }

    /// The position after all that it holds now.
    pub fn end(&self) -> LogPosition {
        let found = fs::metadata(&self.0);
        found
            .map(|it| LogPosition::at_end_of(&it))
            .unwrap_or_default()
    }

    /// Removes its files.
    ///
    /// # Errors
    ///
    /// If a file is there and cannot be removed.
    pub fn remove(&self) -> io::Result<()> {
        for log in [self.older(), self.0.clone()] {
            or_default(fs::remove_file(index_of(&log)))?;
            or_default(fs::remove_file(log))?;
        }
        Ok(())
    }

    fn older(&self) -> PathBuf {
        self.0.with_added_extension("1")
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
            record: 0,
        }
    }
}

fn index_of(log: &Path) -> PathBuf {
    log.with_added_extension("times")
}

fn open_to_append(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options.create(true).read(true).append(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.open(path)
}

fn or_default<T: Default>(result: io::Result<T>) -> io::Result<T> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(T::default()),
        result => result,
    }
}
