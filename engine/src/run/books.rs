//! What is owed for changes, and which of it may be paid now.
//!
//! A debt is stored before its change is made, and may be paid once the change has ended. If that
//! was in a run, it is held until the run [releases](Books::release) it, so that the changes of one
//! run are followed together.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use stepclock::{Backoff, Cx, Instant};

use crate::course::{Debt, Duty};

const BACKOFF: Backoff = Backoff::exponential(Duration::from_secs(1)).cap(Duration::from_secs(60));

#[derive(Default)]
pub(super) struct Books {
    accounts: BTreeMap<Duty, Account>,
    /// The changes under way, by number, each with what it owes.
    changes: BTreeMap<u64, Vec<Duty>>,
    latest_change: u64,
    /// Whether a debt has been added since they were last given to the journal.
    pub(super) is_ahead: bool,
    /// The paths of the resources that reload on others.
    pub(super) followers: BTreeSet<String>,
    /// Where each live resource is in the stack file, and in the files around that.
    pub(super) positions: HashMap<String, Vec<usize>>,
}

struct Account {
    debt: Debt,
    /// How many of its changes are under way.
    open: usize,
    state: State,
    failures: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// No change has ended since it was last paid.
    Early,
    Held,
    Due,
    Failed {
        until: Instant,
    },
}

impl Books {
    pub(super) fn new(debts: &[Debt]) -> Self {
        let account = |debt: &Debt| (debt.duty.clone(), Account::new(debt.clone(), State::Held));
        Self {
            accounts: debts.iter().map(account).collect(),
            ..Self::default()
        }
    }

    pub(super) fn debts(&self) -> impl Iterator<Item = &Debt> {
        self.accounts.values().map(|account| &account.debt)
    }

    pub(super) fn debt(&self, duty: &Duty) -> Option<&Debt> {
        self.accounts.get(duty).map(|account| &account.debt)
    }

    pub(super) fn begin_change(&mut self) -> u64 {
        self.latest_change += 1;
        self.changes.insert(self.latest_change, Vec::new());
        self.latest_change
    }

    pub(super) fn latest_change(&self) -> u64 {
        self.latest_change
    }

    pub(super) fn has_change_up_to(&self, number: u64) -> bool {
        self.changes.range(..=number).next().is_some()
    }

    pub(super) fn owe(&mut self, change: u64, duty: Duty, key: String) {
        let account = self.accounts.entry(duty.clone()).or_insert_with(|| {
            let debt = Debt {
                duty: duty.clone(),
                key: String::new(),
                version: 0,
                failure: String::new(),
            };
            Account::new(debt, State::Early)
        });
        self.is_ahead = true;
        account.debt.key = key;
        account.debt.version += 1;
        match self.changes.get_mut(&change) {
            Some(owed) => {
                account.open += 1;
                owed.push(duty);
            }
            None => account.state = State::Due,
        }
    }

    pub(super) fn end_change(&mut self, number: u64, is_in_run: bool) {
        for duty in self.changes.remove(&number).unwrap_or_default() {
            if let Some(account) = self.accounts.get_mut(&duty) {
                account.open -= 1;
                account.debt.version += 1;
                let is_held = is_in_run && account.state != State::Due;
                account.state = if is_held { State::Held } else { State::Due };
            }
        }
    }

    pub(super) fn release(&mut self, is_released: impl Fn(&Duty) -> bool) {
        for (duty, account) in &mut self.accounts {
            if account.state == State::Held && is_released(duty) {
                account.state = State::Due;
            }
        }
    }

    /// Has what failed tried again by the run that begins.
    pub(super) fn hold_failures(&mut self) {
        for account in self.accounts.values_mut() {
            if matches!(account.state, State::Failed { .. }) {
                account.state = State::Held;
            }
        }
    }

    /// The debts that wait for a retry.
    pub(super) fn failed(&self) -> impl Iterator<Item = &Debt> {
        let accounts = self.accounts.values();
        let failed = accounts.filter(|account| matches!(account.state, State::Failed { .. }));
        failed.map(|account| &account.debt)
    }

    /// The commands in file order, and then the reloads.
    pub(super) fn due(&self, now: Instant) -> Vec<Debt> {
        let due = self
            .accounts
            .values()
            .filter(|account| match account.state {
                State::Failed { until } => until <= now,
                state => state == State::Due,
            });
        let mut due = Vec::from_iter(due.map(|account| account.debt.clone()));
        due.sort_by_key(|debt| {
            let is_reload = matches!(debt.duty, Duty::Reload(_));
            (is_reload, self.positions.get(debt.duty.path()))
        });
        due
    }

    pub(super) fn next_retry(&self, now: Instant) -> Option<Instant> {
        let times = self
            .accounts
            .values()
            .filter_map(|account| match account.state {
                State::Failed { until } if until > now => Some(until),
                _ => None,
            });
        times.min()
    }

    /// Records that the duty was done, as of when `paid` was read. Gives whether it had failed.
    pub(super) fn settle(&mut self, paid: &Debt) -> bool {
        let Some(account) = self.accounts.get_mut(&paid.duty) else {
            return false;
        };
        let had_failed = !std::mem::take(&mut account.debt.failure).is_empty();
        account.failures = 0;
        let is_latest = account.debt.version == paid.version;
        if is_latest && account.open == 0 {
            self.accounts.remove(&paid.duty);
        } else if is_latest {
            account.state = State::Early;
        }
        had_failed
    }

    pub(super) fn fail(&mut self, cx: &Cx, tried: &Debt, failure: String) {
        if let Some(account) = self.accounts.get_mut(&tried.duty) {
            // A change that came meanwhile may be the cure, so it does not wait.
            if account.debt.version == tried.version {
                let until = cx.now() + BACKOFF.delay(cx, account.failures);
                account.state = State::Failed { until };
            }
            account.debt.failure = failure;
            account.failures = account.failures.saturating_add(1);
        }
    }

    /// Forgets all about the paths at which there is nothing any more.
    pub(super) fn prune(&mut self, exists: impl Fn(&str) -> bool) {
        self.accounts
            .retain(|duty, account| account.open > 0 || exists(duty.path()));
        self.followers.retain(|path| exists(path));
        self.positions.retain(|path, _| exists(path));
    }
}

impl Account {
    fn new(debt: Debt, state: State) -> Self {
        Self {
            debt,
            open: 0,
            state,
            failures: 0,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use stepclock::{Clock, FakeClock};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(7),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        /// Two files change and one service reloads, interleaved in any way, with crashes.
        #[test]
        fn no_change_is_left_without_a_reload_that_began_after_it(
            moves in prop::collection::vec(0..5usize, 0..40),
        ) {
            let (duty, now) = (Duty::Reload("web".into()), FakeClock::new().now());
            let (mut books, mut writing) = (Books::default(), [None; 2]);
            let (mut written, mut loaded, mut reloading) = (0, 0, None);
            for next in moves.into_iter().chain([4, 2, 3]) {
                match next {
                    0 | 1 => match writing[next].take() {
                        Some(change) => {
                            written += 1;
                            books.end_change(change, false);
                        }
                        None => {
                            let change = books.begin_change();
                            books.owe(change, duty.clone(), String::new());
                            writing[next] = Some(change);
                        }
                    },
                    2 => reloading = books.due(now).pop().map(|debt| (debt, written)),
                    3 => if let Some((debt, seen)) = reloading.take() {
                        books.settle(&debt);
                        loaded = seen;
                    },
                    _ => {
                        written += writing.iter_mut().filter_map(Option::take).count();
                        books = Books::new(&Vec::from_iter(books.debts().cloned()));
                        books.release(|_| true);
                        reloading = None;
                    }
                }
                prop_assert!(loaded == written || books.debt(&duty).is_some());
            }
            prop_assert_eq!((loaded, books.debts().count()), (written, 0));
        }
    }
}
