//! Reads one of a log's two files, and finds places in them. Everything here blocks.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::time::SystemTime;

use super::index::{Content, Index, Record};
use super::{LogEntry, LogPosition, index_of, or_default};

/// The most records that are read at once.
const MAX_RECORDS: u64 = 1024;

/// A search for line breaks reads the first amount, and then doubles it up to the second.
const FIRST_BLOCK_BYTES: u64 = 2 << 10;
const MAX_BLOCK_BYTES: u64 = 256 << 10;

/// One file, as it was when it was opened.
pub(super) struct Segment {
    file: File,
    metadata: Metadata,
    index: Option<Index>,
    /// Whether it may still grow.
    is_current: bool,
}

/// A place in a log's segments. A later place is greater.
#[derive(Clone, Copy, Default, Eq, Ord, PartialEq, PartialOrd)]
pub(super) struct Point {
    segment: usize,
    offset: u64,
    record: u64,
}

pub(super) fn read_range(mut file: &File, offset: u64, length: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(length as usize);
    if length > 0 {
        file.seek(SeekFrom::Start(offset))?;
        file.take(length).read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

impl Segment {
    pub(super) fn open(
        path: &Path,
        is_current: bool,
        with_index: bool,
    ) -> io::Result<Option<Self>> {
        let Some(file) = or_default(File::open(path).map(Some))? else {
            return Ok(None);
        };
        // Taken before the index is opened, so that the index covers all of this length.
        let metadata = file.metadata()?;
        let mut index = None;
        if with_index {
            index = or_default(File::open(index_of(path)).and_then(Index::new).map(Some))?;
        }
        Ok(Some(Self {
            file,
            metadata,
            index,
            is_current,
        }))
    }

    pub(super) fn file_id(&self) -> Option<u64> {
        LogPosition::at_end_of(&self.metadata).file
    }

    /// The segment that `position` is in and those after it, or all if it is in none.
    pub(super) fn unread(mut segments: Vec<Self>, position: &LogPosition) -> Vec<Self> {
        let first = segments.iter().position(|it| it.contains(position));
        segments.split_off(first.unwrap_or(0))
    }

    fn contains(&self, position: &LogPosition) -> bool {
        position.file.is_some()
            && position.file == self.file_id()
            && position.offset <= self.metadata.len()
    }

    /// Moves a position that is not in this segment to its start.
    pub(super) fn enter(&self, position: &mut LogPosition) {
        if !self.contains(position) {
            *position = LogPosition {
                file: self.file_id(),
                ..LogPosition::default()
            };
        }
    }

    pub(super) fn read(&self, offset: u64, limit: u64) -> io::Result<Vec<u8>> {
        let length = self.metadata.len().saturating_sub(offset).min(limit);
        read_range(&self.file, offset, length)
    }

    fn records(&self, first: u64, most: u64) -> io::Result<Vec<Record>> {
        match &self.index {
            Some(index) => index.read(first, most),
            None => Ok(Vec::new()),
        }
    }

    fn search(&self, is_before: impl Fn(&Record) -> bool) -> io::Result<u64> {
        self.index.as_ref().map_or(Ok(0), |it| it.search(is_before))
    }

    /// Bytes that no record covers have no time.
    pub(super) fn read_entries(
        &self,
        position: &mut LogPosition,
        limit: u64,
    ) -> io::Result<Vec<LogEntry>> {
        let start = position.offset;
        let bytes = self.read(start, limit)?;
        let stop = start + bytes.len() as u64;
        let may_have_more = self.is_current || stop < self.metadata.len();
        let output = |position: &mut LogPosition, end: u64, time| {
            let from = position.offset;
            position.offset = end.clamp(from, stop);
            (position.offset > from).then(|| LogEntry {
                time,
                bytes: bytes[(from - start) as usize..(position.offset - start) as usize].to_vec(),
                is_event: false,
            })
        };

        let mut entries = Vec::new();
        // One more is read, to see where the last one ends.
        let records = self.records(position.record, MAX_RECORDS + 1)?;
        for (place, record) in records.iter().enumerate() {
            if place as u64 == MAX_RECORDS {
                return Ok(entries);
            }
            // A write that failed has left a record of more than is there.
            let next_offset = records.get(place + 1).map_or(u64::MAX, |next| next.offset);
            let end = record.end().min(next_offset);
            entries.extend(output(position, record.offset, None));
            entries.extend(output(position, end, Some(record.time)));
            if end > stop && may_have_more {
                return Ok(entries);
            }
            if let Content::Event(event) = record.content {
                entries.push(LogEntry {
                    time: Some(record.time),
                    bytes: event.to_string().into_bytes(),
                    is_event: true,
                });
            }
            position.record += 1;
        }
        entries.extend(output(position, stop, None));
        Ok(entries)
    }
}

impl Point {
    pub(super) fn position(self, segments: &[Segment]) -> LogPosition {
        LogPosition {
            file: segments.get(self.segment).and_then(Segment::file_id),
            offset: self.offset,
            record: self.record,
        }
    }

    /// A last line that has not ended is always among them, so that no secret is cut in two.
    pub(super) fn before_last_lines(segments: &[Segment], lines: usize) -> io::Result<Self> {
        let Some(last) = segments.iter().rposition(|it| it.metadata.len() > 0) else {
            return Ok(Self::default());
        };
        let length = segments[last].metadata.len();
        // A line break at the very end begins no line.
        let end = if lines == 0 { length } else { length - 1 };
        Self::after_break(segments, last, end, lines.max(1))
    }

    pub(super) fn at_time(segments: &[Segment], time: SystemTime) -> io::Result<Self> {
        let mut point = Self::default();
        for (place, segment) in segments.iter().enumerate() {
            let record = segment.search(|record| record.time < time)?;
            let length = segment.metadata.len();
            let count = segment.index.as_ref().map_or(0, Index::count);
            let timed_length = segment
                .records(count.saturating_sub(1), 1)?
                .pop()
                .map_or(0, Record::end);
            let found = match segment.records(record, 1)?.pop() {
                Some(first) => Some(first.offset.min(length)),
                // All that is known of bytes with no time is when the last of them was written.
                None if timed_length < length && segment.metadata.modified()? >= time => {
                    Some(timed_length)
                }
                None => None,
            };
            point = Self {
                segment: place,
                offset: found.unwrap_or(length),
                record,
            };
            if found.is_some() {
                break;
            }
        }
        if segments.is_empty() {
            return Ok(point);
        }
        let line = Self::after_break(segments, point.segment, point.offset, 1)?;
        let is_line_start = point.offset == line.offset && point.segment == line.segment;
        Ok(if is_line_start { point } else { line })
    }

    /// Goes back from `end` in one segment to just after so many line breaks, or to the start.
    fn after_break(
        segments: &[Segment],
        last: usize,
        mut end: u64,
        mut breaks: usize,
    ) -> io::Result<Self> {
        let mut block_bytes = FIRST_BLOCK_BYTES;
        for (place, segment) in segments[..=last].iter().enumerate().rev() {
            if place < last {
                end = segment.metadata.len();
            }
            while end > 0 {
                let start = end.saturating_sub(block_bytes);
                let block = segment.read(start, end - start)?;
                for at in memchr::memrchr_iter(b'\n', &block) {
                    breaks -= 1;
                    if breaks == 0 {
                        let offset = start + at as u64 + 1;
                        let record =
                            segment.search(|it| it.offset < offset && it.end() <= offset)?;
                        return Ok(Self {
                            segment: place,
                            offset,
                            record,
                        });
                    }
                }
                end = start;
                block_bytes = MAX_BLOCK_BYTES.min(block_bytes * 2);
            }
        }
        Ok(Self::default())
    }
}
