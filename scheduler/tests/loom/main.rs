//! The wake-up paths, in every interleaving that the memory model allows.
//!
//! The two files under test are compiled here a second time, against loom's atomics and locks.

#[path = "../../src/kernel/notifier.rs"]
#[expect(dead_code, reason = "the models use only what other threads can meet")]
mod notifier;
mod sync;
#[path = "../../src/group/wakes.rs"]
#[expect(dead_code, reason = "the models use only what other threads can meet")]
mod wakes;

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::task::{Wake, Waker};

use loom::sync::Notify;
use loom::sync::atomic::AtomicUsize;
use loom::thread;

use crate::notifier::Notifier;
use crate::wakes::Wakes;

/// A thread that sleeps until it is woken. If no wake comes, loom reports a deadlock.
#[derive(Default)]
struct Sleeper(Notify);

impl Wake for Sleeper {
    fn wake(self: Arc<Self>) {
        self.0.notify();
    }
}

/// Has another thread add one to `work` and wake. Only the wake orders that write.
fn work_and_wake(work: &Arc<AtomicUsize>, waker: Waker) {
    let work = work.clone();
    let dropped_clones = sync::DROPPED_CLONES.clone();
    thread::spawn(move || {
        work.fetch_add(1, Relaxed);
        waker.wake_by_ref();
        dropped_clones.fetch_add(1, Release);
        drop(waker);
    });
}

/// Runs a model with two waking threads, and bounds the preemptions to keep it quick.
fn with_two_wakers(model: fn()) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(3);
    builder.check(model);
}

#[test]
fn a_driver_sees_the_work_behind_every_wake() {
    with_two_wakers(|| {
        let (notifier, work) = (Arc::new(Notifier::default()), Arc::default());
        let sleeper = Arc::new(Sleeper::default());
        work_and_wake(&work, notifier.clone().into());
        work_and_wake(&work, notifier.clone().into());
        loop {
            notifier.clear();
            if work.load(Relaxed) == 2 {
                return;
            }
            notifier.set_driver(&sleeper.clone().into());
            if !notifier.is_set() {
                sleeper.0.wait();
            }
        }
    });
}

#[test]
fn a_host_that_sets_its_waker_late_is_still_woken() {
    loom::model(|| {
        let (notifier, work) = (Arc::new(Notifier::default()), Arc::default());
        let sleeper = Arc::new(Sleeper::default());
        work_and_wake(&work, notifier.clone().into());
        notifier.set_host(sleeper.clone().into());
        while !notifier.is_set() {
            sleeper.0.wait();
        }
        notifier.clear();
        assert_eq!(work.load(Relaxed), 1);
    });
}

#[test]
fn a_wake_that_is_suppressed_is_seen_by_the_poll_that_follows() {
    loom::model(|| {
        let (notifier, work) = (Arc::new(Notifier::default()), Arc::default());
        let sleeper = Arc::new(Sleeper::default());
        notifier.set_host(sleeper.clone().into());
        work_and_wake(&work, notifier.clone().into());
        loop {
            notifier.suppress();
            notifier.clear();
            if work.load(Relaxed) == 1 {
                return;
            }
            sleeper.0.wait();
        }
    });
}

#[test]
fn a_member_that_keeps_its_waker_sees_the_work_behind_every_wake() {
    with_two_wakers(|| {
        let (mut wakes, work) = (Wakes::new(Arc::default()), Arc::default());
        let sleeper = Arc::new(Sleeper::default());
        let (group, mut due) = (Waker::from(sleeper.clone()), Vec::new());
        wakes.take_due(&group, &mut due);
        let clone = wakes.lend(7).arm().clone();
        let kept = wakes.reclaim().expect("a clone is about");
        work_and_wake(&work, clone.clone());
        work_and_wake(&work, clone);
        loop {
            sleeper.0.wait();
            wakes.take_due(&group, &mut due);
            for member in due.drain(..) {
                assert_eq!(member, 7);
                kept.arm();
                if work.load(Relaxed) == 2 {
                    return;
                }
            }
        }
    });
}

#[test]
fn a_waker_that_is_lent_again_wakes_each_member_under_its_own_index() {
    with_two_wakers(|| {
        let (mut wakes, work) = (Wakes::new(Arc::default()), Arc::default());
        let sleeper = Arc::new(Sleeper::default());
        let (group, mut due) = (Waker::from(sleeper.clone()), Vec::new());
        wakes.take_due(&group, &mut due);
        for member in [1, 2] {
            work_and_wake(&work, wakes.lend(member).arm().clone());
            // Lets the wake, and the drop of the clone, come before the group looks at the count.
            thread::yield_now();
            wakes.reclaim();
        }
        while due.len() < 2 {
            sleeper.0.wait();
            wakes.take_due(&group, &mut due);
        }
        due.sort_unstable();
        assert_eq!(due, [1, 2]);
    });
}
