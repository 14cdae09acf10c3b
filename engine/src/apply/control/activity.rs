//! Tells when a run does nothing but wait for signals.

use std::sync::Mutex;
use std::time::SystemTime;

use crate::sync::lock;

/// Counts the steps that are under way, and knows the deadlines of those that wait for signals.
#[derive(Default)]
pub(in crate::apply) struct Activity(Mutex<State>);

#[derive(Default)]
struct State {
    steps: usize,
    deadlines: Vec<SystemTime>,
}

/// Counts until it is dropped.
pub(in crate::apply) struct ActiveStep<'a>(&'a Activity);

/// Counts until it is dropped.
pub(in crate::apply) struct ActiveWait<'a>(&'a Activity, SystemTime);

impl Activity {
    pub(in crate::apply) fn begin_step(&self) -> ActiveStep<'_> {
        lock(&self.0).steps += 1;
        ActiveStep(self)
    }

    /// Says that one of the steps waits for signals until `deadline`.
    pub(in crate::apply) fn begin_wait(&self, deadline: SystemTime) -> ActiveWait<'_> {
        lock(&self.0).deadlines.push(deadline);
        ActiveWait(self, deadline)
    }

    /// The first deadline, if every step is such a wait.
    pub(super) fn idle_until(&self) -> Option<SystemTime> {
        let state = lock(&self.0);
        state
            .deadlines
            .iter()
            .copied()
            .min()
            .filter(|_| state.deadlines.len() == state.steps)
    }
}

impl Drop for ActiveStep<'_> {
    fn drop(&mut self) {
        lock(&self.0.0).steps -= 1;
    }
}

impl Drop for ActiveWait<'_> {
    fn drop(&mut self) {
        let deadlines = &mut lock(&self.0.0).deadlines;
        if let Some(place) = deadlines.iter().position(|&other| other == self.1) {
            deadlines.swap_remove(place);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_run_is_idle_only_while_every_step_waits_for_signals() {
        let activity = Activity::default();
        let at = |seconds| SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
        assert_eq!(activity.idle_until(), None);

        let _steps = [activity.begin_step(), activity.begin_step()];
        let _later = activity.begin_wait(at(9));
        assert_eq!(activity.idle_until(), None);
        let sooner = activity.begin_wait(at(5));
        assert_eq!(activity.idle_until(), Some(at(5)));
        drop(sooner);
        assert_eq!(activity.idle_until(), None);
    }
}
