//! A run as text.

use std::fmt;
use std::sync::{Arc, Mutex};

use crate::sync::lock;
use crate::{Event, Instant};

/// Records each named task's start, notes and end, as lines of time, task and event.
///
/// Times count from the first event. On a fake clock the same program gives the same text.
///
/// ```
/// use stepclock::{FakeClock, TaskRunner, testing::Timeline};
///
/// let timeline = Timeline::new();
/// TaskRunner::with_clock(FakeClock::new(), async |cx| cx.subtask("db", cx.tick()).await)
///     .on_event(timeline.observer())
///     .run()?;
/// assert_eq!(
///     timeline.to_string(),
///     "\
/// 0s      main: started
/// 0s      main/db: started
/// 1s      main/db: succeeded
/// 1s      main: succeeded
/// "
/// );
/// # stepclock::ok(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Timeline(Arc<Mutex<Vec<(Instant, String)>>>);

impl Timeline {
    /// An empty timeline. Clones share its lines.
    pub fn new() -> Self {
        Self::default()
    }

    /// An [observer](crate::TaskRunner::on_event) that writes here.
    pub fn observer(&self) -> impl Fn(&Event<'_>) + Send + Sync + use<> {
        let events = self.0.clone();
        move |event| lock(&events).push((event.time(), event.to_string()))
    }

    /// The text, with no more than the last `most` lines.
    pub(super) fn tail(&self, most: usize) -> String {
        let events = lock(&self.0);
        let left_out = events.len().saturating_sub(most);
        let heading = (left_out > 0).then(|| format!("… {left_out} earlier events\n"));
        let lines = events[left_out..].iter().map(|(time, event)| {
            let time = time.since(events[0].0).to_string();
            format!("{time:7} {event}\n")
        });
        heading.into_iter().chain(lines).collect()
    }
}

impl fmt::Display for Timeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.tail(usize::MAX))
    }
}
