//! When a run on a fake clock steps, jumps, waits in real time, or gives up.

use std::future::poll_fn;
use std::task::Poll;
use std::time::Duration;

use futures_lite::future;

use super::root::Root;
use crate::kernel::Shared;
use crate::time::Span;
use crate::{Clock, FakeClock, Instant, SystemClock};

/// How many steps a polite run takes in a row before the executor's other tasks get a turn.
const POLITE_STEPS: u64 = 32;

pub(super) struct FakeRun {
    clock: FakeClock,
    until: Instant,
    jumps: u64,
    /// The fake instant to which `waited` and `steps` belong.
    instant: Instant,
    /// Real time.
    waited: Duration,
    /// Since the instant began, or a group member last ended.
    steps: u64,
    members_ended: u64,
}

pub(super) enum Next {
    Step,
    /// Call [`FakeRun::wait`].
    Wait,
    /// The time that was asked for has passed.
    Return,
}

impl FakeRun {
    /// `None` if the runner's clock is real.
    pub(super) fn new(root: &Root, until: Instant) -> Option<Self> {
        Some(Self {
            clock: root.shared.clock.as_fake()?.clone(),
            until,
            jumps: 0,
            instant: root.now(),
            waited: Duration::ZERO,
            steps: 0,
            members_ended: root.shared.members_ended.get(),
        })
    }

    pub(super) fn should_give_way(&self, root: &Root) -> bool {
        self.steps.is_multiple_of(POLITE_STEPS) || root.due() > root.now()
    }

    /// Moves the clock if it is time to, and says what the runner does next.
    pub(super) fn plan(&mut self, root: &mut Root) -> Next {
        let settings = self.clock.settings;
        let now = root.now();
        if now != self.instant {
            (self.instant, self.waited, self.steps) = (now, Duration::ZERO, 0);
        }
        // Read before the notifier: an `io` on another thread wakes it after it lets go.
        let is_held = root.shared.holds.any();
        let due = root.due();
        if due <= now {
            return self.count_step(root);
        }

        let is_patient = self.waited < settings.patience;
        if is_held {
            if is_patient {
                return Next::Wait;
            }
            root.shared.holds.give_up_after(settings.patience.into());
        }
        if now >= self.until {
            return Next::Return;
        }
        // A wrapper's time may be offset from the fake clock's, so compare distances.
        let sleeper = self.clock.next_sleeper().since(self.clock.now());
        match due.min(self.until).since(now).min(sleeper) {
            Span::FOREVER if is_patient => return Next::Wait,
            Span::FOREVER => self.stall(root, "nothing can wake it".to_owned()),
            Span::ZERO => self.clock.advance(Duration::ZERO),
            _ if self.jumps >= settings.jump_limit => {
                let symptom = format!(
                    "the clock jumped {} times in one run (see FakeClock::jump_limit)",
                    self.jumps
                );
                self.stall(root, symptom);
            }
            span => {
                self.jumps += 1;
                self.clock.jump(span);
            }
        }
        Next::Step
    }

    fn count_step(&mut self, root: &mut Root) -> Next {
        let members_ended = root.shared.members_ended.get();
        if members_ended != self.members_ended {
            (self.members_ended, self.steps) = (members_ended, 0);
        }
        self.steps += 1;
        if self.steps >= self.clock.settings.step_limit {
            let symptom = format!(
                "it took {} steps without time passing (see FakeClock::step_limit)",
                self.steps
            );
            self.stall(root, symptom);
        }
        Next::Step
    }

    /// The counts start afresh, so that the task can clean up.
    #[cold]
    fn stall(&mut self, root: &mut Root, symptom: String) {
        root.stall(symptom);
        (self.jumps, self.waited, self.steps) = (0, Duration::ZERO, 0);
    }

    /// Waits in real time for a wake, for as long as there is patience left at this instant.
    pub(super) async fn wait(&mut self, shared: &Shared) {
        let began = SystemClock.now();
        let woken = poll_fn(|context| {
            shared.notifier.set_driver(context.waker());
            if shared.notifier.is_set() {
                Poll::Ready(())
            } else {
                Poll::Pending
            }
        });
        let left = self.clock.settings.patience.saturating_sub(self.waited);
        future::or(woken, SystemClock.sleep_until(began + left)).await;
        self.waited = self.waited.saturating_add(SystemClock.now() - began);
    }
}
