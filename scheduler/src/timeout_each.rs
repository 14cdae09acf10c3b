//! A timeout for each item of a stream.

use std::panic::Location;
use std::task::Poll;
use std::time::Duration;

use futures_lite::{Stream, StreamExt, future};

use crate::point::{Answerer, Wait};
use crate::{Cx, Result};

/// Reads a stream, and times out when an item takes too long to come.
///
/// A timeout loses no item, and reading can go on after it.
///
/// ```
/// use std::time::Duration;
/// use futures_lite::{StreamExt, stream};
/// use stepclock::{FakeClock, TaskRunner, TimeoutEach};
///
/// let error = TaskRunner::with_clock(FakeClock::new(), async |cx| {
///     let lines = stream::iter(["booting", "installing"]).chain(stream::pending());
///     let mut lines = TimeoutEach::wait(Duration::from_secs(60), lines);
///     while let Some(line) = lines.next(cx).await? {
///         cx.note(line);
///     }
///     stepclock::ok(())
/// })
/// .run()
/// .unwrap_err();
/// assert!(error.to_string().contains("(installing; waiting for item 3)"));
/// ```
#[derive(Debug)]
pub struct TimeoutEach<S> {
    stream: S,
    limit: Duration,
    answerer: Answerer,
    items: u64,
}

impl<S: Stream + Unpin> TimeoutEach<S> {
    /// For a stream that another task feeds, such as a channel. Each read is a [`Cx::wait`].
    pub fn wait(limit: Duration, stream: S) -> Self {
        Self {
            stream,
            limit,
            answerer: Answerer::Task,
            items: 0,
        }
    }

    /// For a stream of real I/O, such as a socket. Each read is a [`Cx::io`].
    pub fn io(limit: Duration, stream: S) -> Self {
        Self {
            answerer: Answerer::World,
            ..Self::wait(limit, stream)
        }
    }

    /// The next item, or `None` at the end of the stream. The limit counts from this call.
    ///
    /// # Errors
    ///
    /// If the limit passes, or the task is interrupted.
    #[track_caller]
    pub fn next(&mut self, cx: &Cx) -> impl Future<Output = Result<Option<S::Item>>> {
        let location = Location::caller();
        async move {
            // A last poll on the losing side of a race could take an item, which the race would drop.
            let read = future::poll_fn(|context| match cx.interrupt() {
                Some(cause) if cause.is_for_race_loser() => Poll::Pending,
                _ => self.stream.poll_next(context),
            });
            let item = Wait::new(&cx.shared, self.answerer, read).at(location);
            let result = cx.timeout(self.limit, item).await;
            if let Ok(Some(_)) = result {
                self.items += 1;
            }
            result.map_err(|why| why.noting(format!("waiting for item {}", self.items + 1)))
        }
    }
}
