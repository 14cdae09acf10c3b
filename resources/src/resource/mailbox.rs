//! The signals of one handle of a stack.

use std::collections::HashSet;
use std::fmt;
use std::sync::{Arc, Mutex};

use event_listener::Event;
use stepclock::Cx;

use super::host::Entry;
use crate::sync::lock;
use crate::wait::{Counts, Handle, HandleError, Signal, SignalStatus, Signals};

/// The signals that a handle has stored, as a [`Handle`] to wait on. Clones share them.
#[derive(Clone)]
pub struct Mailbox(Arc<Shared>);

struct Shared {
    token: String,
    url: String,
    fold: Mutex<Fold>,
    changes: Event,
}

#[derive(Default)]
struct Fold {
    /// Every signal that stood at the last refold, and every row since.
    rows: Vec<Entry>,
    /// The fold of `rows`, unless a withdrawal or a clearing of failures has come since it was made.
    signals: Option<Signals>,
    /// The ids of the signals in `rows` that have not been withdrawn.
    senders: HashSet<String>,
    refusals: Option<(usize, String)>,
    withdrawals: u64,
    version: u64,
}

impl Mailbox {
    /// An empty mailbox. The engine makes these.
    pub fn new(token: impl Into<String>, url: impl Into<String>) -> Self {
        Self(Arc::new(Shared {
            token: token.into(),
            url: url.into(),
            fold: Mutex::default(),
            changes: Event::new(),
        }))
    }

    /// The secret that opens it.
    pub fn token(&self) -> &str {
        &self.0.token
    }

    /// Where its signals are sent. It is as secret as the token.
    pub fn url(&self) -> &str {
        &self.0.url
    }

    /// The signals that count now.
    pub fn received(&self) -> Signals {
        lock(&self.0.fold).signals().clone()
    }

    /// How many times a signal has been [withdrawn](super::Site::withdraw).
    pub fn withdrawals(&self) -> u64 {
        lock(&self.0.fold).withdrawals
    }

    /// Takes in a row that the engine has stored, and wakes whatever waits.
    pub fn apply(&self, entry: Entry) {
        self.change(|fold| {
            match &entry {
                Entry::Signal(signal) => {
                    fold.senders.extend(signal.given_id().map(str::to_owned));
                    if let Some(signals) = &mut fold.signals {
                        signals.push(signal.clone());
                    }
                }
                Entry::Withdrawal(id) => {
                    fold.senders.remove(id);
                    fold.withdrawals += 1;
                    fold.signals = None;
                }
                Entry::ClearFailures => fold.signals = None,
            }
            fold.rows.push(entry);
        });
    }

    /// Counts a request that the listener refused, so that a timeout can mention it.
    pub fn add_refusal(&self, reason: impl Into<String>) {
        self.change(|fold| {
            let (earlier, reason) = (fold.refusals.take().map_or(0, |r| r.0), reason.into());
            if let Some(signals) = &mut fold.signals {
                signals.add_refusals(1, &reason);
            }
            fold.refusals = Some((earlier + 1, reason));
        });
    }

    pub(super) fn has_heard_from(&self, id: &str) -> bool {
        lock(&self.0.fold).senders.contains(id)
    }

    fn change(&self, change: impl FnOnce(&mut Fold)) {
        let mut fold = lock(&self.0.fold);
        change(&mut fold);
        fold.version += 1;
        drop(fold);
        self.0.changes.notify(usize::MAX);
    }

    fn current_counts(&self) -> Counts {
        let mut fold = lock(&self.0.fold);
        let version = fold.version;
        fold.signals().counts().with_version(version)
    }
}

impl Fold {
    /// Refolding waits for a reader, so that a whole fleet's withdrawals cost one pass.
    fn signals(&mut self) -> &Signals {
        self.signals.get_or_insert_with(|| {
            let standing = standing(std::mem::take(&mut self.rows));
            self.rows = standing.iter().cloned().map(Entry::Signal).collect();
            let mut signals = Signals::from_iter(standing);
            if let Some((count, last)) = &self.refusals {
                signals.add_refusals(*count, last);
            }
            signals
        })
    }
}

/// The signals that no later row has taken back, in order.
fn standing(rows: Vec<Entry>) -> Vec<Signal> {
    let (mut withdrawn, mut has_cleared_failures) = (HashSet::new(), false);
    let mut standing = Vec::new();
    for row in rows.into_iter().rev() {
        match row {
            Entry::Withdrawal(id) => drop(withdrawn.insert(id)),
            Entry::ClearFailures => has_cleared_failures = true,
            Entry::Signal(signal)
                if has_cleared_failures && signal.status() == SignalStatus::Failure => {}
            Entry::Signal(signal) if signal.given_id().is_some_and(|id| withdrawn.contains(id)) => {
            }
            Entry::Signal(signal) => standing.push(signal),
        }
    }
    standing.reverse();
    standing
}

impl Handle for Mailbox {
    async fn counts(&self) -> Result<Counts, HandleError> {
        Ok(self.current_counts())
    }

    async fn signals(&self) -> Result<Signals, HandleError> {
        Ok(self.received())
    }

    async fn changed(&self, cx: &Cx, since: Counts) -> stepclock::Result<()> {
        let change = self.0.changes.listen();
        let is_same = self.current_counts() == since;
        cx.wait(async {
            if is_same {
                change.await;
            }
        })
        .await
    }
}

impl fmt::Debug for Mailbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Mailbox").field(&self.received()).finish()
    }
}
