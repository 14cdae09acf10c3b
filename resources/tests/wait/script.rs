//! A polled handle whose answers the test writes beforehand.

use std::future::pending;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use stepclock_resources::wait::{Counts, Handle, HandleError, Signal, Signals};

pub(crate) enum Answer {
    Holds(Signals),
    Transient(&'static str),
    Permanent(&'static str),
    Hangs,
}

pub(crate) fn holds(signals: impl IntoIterator<Item = Signal>) -> Answer {
    Answer::Holds(signals.into_iter().collect())
}

pub(crate) fn successes(count: usize) -> Answer {
    holds((0..count).map(|_| Signal::success()))
}

/// Each call of `counts` moves on to the next answer. The last one stays.
pub(crate) struct Script {
    answers: Vec<Answer>,
    polls: AtomicUsize,
    listings: AtomicUsize,
}

impl Script {
    pub(crate) fn new(answers: impl IntoIterator<Item = Answer>) -> Self {
        Self {
            answers: answers.into_iter().collect(),
            polls: 0.into(),
            listings: 0.into(),
        }
    }

    pub(crate) fn polls(&self) -> usize {
        self.polls.load(Relaxed)
    }

    pub(crate) fn listings(&self) -> usize {
        self.listings.load(Relaxed)
    }

    async fn answer(&self) -> Result<Signals, HandleError> {
        match &self.answers[self.polls().min(self.answers.len()) - 1] {
            Answer::Holds(signals) => Ok(signals.clone()),
            Answer::Transient(error) => Err(HandleError::transient(*error)),
            Answer::Permanent(error) => Err(HandleError::permanent(*error)),
            Answer::Hangs => pending().await,
        }
    }
}

impl Handle for Script {
    async fn counts(&self) -> Result<Counts, HandleError> {
        self.polls.fetch_add(1, Relaxed);
        Ok(self.answer().await?.counts())
    }

    async fn signals(&self) -> Result<Signals, HandleError> {
        self.listings.fetch_add(1, Relaxed);
        self.answer().await
    }
}
