//! Writing on another thread, so that a reader who has stopped reading holds up no work.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{SendError, Sender, channel};
use std::thread;
use std::time::Duration;

use stepclock::{Cx, Watch};

/// How long a process that has been told to stop waits for its reader.
pub(crate) const PARTING: Duration = Duration::from_secs(2);

/// How far the reader may fall behind before lines are left out.
const MAX_BACKLOG_BYTES: u64 = 64 << 20;

/// About what a write that waits costs, beside its text.
const OVERHEAD_BYTES: u64 = 64;

type Write = Box<dyn FnOnce() + Send>;

/// Does writes in the order in which they were given.
pub(crate) struct Spool {
    sender: Sender<(u64, Write)>,
    meter: Arc<Meter>,
}

struct Meter {
    posted: AtomicU64,
    written: Watch<u64>,
    lost: AtomicU64,
}

impl Spool {
    /// Once the reader has caught up, `on_loss` is told how many writes were left out.
    pub(crate) fn new(on_loss: impl Fn(u64) + Send + 'static) -> Self {
        let (sender, writes) = channel::<(u64, Write)>();
        let meter = Arc::new(Meter {
            posted: AtomicU64::new(0),
            written: Watch::new(0),
            lost: AtomicU64::new(0),
        });
        let theirs = Arc::clone(&meter);
        // With no thread, nothing can be sent, and each write is done in place.
        let _ = thread::Builder::new().spawn(move || {
            for (bytes, write) in writes {
                write();
                if theirs.backlog() == bytes
                    && let lost @ 1.. = theirs.lost.swap(0, Relaxed)
                {
                    on_loss(lost);
                }
                theirs.written.update(|written| *written += bytes);
            }
        });
        Self { sender, meter }
    }

    /// For a write that is never left out, so the caller has to bound how many there are.
    pub(crate) fn post(&self, write: impl FnOnce() + Send + 'static) {
        self.send(OVERHEAD_BYTES, Box::new(write));
    }

    /// For a write of so many bytes, which is left out if the reader is too far behind.
    pub(crate) fn offer(&self, bytes: usize, write: impl FnOnce() + Send + 'static) {
        if self.meter.backlog() < MAX_BACKLOG_BYTES {
            self.send(OVERHEAD_BYTES + bytes as u64, Box::new(write));
        } else {
            self.meter.lost.fetch_add(1, Relaxed);
        }
    }

    /// Ends once all that has been given so far is written.
    pub(crate) async fn flush(&self, cx: &Cx) -> stepclock::Result<()> {
        let (posted, mut written) = (self.meter.posted.load(Relaxed), self.meter.written.reader());
        loop {
            match written.changed(cx).await? {
                now if *now >= posted => return Ok(()),
                now => written.acknowledge(&now),
            }
        }
    }

    fn send(&self, bytes: u64, write: Write) {
        self.meter.posted.fetch_add(bytes, Relaxed);
        if let Err(SendError((_, write))) = self.sender.send((bytes, write)) {
            write();
            self.meter.written.update(|written| *written += bytes);
        }
    }
}

impl Meter {
    fn backlog(&self) -> u64 {
        let written = self.written.latest().map_or(0, |written| *written);
        self.posted.load(Relaxed).saturating_sub(written)
    }
}

#[cfg(test)]
mod tests {
    use stepclock::TaskRunner;

    use super::*;

    #[test]
    fn a_reader_that_is_too_far_behind_loses_lines_and_is_told_how_many() {
        let ((seen, read), (resume, stall)) = (channel(), channel::<()>());
        let losses = seen.clone();
        let spool = Spool::new(move |lost| losses.send(format!("{lost} lost")).unwrap());
        let write = |text: &'static str| {
            let seen = seen.clone();
            move || seen.send(text.to_owned()).unwrap()
        };
        spool.post(move || stall.recv().unwrap());
        for line in ["a", "b", "c", "d"] {
            spool.offer(MAX_BACKLOG_BYTES as usize / 2, write(line));
        }
        spool.post(write("result"));
        resume.send(()).unwrap();
        TaskRunner::new(async |cx| spool.flush(cx).await)
            .run()
            .unwrap();
        assert_eq!(
            Vec::from_iter(read.try_iter()),
            ["a", "b", "result", "2 lost"]
        );
    }
}
