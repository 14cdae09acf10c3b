//! The pending hooks, and which of them may run now. It does no I/O.
//!
//! A hook is stored before its change is made, and may run once the change has ended. If that was in
//! a run, the hook is held until the run [releases](HookQueue::release) it, so that all the changes
//! of one run share one reload.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use stepclock::{Backoff, Cx, Instant};

use crate::state::{Hook, PendingHook};

const BACKOFF: Backoff = Backoff::exponential(Duration::from_secs(1)).cap(Duration::from_secs(60));

/// No change is left without a run of its hooks that began after the change ended.
#[derive(Default)]
pub(super) struct HookQueue {
    entries: BTreeMap<Hook, Entry>,
    /// The changes under way, by number, each with its hooks.
    changes: BTreeMap<u64, Vec<Hook>>,
    latest_change: u64,
    /// Where each live resource is in the stack file, and in the files around that.
    positions: HashMap<String, Vec<usize>>,
}

struct Entry {
    pending: PendingHook,
    /// How many of its changes are under way.
    open_changes: usize,
    state: State,
    failures: u32,
    /// The end of its splay, once that has been drawn for the next attempt.
    not_before: Option<Instant>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// No change has ended since it last ran.
    Early,
    /// It waits for a run to release it.
    Held,
    Due,
    Failed {
        retry_at: Instant,
    },
}

impl HookQueue {
    pub(super) fn new(stored: &[PendingHook]) -> Self {
        let entry = |it: &PendingHook| (it.hook.clone(), Entry::new(it.clone(), State::Held));
        Self {
            entries: stored.iter().map(entry).collect(),
            ..Self::default()
        }
    }

    pub(super) fn pending(&self) -> impl Iterator<Item = &PendingHook> {
        self.entries.values().map(|entry| &entry.pending)
    }

    pub(super) fn get(&self, hook: &Hook) -> Option<&PendingHook> {
        self.entries.get(hook).map(|entry| &entry.pending)
    }

    pub(super) fn set_position(&mut self, path: &str, position: &[usize]) {
        self.positions.insert(path.to_owned(), position.to_vec());
    }

    /// Gives the hooks of moved resources their new paths.
    pub(super) fn carry(&mut self, new_paths: &HashMap<&str, &str>) {
        let is_moved = |hook: &Hook, _: &mut Entry| new_paths.contains_key(hook.path());
        for (hook, mut entry) in Vec::from_iter(self.entries.extract_if(.., is_moved)) {
            entry.pending.hook = hook.at(new_paths[hook.path()].to_owned());
            self.entries.insert(entry.pending.hook.clone(), entry);
        }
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

    pub(super) fn enqueue(&mut self, change: u64, hook: Hook, key: String) {
        let entry = self.entries.entry(hook.clone()).or_insert_with(|| {
            let pending = PendingHook {
                hook: hook.clone(),
                key: String::new(),
                version: 0,
                failure: String::new(),
            };
            Entry::new(pending, State::Early)
        });
        entry.pending.key = key;
        entry.pending.version += 1;
        match self.changes.get_mut(&change) {
            Some(hooks) => {
                entry.open_changes += 1;
                hooks.push(hook);
            }
            None => entry.state = State::Due,
        }
    }

    pub(super) fn end_change(&mut self, number: u64, is_in_run: bool) {
        for hook in self.changes.remove(&number).unwrap_or_default() {
            if let Some(entry) = self.entries.get_mut(&hook) {
                entry.open_changes -= 1;
                entry.pending.version += 1;
                let is_held = is_in_run && entry.state != State::Due;
                entry.state = if is_held { State::Held } else { State::Due };
            }
        }
    }

    pub(super) fn release(&mut self, is_released: impl Fn(&Hook) -> bool) {
        for (hook, entry) in &mut self.entries {
            if entry.state == State::Held && is_released(hook) {
                entry.state = State::Due;
            }
        }
    }

    /// Leaves the failed hooks to the run that begins, which tries each of them again.
    pub(super) fn hold_failures(&mut self) {
        for entry in self.entries.values_mut() {
            if entry.has_failed() {
                entry.state = State::Held;
            }
        }
    }

    /// The hooks that wait for a retry.
    pub(super) fn failed(&self) -> impl Iterator<Item = &PendingHook> {
        let failed = self.entries.values().filter(|entry| entry.has_failed());
        failed.map(|entry| &entry.pending)
    }

    /// Whether a change has ended since the hook was last tried.
    pub(super) fn is_untried(&self, hook: &Hook) -> bool {
        self.entries
            .get(hook)
            .is_some_and(|entry| entry.state == State::Due)
    }

    /// The commands in file order, and then the reloads.
    pub(super) fn due(&self, now: Instant) -> Vec<PendingHook> {
        let due = self.entries.values().filter(|entry| entry.is_due(now));
        let mut due = Vec::from_iter(due.map(|entry| entry.pending.clone()));
        due.sort_by_key(|pending| {
            let is_reload = matches!(pending.hook, Hook::Reload(_));
            (is_reload, self.positions.get(pending.hook.path()))
        });
        due
    }

    /// Delays the next attempt until a time that is drawn once for it, and gives that time.
    pub(super) fn splay(&mut self, hook: &Hook, draw: impl FnOnce() -> Instant) -> Option<Instant> {
        Some(
            *self
                .entries
                .get_mut(hook)?
                .not_before
                .get_or_insert_with(draw),
        )
    }

    /// When the first splay ends, of the hooks that `matters` picks, and whose that is.
    pub(super) fn splay_end(
        &self,
        now: Instant,
        matters: impl Fn(&Hook) -> bool,
    ) -> Option<(Instant, String)> {
        let entries = self.entries.iter().filter(|(hook, _)| matters(hook));
        let ends = entries.filter_map(|(hook, entry)| Some((entry.not_before?, hook.path())));
        let (end, path) = ends.filter(|&(end, _)| end > now).min()?;
        Some((end, path.to_owned()))
    }

    /// The next time at which a hook falls due by itself.
    pub(super) fn next_due(&self, now: Instant) -> Option<Instant> {
        let retries = self.entries.values().filter_map(|entry| match entry.state {
            State::Failed { retry_at } if retry_at > now => Some(retry_at),
            _ => None,
        });
        let splay_end = self.splay_end(now, |_| true).map(|(end, _)| end);
        retries.chain(splay_end).min()
    }

    /// Records that the hook has run, as of when `done` was read. Gives whether it had failed.
    pub(super) fn complete(&mut self, done: &PendingHook) -> bool {
        let Some(entry) = self.entries.get_mut(&done.hook) else {
            return false;
        };
        let had_failed = !std::mem::take(&mut entry.pending.failure).is_empty();
        entry.failures = 0;
        entry.not_before = None;
        let is_latest = entry.pending.version == done.version;
        if is_latest && entry.open_changes == 0 {
            self.entries.remove(&done.hook);
        } else if is_latest {
            entry.state = State::Early;
        }
        had_failed
    }

    pub(super) fn fail(&mut self, cx: &Cx, tried: &PendingHook, failure: String) {
        if let Some(entry) = self.entries.get_mut(&tried.hook) {
            // A change that came meanwhile may have mended it, so that does not wait.
            if entry.pending.version == tried.version {
                let retry_at = cx.now() + BACKOFF.delay(cx, entry.failures);
                entry.state = State::Failed { retry_at };
            }
            entry.pending.failure = failure;
            entry.failures = entry.failures.saturating_add(1);
            entry.not_before = None;
        }
    }

    /// Forgets the paths at which there is no resource any more.
    pub(super) fn prune(&mut self, exists: impl Fn(&str) -> bool) {
        self.entries
            .retain(|hook, entry| entry.open_changes > 0 || exists(hook.path()));
        self.positions.retain(|path, _| exists(path));
    }
}

impl Entry {
    fn new(pending: PendingHook, state: State) -> Self {
        Self {
            pending,
            open_changes: 0,
            state,
            failures: 0,
            not_before: None,
        }
    }

    fn has_failed(&self) -> bool {
        matches!(self.state, State::Failed { .. })
    }

    fn is_due(&self, now: Instant) -> bool {
        let is_due = match self.state {
            State::Due => true,
            State::Failed { retry_at } => retry_at <= now,
            State::Early | State::Held => false,
        };
        is_due && self.not_before.is_none_or(|end| end <= now)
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
            let hook = Hook::Reload("web".into());
            let now = FakeClock::new().now();
            let mut queue = HookQueue::default();
            let mut writing = [None; 2];
            let mut reloading = None;
            let (mut written, mut loaded) = (0, 0);
            for next in moves.into_iter().chain([4, 2, 3]) {
                match next {
                    0 | 1 => match writing[next].take() {
                        Some(change) => {
                            written += 1;
                            queue.end_change(change, false);
                        }
                        None => {
                            let change = queue.begin_change();
                            queue.enqueue(change, hook.clone(), String::new());
                            writing[next] = Some(change);
                        }
                    },
                    2 => reloading = queue.due(now).pop().map(|pending| (pending, written)),
                    3 => if let Some((pending, seen)) = reloading.take() {
                        queue.complete(&pending);
                        loaded = seen;
                    },
                    _ => {
                        written += writing.iter_mut().filter_map(Option::take).count();
                        queue = HookQueue::new(&Vec::from_iter(queue.pending().cloned()));
                        queue.release(|_| true);
                        reloading = None;
                    }
                }
                prop_assert!(loaded == written || queue.get(&hook).is_some());
            }
            prop_assert_eq!((loaded, queue.pending().count()), (written, 0));
        }
    }
}
