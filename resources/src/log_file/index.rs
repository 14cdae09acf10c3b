//! The index of a log: when each piece was written, and when a service started and ended.
//!
//! It is a stored format. A record has 16 bytes, in little-endian order:
//!
//! | Bytes | Hold |
//! |---|---|
//! | 4 | the length of the log at the time |
//! | 4 | the length of the output, an exit status or a signal's number |
//! | 7 | microseconds since 1970 |
//! | 1 | the kind: 0 output, 1 started, 2 exited, 3 killed, 4 stopped |

use std::fmt;
use std::fs::File;
use std::io::{self, Write};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::segment::read_range;

const RECORD_BYTES: usize = 16;

pub(super) struct Index {
    file: File,
    /// How many records it had when it was opened.
    count: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Record {
    pub(super) offset: u64,
    pub(super) time: SystemTime,
    pub(super) content: Content,
}

#[derive(Clone, Copy)]
pub(super) enum Content {
    Output { length: u32 },
    Event(Event),
}

/// What has happened to a service's process.
#[derive(Clone, Copy)]
pub(crate) enum Event {
    Started,
    Exited { status: i32 },
    Killed { signal: i32 },
    Stopped,
}

impl Index {
    pub(super) fn new(file: File) -> io::Result<Self> {
        let count = file.metadata()?.len() / RECORD_BYTES as u64;
        Ok(Self { file, count })
    }

    pub(super) fn count(&self) -> u64 {
        self.count
    }

    pub(super) fn bytes(&self) -> u64 {
        self.count * RECORD_BYTES as u64
    }

    pub(super) fn push(mut self, record: Record) -> io::Result<()> {
        self.file.write_all(&record.encode())
    }

    pub(super) fn clear(&self) -> io::Result<()> {
        self.file.set_len(0)
    }

    /// At most `most` records, from the one numbered `first`.
    pub(super) fn read(&self, first: u64, most: u64) -> io::Result<Vec<Record>> {
        let count = self.count.saturating_sub(first).min(most);
        let size = RECORD_BYTES as u64;
        let bytes = read_range(&self.file, first * size, count * size)?;
        let (records, _) = bytes.as_chunks();
        Ok(records.iter().map(Record::decode).collect())
    }

    pub(super) fn last(&self) -> io::Result<Option<Record>> {
        Ok(self.read(self.count.saturating_sub(1), 1)?.pop())
    }

    /// The number of the first record that `is_before` does not hold for.
    pub(super) fn search(&self, is_before: impl Fn(&Record) -> bool) -> io::Result<u64> {
        // What is asked for is nearly always recent, and then one read finds it.
        let mut high = self.count.saturating_sub(256);
        let recent = self.read(high, u64::MAX)?;
        if recent.first().is_some_and(&is_before) {
            return Ok(high + recent.partition_point(is_before) as u64);
        }
        let mut low = 0;
        while low < high {
            let middle = low.midpoint(high);
            if self.read(middle, 1)?.first().is_some_and(&is_before) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        Ok(low)
    }
}

impl Record {
    /// The length of the log after it.
    pub(super) fn end(self) -> u64 {
        match self.content {
            Content::Output { length } => self.offset + u64::from(length),
            Content::Event(_) => self.offset,
        }
    }

    fn encode(self) -> [u8; RECORD_BYTES] {
        let (kind, value): (u8, u32) = match self.content {
            Content::Output { length } => (0, length),
            Content::Event(Event::Started) => (1, 0),
            Content::Event(Event::Exited { status }) => (2, status.cast_unsigned()),
            Content::Event(Event::Killed { signal }) => (3, signal.cast_unsigned()),
            Content::Event(Event::Stopped) => (4, 0),
        };
        let since_1970 = self.time.duration_since(UNIX_EPOCH).unwrap_or_default();
        let mut bytes = [0; RECORD_BYTES];
        bytes[..4].copy_from_slice(&self.offset.to_le_bytes()[..4]);
        bytes[4..8].copy_from_slice(&value.to_le_bytes());
        bytes[8..15].copy_from_slice(&since_1970.as_micros().to_le_bytes()[..7]);
        bytes[15] = kind;
        bytes
    }

    /// A kind that a later version may add is read as no output.
    fn decode(bytes: &[u8; RECORD_BYTES]) -> Self {
        let number = |bytes: &[u8]| {
            let mut padded = [0; 8];
            padded[..bytes.len()].copy_from_slice(bytes);
            u64::from_le_bytes(padded)
        };
        let value = number(&bytes[4..8]) as u32;
        let content = match bytes[15] {
            0 => Content::Output { length: value },
            1 => Content::Event(Event::Started),
            2 => Content::Event(Event::Exited {
                status: value.cast_signed(),
            }),
            3 => Content::Event(Event::Killed {
                signal: value.cast_signed(),
            }),
            4 => Content::Event(Event::Stopped),
            _ => Content::Output { length: 0 },
        };
        Self {
            offset: number(&bytes[..4]),
            time: UNIX_EPOCH + Duration::from_micros(number(&bytes[8..15])),
            content,
        }
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Started => f.write_str("started"),
            Self::Exited { status } => write!(f, "exited with status {status}"),
            #[cfg(feature = "command")]
            Self::Killed { signal } => write!(f, "killed by {}", crate::command::name_of(*signal)),
            #[cfg(not(feature = "command"))]
            Self::Killed { signal } => write!(f, "killed by signal {signal}"),
            Self::Stopped => f.write_str("stopped"),
        }
    }
}
