//! Reads several logs in order of time.

use std::cmp::Reverse;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};
use std::fmt;
use std::mem::take;
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use stepclock::{Cx, Instant};
use stepclock_resources::resource::{LogEntry, LogFile, LogPosition};

use super::Logs;
use super::changes::Changes;
use super::masker::{Masker, Tail};
use crate::error::{Error, StoreError};
use crate::state::Secrets;

/// How much of each log is held at once, in bytes or in entries.
const PIECE_BYTES: u64 = 32 << 10;
const PIECE_ENTRIES: usize = 256;

/// A log holds about half as much. Unless it is followed, one that grows faster than it is read ends here.
const MAX_BYTES: u64 = 4 * LogFile::MAX_BYTES;

/// While a follower is behind with one log, it looks at the others this often.
const LOOK_INTERVAL: Duration = Duration::from_millis(250);

/// One line from a [`LogMerger`], with its stack's secrets masked.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct LogLine {
    resource: String,
    time: Option<SystemTime>,
    text: String,
    is_event: bool,
}

/// Gives the lines of a stack's logs in order of time. See [`merge_logs`](crate::Engine::merge_logs).
pub struct LogMerger {
    logs: Logs,
    masker: Masker,
    sources: BTreeMap<String, Source>,
    /// When the logs were last listed.
    last_look: Option<Instant>,
    /// Set if it follows the logs.
    changes: Option<Changes>,
}

/// How far one log has been read.
struct Source {
    file: LogFile,
    position: LogPosition,
    entries: VecDeque<LogEntry>,
    may_have_more: bool,
    bytes_read: u64,
    /// The line that has not ended, and the time of its latest part.
    line: Tail,
    line_time: Option<SystemTime>,
}

impl LogLine {
    /// The resource's name.
    pub fn resource(&self) -> &str {
        &self.resource
    }

    /// When the line ended. It is `None` for lines logged by the first release of stepclock, which
    /// recorded no times.
    pub fn time(&self) -> Option<SystemTime> {
        self.time
    }

    /// The line, without its line break. It may hold any character, so escape it for a terminal.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether it tells of a start or an end of a service, and is not the service's output.
    pub fn is_event(&self) -> bool {
        self.is_event
    }
}

impl LogMerger {
    pub(crate) fn new(logs: Logs) -> Self {
        Self {
            logs,
            masker: Masker::default(),
            sources: BTreeMap::new(),
            last_look: None,
            changes: None,
        }
    }

    /// Makes [`next`](Self::next) wait for more lines, so that it never returns `None`.
    ///
    /// # Errors
    ///
    /// If the folder for the logs cannot be made.
    pub async fn follow(&mut self, cx: &Cx) -> Result<(), Error> {
        self.changes = Some(Changes::of(cx, &self.logs).await?);
        Ok(())
    }

    /// The next lines, or `None` after the last.
    ///
    /// # Errors
    ///
    /// If the state or a log cannot be read, or the task is interrupted. Lines are then lost, so read
    /// no further.
    pub async fn next(&mut self, cx: &Cx) -> Result<Option<Vec<LogLine>>, Error> {
        loop {
            let is_drained = self.sources.values().all(Source::is_drained);
            let must_look = match (&self.changes, self.last_look) {
                (_, None) => true,
                (None, Some(_)) if is_drained => return Ok(None),
                (None, Some(_)) => false,
                (Some(changes), Some(_)) if is_drained => changes.next(cx).await.map(|()| true)?,
                (Some(_), Some(last)) => cx.now() - last >= LOOK_INTERVAL,
            };
            let lines = self.read(cx, must_look).await?;
            if !lines.is_empty() {
                return Ok(Some(lines));
            }
        }
    }

    async fn read(&mut self, cx: &Cx, must_look: bool) -> Result<Vec<LogLine>, Error> {
        let is_first = self.last_look.is_none();
        if must_look {
            self.last_look = Some(cx.now());
        }
        let follows = self.changes.is_some();
        let logs = self.logs.clone();
        let mut sources = take(&mut self.sources);
        let fill = move || {
            if must_look {
                look(&logs, &mut sources, is_first)?;
            }
            for source in sources.values_mut() {
                source.fill(follows)?;
            }
            Ok::<_, StoreError>(sources)
        };
        let mut sources = self.logs.store.offload(cx, fill).await??;
        let secrets = self.masker.secrets(cx, &self.logs).await?;
        let merge = move || (merge(&mut sources, &secrets, follows), sources);
        let lines;
        (lines, self.sources) = self.logs.store.offload(cx, merge).await?;
        Ok(lines)
    }
}

/// Lists the logs. One that is new since the first look is read from its start. It blocks.
fn look(
    logs: &Logs,
    sources: &mut BTreeMap<String, Source>,
    is_first: bool,
) -> Result<(), StoreError> {
    for (path, file) in logs.files()? {
        match sources.entry(path) {
            Entry::Occupied(known) => known.into_mut().may_have_more = true,
            Entry::Vacant(new) if is_first => {
                new.insert(Source::new(logs.query.start_in(&file)?, file));
            }
            Entry::Vacant(new) => {
                new.insert(Source::new(LogPosition::default(), file));
            }
        }
    }
    Ok(())
}

/// Takes entries in order of time, until a log has to be read further to know which comes next.
fn merge(
    sources: &mut BTreeMap<String, Source>,
    secrets: &Mutex<Secrets>,
    follows: bool,
) -> Vec<LogLine> {
    let mut sources = Vec::from_iter(sources.iter_mut());
    let head = |place: usize, source: &Source| Some(Reverse((source.entries.front()?.time, place)));
    let heads = sources
        .iter()
        .enumerate()
        .filter_map(|(place, (_, source))| head(place, source));
    let mut heads = BinaryHeap::from_iter(heads);
    let mut lines = Vec::new();
    while let Some(Reverse((_, place))) = heads.pop() {
        let (path, source) = &mut sources[place];
        source.take_entry(path, secrets, &mut lines);
        match head(place, source) {
            Some(next) => heads.push(next),
            None if source.may_have_more => return lines,
            None if follows => {}
            None => source.take_lines(path, secrets, true, &mut lines),
        }
    }
    // A log whose last piece was full has been seen to end only now.
    for (path, source) in sources.into_iter().filter(|_| !follows) {
        source.take_lines(path, secrets, true, &mut lines);
    }
    lines
}

impl Source {
    fn new(position: LogPosition, file: LogFile) -> Self {
        Self {
            file,
            position,
            entries: VecDeque::new(),
            may_have_more: true,
            bytes_read: 0,
            line: Tail::default(),
            line_time: None,
        }
    }

    fn is_drained(&self) -> bool {
        self.entries.is_empty() && !self.may_have_more
    }

    /// Reads a piece, if it holds none. It blocks.
    fn fill(&mut self, follows: bool) -> Result<(), StoreError> {
        if !self.entries.is_empty() {
            return Ok(());
        }
        let enough = self.bytes_read + PIECE_BYTES;
        while self.may_have_more && self.bytes_read < enough && self.entries.len() < PIECE_ENTRIES {
            let entries = self.file.read_entries(&mut self.position, PIECE_BYTES);
            let entries = entries.map_err(|error| StoreError::io(self.file.path(), &error))?;
            self.bytes_read += entries.iter().map(|it| it.bytes.len() as u64).sum::<u64>();
            self.may_have_more = !entries.is_empty() && (follows || self.bytes_read < MAX_BYTES);
            self.entries.extend(entries);
        }
        Ok(())
    }

    fn take_entry(&mut self, path: &str, secrets: &Mutex<Secrets>, lines: &mut Vec<LogLine>) {
        let Some(entry) = self.entries.pop_front() else {
            return;
        };
        if !entry.is_event {
            self.line.push(&entry.bytes);
            self.line_time = entry.time;
            return self.take_lines(path, secrets, false, lines);
        }
        // A process that has ended will not finish its line.
        self.take_lines(path, secrets, true, lines);
        lines.push(LogLine {
            resource: path.to_owned(),
            time: entry.time,
            text: String::from_utf8_lossy(&entry.bytes).into_owned(),
            is_event: true,
        });
    }

    fn take_lines(
        &mut self,
        path: &str,
        secrets: &Mutex<Secrets>,
        is_last: bool,
        lines: &mut Vec<LogLine>,
    ) {
        for text in self.line.take(secrets, is_last).lines() {
            lines.push(LogLine {
                resource: path.to_owned(),
                time: self.line_time,
                text: text.to_owned(),
                is_event: false,
            });
        }
    }
}

impl fmt::Debug for LogMerger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("LogMerger").field(&self.logs.query).finish()
    }
}
