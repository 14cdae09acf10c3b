//! Takes a stack's lease.

use std::time::Duration;

use stepclock::Cx;

use crate::error::Error;
use crate::state::{Holder, Role};
use crate::store::{Lease, Store};

/// How long a lock may outlive its holder: a child that was being started when the holder was
/// killed shares its files, until it has become another program.
const STALE_LOCK_TIMEOUT: Duration = Duration::from_secs(2);

/// Gives the lease, or the process that has it.
pub(super) async fn take_lease(
    cx: &Cx,
    store: &Store,
    stack: &str,
    role: Role,
) -> Result<Result<Lease, Holder>, Error> {
    let me = Holder::this_process(cx, role);
    let deadline = cx.now() + STALE_LOCK_TIMEOUT;
    loop {
        match cx.io(store.backend().take(stack, &me)).await?? {
            Err(holder) if holder.seems_dead() && cx.now() < deadline => {
                cx.sleep(STALE_LOCK_TIMEOUT / 100).await?;
            }
            taken => return Ok(taken),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use stepclock::{FakeClock, TaskRunner};

    use super::*;
    use crate::state::host_name;

    const NO_PROCESS: u32 = i32::MAX as u32;

    /// Whether a stack is taken from a holder whose lock lasts for `millis`, and how soon.
    fn take_from(host: &str, pid: u32, millis: u64) -> (bool, u128) {
        let store = Store::memory();
        let holder = json!({"host": host, "pid": pid, "since": 0});
        let holder = serde_json::from_value(holder).unwrap();
        let clock = FakeClock::new();
        let taken = TaskRunner::with_clock(clock.clone(), async |cx| {
            let lease = store.backend().take("default", &holder).await?;
            let lingers = async {
                cx.sleep(Duration::from_millis(millis)).await?;
                drop(lease);
                cx.wait(std::future::pending()).await?
            };
            cx.race(lingers, take_lease(cx, &store, "default", Role::OneShot))
                .await
        })
        .run();
        (taken.unwrap().is_ok(), clock.elapsed().as_millis())
    }

    #[test]
    fn a_lock_that_outlives_its_holder_is_waited_for_but_not_for_ever() {
        assert_eq!(take_from(&host_name(), NO_PROCESS, 50), (true, 60));
        assert_eq!(take_from(&host_name(), NO_PROCESS, 9000), (false, 2000));
    }

    #[test]
    fn a_holder_that_lives_or_is_elsewhere_is_named_at_once() {
        assert_eq!(take_from(&host_name(), std::process::id(), 50), (false, 0));
        assert_eq!(take_from("else where", NO_PROCESS, 50), (false, 0));
    }
}
