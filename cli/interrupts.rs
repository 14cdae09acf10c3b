//! Turning Ctrl-C and its kin into the cancellation of a task.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::Poll;

use async_signal::{Signal, Signals};
use futures_lite::StreamExt;
use stepclock::{Interrupt, TaskRunner};
use stepclock_resources::command::Subreaper;

use crate::exit::Fatal;

/// Catches the Unix signals that ask us to stop, from when it is made.
pub(crate) struct Interrupts {
    signals: Signals,
    _subreaper: Subreaper,
}

/// How a task ended.
pub(crate) enum Ended<T> {
    ByItself(T),
    /// The number of the first Unix signal. Whatever the task made of it, this is the outcome.
    BySignal(i32),
}

impl Interrupts {
    pub(crate) fn catch() -> Result<Self, Fatal> {
        let hangup = (!is_ignored(Signal::Hup)).then_some(Signal::Hup);
        let signals = Signals::new(
            [Signal::Int, Signal::Term, Signal::Quit]
                .into_iter()
                .chain(hangup),
        );
        let cannot = |error| Fatal::failure(format!("cannot set up the process: {error}"));
        Ok(Self {
            signals: signals.map_err(cannot)?,
            _subreaper: Subreaper::install().map_err(cannot)?,
        })
    }

    /// Runs a task. The first signal cancels it and lets it clean up; a second Ctrl-C drops it,
    /// which kills its processes.
    pub(crate) fn run<T, E: From<Interrupt>, F: Future<Output = Result<T, E>> + ?Sized>(
        &mut self,
        mut runner: TaskRunner<F>,
        on_first_signal: impl Fn(),
    ) -> Ended<Result<T, E>> {
        let mut first = None;
        async_io::block_on(poll_fn(|context| {
            while let Poll::Ready(Some(Ok(signal))) = self.signals.poll_next(context) {
                match first {
                    None => {
                        first = Some(signal as i32);
                        on_first_signal();
                        runner.cancel();
                    }
                    // `timeout` and closing terminals send their signal twice, and mean it once.
                    Some(first) if matches!(signal, Signal::Int | Signal::Quit) => {
                        return Poll::Ready(Ended::BySignal(first));
                    }
                    Some(_) => {}
                }
            }
            let polled = Pin::new(&mut runner).poll(context);
            polled.map(|result| first.map_or(Ended::ByItself(result), Ended::BySignal))
        }))
    }

    /// Stops catching. Gives a signal that came after the task ended, which must not be lost.
    pub(crate) fn release(mut self) -> Option<i32> {
        let next = futures_lite::future::poll_once(self.signals.next());
        let signal = futures_lite::future::block_on(next)??.ok()?;
        Some(signal as i32)
    }
}

/// Whether we were started with this signal ignored, as by `nohup`. Only Linux tells.
fn is_ignored(signal: Signal) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal as i32 - 1) & 1 == 1)
}
