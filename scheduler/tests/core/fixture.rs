//! What the tests share.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::{Poll, Wake, Waker};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use proptest::test_runner::{Config, RngSeed};
use stepclock::testing::Fault;
use stepclock::{Cx, FakeClock, Interrupt, TaskRunner};

pub(crate) const FOREVER: Duration = Duration::MAX;

pub(crate) const ALL_BUT_CRASH: [Fault; 5] = [
    Fault::Cancel,
    Fault::Timeout,
    Fault::LostAnswer,
    Fault::FailBefore,
    Fault::FailAfter,
];

pub(crate) const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub(crate) fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(2026),
        failure_persistence: None,
        ..Config::default()
    }
}

/// A task's error of its own, or an interrupt that it passed on.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Error {
    #[error("{0}")]
    Own(&'static str),
    #[error(transparent)]
    Interrupted(#[from] Interrupt),
}

impl Error {
    #[track_caller]
    pub(crate) fn interrupt(&self) -> &Interrupt {
        match self {
            Self::Interrupted(interrupt) => interrupt,
            Self::Own(error) => panic!("expected an interrupt, not {error:?}"),
        }
    }
}

/// Sleeps, and then gives `result`.
pub(crate) async fn after<T>(
    cx: &Cx,
    seconds: u64,
    result: Result<T, &'static str>,
) -> Result<T, Error> {
    cx.sleep(secs(seconds)).await?;
    result.map_err(Error::Own)
}

/// Sleeps until it is interrupted, and then takes so long to clean up.
pub(crate) async fn tidy<T>(cx: &Cx, seconds: u64) -> Result<T, Error> {
    let interrupt = cx.sleep(FOREVER).await.unwrap_err();
    cx.shield(cx.sleep(secs(seconds))).await?;
    Err(interrupt.into())
}

/// Runs a task on a fake clock, and gives its result and the whole seconds that it took.
pub(crate) fn timed<T, E: From<Interrupt>>(
    task: impl AsyncFnOnce(&Cx) -> Result<T, E>,
) -> (Result<T, E>, u64) {
    timed_within(FOREVER, task)
}

pub(crate) fn timed_within<T, E: From<Interrupt>>(
    timeout: Duration,
    task: impl AsyncFnOnce(&Cx) -> Result<T, E>,
) -> (Result<T, E>, u64) {
    let clock = FakeClock::new();
    let runner = TaskRunner::with_clock(clock.clone(), task);
    (runner.timeout(timeout).run(), clock.elapsed().as_secs())
}

pub(crate) fn seconds_in(cx: &Cx) -> u64 {
    cx.now().since_origin().as_secs()
}

/// Polls `future` with a waker that is not its scope's own.
pub(crate) async fn unordered<F: Future>(future: F) -> F::Output {
    let mut set = FuturesUnordered::from_iter([future]);
    set.next().await.unwrap()
}

#[track_caller]
pub(crate) fn ready<T>(poll: Poll<T>) -> T {
    match poll {
        Poll::Ready(value) => value,
        Poll::Pending => panic!("still pending"),
    }
}

/// The message with which `action` panics.
#[track_caller]
pub(crate) fn panic_of<T>(action: impl FnOnce() -> T) -> String {
    let Err(panic) = catch_unwind(AssertUnwindSafe(action)) else {
        panic!("it did not panic");
    };
    let literal = panic.downcast_ref::<&str>().map(ToString::to_string);
    literal.unwrap_or_else(|| *panic.downcast().unwrap())
}

/// Counts polls, drops or wakes.
#[derive(Clone, Default)]
pub(crate) struct Counter(Arc<AtomicUsize>);

impl Counter {
    pub(crate) fn get(&self) -> usize {
        self.0.load(SeqCst)
    }

    pub(crate) fn bump(&self) -> usize {
        self.0.fetch_add(1, SeqCst) + 1
    }

    pub(crate) fn on_drop(&self) -> impl Send + use<> {
        struct Guard(Counter);
        impl Drop for Guard {
            fn drop(&mut self) {
                self.0.bump();
            }
        }
        Guard(self.clone())
    }

    pub(crate) async fn polls_of<F: Future>(&self, future: F) -> F::Output {
        let mut future = pin!(future);
        poll_fn(|context| {
            self.bump();
            future.as_mut().poll(context)
        })
        .await
    }

    pub(crate) fn waker(&self) -> Waker {
        Arc::new(self.clone()).into()
    }
}

impl Wake for Counter {
    fn wake(self: Arc<Self>) {
        self.bump();
    }
}

/// Things that happened, in order.
#[derive(Default)]
pub(crate) struct Log(Mutex<Vec<String>>);

impl Log {
    pub(crate) fn push(&self, entry: impl ToString) {
        self.0.lock().unwrap().push(entry.to_string());
    }

    /// Adds `what@seconds`.
    pub(crate) fn stamp(&self, cx: &Cx, what: &str) {
        self.push(format!("{what}@{}", seconds_in(cx)));
    }

    /// Stamps its start, and succeeds after so long.
    pub(crate) async fn work(&self, cx: &Cx, name: &str, seconds: u64) -> Result<(), Error> {
        self.stamp(cx, name);
        after(cx, seconds, Ok(())).await
    }

    pub(crate) fn text(&self) -> String {
        self.0.lock().unwrap().join(" ")
    }
}

/// `text` with each source location replaced by `HERE`, if it is in `file`.
pub(crate) fn located(text: impl ToString, file: &str) -> String {
    let text = text.to_string();
    let mut pieces = text.split(file);
    let mut result = pieces.next().unwrap().to_owned();
    for piece in pieces {
        result += "HERE";
        result += piece.trim_start_matches(|c: char| c == ':' || c.is_ascii_digit());
    }
    result
}
