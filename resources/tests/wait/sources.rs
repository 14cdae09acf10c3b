//! After `?`, an error's chain of sources holds the interrupt that caused it.

use std::error::Error;
use std::iter::successors;

use stepclock::{FakeClock, Interrupt, TaskRunner};
use stepclock_resources::resource::ResourceError;
use stepclock_resources::wait::{MemoryHandle, WaitCondition, WaitError};

use crate::secs;

fn interrupt_in<'e>(error: &'e (dyn Error + 'static)) -> Option<&'e Interrupt> {
    successors(Some(error), |&error| error.source()).find_map(|link| link.downcast_ref())
}

/// The error of a wait with a timeout of a minute, which is cancelled after so many seconds.
fn wait_error(cancel_after: u64) -> WaitError {
    let condition = WaitCondition::new(MemoryHandle::new()).timeout(secs(60));
    let mut runner = TaskRunner::with_clock(FakeClock::new(), async |cx| condition.wait(cx).await);
    runner.cancel_after(secs(cancel_after));
    runner.run().unwrap_err()
}

#[test]
fn of_a_wait_that_timed_out_or_was_cancelled() {
    assert!(interrupt_in(&wait_error(99)).unwrap().is_timeout());
    assert!(interrupt_in(&wait_error(1)).unwrap().is_cancelled());
}

#[test]
fn of_every_other_error_that_is_made_from_one() {
    fn holds_it<E: From<Interrupt> + Error + 'static>() -> bool {
        let WaitError::Interrupted(interrupt) = wait_error(1) else {
            panic!("the wait was not cancelled");
        };
        interrupt_in(&E::from(interrupt)).is_some()
    }
    assert!(holds_it::<ResourceError>());
    #[cfg(feature = "command")]
    assert!(holds_it::<stepclock_resources::command::CommandError>());
    #[cfg(feature = "probe")]
    assert!(holds_it::<stepclock_resources::probe::ProbeError>());
    #[cfg(feature = "sender")]
    assert!(holds_it::<stepclock_resources::sender::SendError>());
    #[cfg(all(feature = "listener", feature = "probe"))]
    assert!(holds_it::<stepclock_resources::wait::BarrierError>());
}
