//! Group commit: what is added while one commit is under way goes together into the next.

use std::mem::take;
use std::sync::{Arc, Mutex, OnceLock};

use event_listener::{Event, EventListener};

use crate::sync::lock;

/// Any number of tasks add to a batch `B`. One task takes it, commits it, and tells them all the
/// outcome `R`.
pub(crate) struct GroupCommit<B, R> {
    state: Mutex<State<B, R>>,
    changed: Event,
}

struct State<B, R> {
    open: Option<(B, Receipt<R>)>,
    is_closed: bool,
}

/// Gives the outcome of one batch to everyone who added to it.
pub(crate) struct Receipt<R>(Arc<(OnceLock<R>, Event)>);

impl<B: Default, R> GroupCommit<B, R> {
    pub(crate) fn new() -> Self {
        Self {
            state: Mutex::new(State {
                open: None,
                is_closed: false,
            }),
            changed: Event::new(),
        }
    }

    pub(crate) fn add<T>(&self, add: impl FnOnce(&mut B) -> T) -> (T, Receipt<R>) {
        let mut state = lock(&self.state);
        let new = || (B::default(), Receipt(Arc::default()));
        let (batch, receipt) = state.open.get_or_insert_with(new);
        let added = (add(batch), Receipt(receipt.0.clone()));
        drop(state);
        self.changed.notify(1);
        added
    }

    /// Ends at the next `add` or `close`. Call it before [`take`](Self::take), to miss none.
    pub(crate) fn listen(&self) -> EventListener {
        self.changed.listen()
    }

    /// The open batch, if anything has been added. The caller must finish its receipt.
    pub(crate) fn take(&self) -> Option<(B, Receipt<R>)> {
        take(&mut lock(&self.state).open)
    }

    pub(crate) fn close(&self) {
        lock(&self.state).is_closed = true;
        self.changed.notify(1);
    }

    pub(crate) fn is_closed(&self) -> bool {
        lock(&self.state).is_closed
    }
}

impl<R> Receipt<R> {
    pub(crate) fn finish(self, outcome: R) {
        let (slot, finished) = &*self.0;
        slot.get_or_init(|| outcome);
        finished.notify(usize::MAX);
    }

    pub(crate) async fn outcome(&self) -> &R {
        let (slot, finished) = &*self.0;
        loop {
            let listener = finished.listen();
            match slot.get() {
                Some(outcome) => return outcome,
                None => listener.await,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_lite::future::{block_on, poll_once};

    use super::*;

    #[test]
    fn what_is_added_during_a_commit_shares_the_next_one() {
        let commits = GroupCommit::<Vec<u8>, &str>::new();
        let ((), first) = commits.add(|batch| batch.push(1));
        let (batch, receipt) = commits.take().unwrap();
        let later = [2, 3].map(|item| commits.add(|batch| batch.push(item)).1);
        receipt.finish("stored");

        assert_eq!((batch, *block_on(first.outcome())), (vec![1], "stored"));
        assert_eq!(block_on(poll_once(later[0].outcome())), None);
        assert_eq!(commits.take().unwrap().0, [2, 3]);
        assert!(commits.take().is_none());
    }
}
