//! Waits while the system is short of descriptors, processes or memory.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use rustix::io::Errno;
use stepclock::{Backoff, Cx};

use crate::text::Cannot;

/// Nothing announces that a shortage is over.
const BACKOFF: Backoff = Backoff::exponential(Duration::from_millis(10))
    .cap(Duration::from_secs(1))
    .jitter(0.5);

const SHORTAGES: [(Errno, &str); 4] = [
    (Errno::MFILE, "file descriptors"),
    (Errno::NFILE, "file descriptors"),
    (Errno::AGAIN, "processes"),
    (Errno::NOMEM, "memory"),
];

/// What the system has run out of.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shortage(&'static str);

impl Shortage {
    pub(crate) fn behind(error: &io::Error) -> Option<Self> {
        if let Some(Cannot { cause, .. }) = error.get_ref().and_then(|it| it.downcast_ref()) {
            return Self::behind(cause);
        }
        let errno = Errno::from_io_error(error)?;
        let found = SHORTAGES.iter().find(|(known, _)| *known == errno);
        found.map(|(_, what)| Self(what))
    }

    /// The one that another process has printed, as an error or in a panic.
    pub(super) fn named_in(message: &str) -> Option<Self> {
        let is_named = |errno: Errno| {
            let number = errno.raw_os_error();
            let forms = [format!("(os error {number})"), format!("code: {number},")];
            forms.iter().any(|form| message.contains(form))
        };
        let found = SHORTAGES.iter().find(|(errno, _)| is_named(*errno));
        found.map(|(_, what)| Self(what))
    }

    /// Pauses after so many failures in a row, and says why.
    pub(super) async fn pause(self, cx: &Cx, failures: u32) -> stepclock::Result<()> {
        cx.note(format!(
            "waiting its turn: the system is short of {}",
            self.0
        ));
        let slept = cx.sleep(BACKOFF.delay(cx, failures)).await;
        cx.note("");
        slept
    }
}

/// Does blocking work that is safe to repeat, and repeats it for as long as a shortage fails it.
pub(crate) async fn unblock<T: Send + 'static>(
    cx: &Cx,
    work: impl Fn() -> io::Result<T> + Send + Sync + 'static,
) -> stepclock::Result<io::Result<T>> {
    let work = Arc::new(work);
    let mut failures = 0;
    loop {
        let attempt = Arc::clone(&work);
        let result = cx.io(blocking::unblock(move || attempt())).await?;
        match result.as_ref().err().and_then(Shortage::behind) {
            Some(shortage) => shortage.pause(cx, failures).await?,
            None => return Ok(result),
        }
        failures = failures.saturating_add(1);
    }
}
