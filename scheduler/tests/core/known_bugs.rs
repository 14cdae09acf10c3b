//! One bug of each known kind, beside its corrected twin. The kit finds the first, and passes the
//! second. Each task takes `fixed`, and the lines that differ are the cure.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use stepclock::testing::{Everywhere, Fault, Finding, Trial, any_order, interrupt_everywhere};
use stepclock::{Cx, FakeClock, RetryError, Semaphore, TaskGroup, TaskRunner, retry, with_undo};

use crate::fixture::{ALL_BUT_CRASH, Error, secs};

type Outcome = Result<(), Error>;

/// Numbers that calls read and change.
#[derive(Default)]
struct World(Mutex<BTreeMap<&'static str, i32>>);

impl World {
    fn get(&self, key: &str) -> i32 {
        self.0.lock().unwrap().get(key).copied().unwrap_or(0)
    }

    fn put(&self, key: &'static str, value: i32) {
        self.0.lock().unwrap().insert(key, value);
    }

    /// A call that is safe to repeat.
    async fn set(&self, cx: &Cx, key: &'static str, value: i32) -> Outcome {
        let call = async {
            self.put(key, value);
            // The answer takes a moment to come back.
            futures_lite::future::yield_now().await;
            Ok(())
        };
        cx.try_io(call).await
    }

    /// A call that is not.
    async fn add(&self, cx: &Cx, key: &'static str, amount: i32) -> Outcome {
        cx.try_io(async {
            self.put(key, self.get(key) + amount);
            Ok(())
        })
        .await
    }
}

fn under<'a>(
    faults: &[Fault],
    task: impl AsyncFn(&Cx, &World) -> Outcome + 'a,
) -> Everywhere<'a, World, (), Error> {
    interrupt_everywhere(World::default, task)
        .faults(faults.iter().copied())
        .call_error(|| Error::Own("connection reset"))
        .clock_like(&FakeClock::new().patience(Duration::ZERO))
}

/// Asserts that the bug is found by these faults, and that the twin passes.
#[track_caller]
fn assert_found(faults: &[Fault], check: impl Fn(bool) -> Result<usize, Finding>) {
    let finding = check(false).expect_err("the bug was not found");
    let found = Vec::from_iter(finding.faults().map(|(fault, _)| fault));
    assert_eq!(found, faults, "{finding}");
    assert!(check(true).unwrap() > 1);
}

fn all_or_nothing(world: &World, trial: &Trial<(), Error>) {
    assert_eq!(world.get("volume"), i32::from(trial.result().is_ok()));
}

async fn retried<F: Future<Output = Outcome>>(cx: &Cx, call: impl FnMut() -> F) -> Outcome {
    let retrying = retry(secs(1), call).attempt_timeout(secs(2)).attempts(3);
    retrying.run(cx).await.map_err(RetryError::into_inner)
}

const INTERRUPTS: &[Fault] = &[Fault::Cancel, Fault::Timeout];

#[test]
fn a_leak_between_an_effect_and_its_answer() {
    assert_found(&[Fault::Cancel], |fixed| {
        under(INTERRUPTS, async |cx, world| {
            let create = async {
                world.put("volume", 1);
                Ok(cx.sleep(secs(1)).await?)
            };
            if fixed {
                cx.shield(create).await
            } else {
                create.await
            }
        })
        .try_check(all_or_nothing)
    });
}

#[test]
fn clean_up_that_is_not_shielded() {
    assert_found(&[Fault::Cancel], |fixed| {
        under(INTERRUPTS, async |cx, world| {
            world.put("volume", 1);
            let ready = cx.sleep(secs(60)).await;
            if ready.is_err() {
                let delete = world.set(cx, "volume", 0);
                let _ = if fixed {
                    cx.shield(delete).await
                } else {
                    delete.await
                };
            }
            Ok(ready?)
        })
        .try_check(all_or_nothing)
    });
}

#[test]
fn an_interrupt_that_is_taken_for_success() {
    assert_found(&[Fault::Cancel], |fixed| {
        under(INTERRUPTS, async |cx, world| {
            while world.get("copied") < 3 && cx.tick().await.is_ok() {
                world.put("copied", world.get("copied") + 1);
            }
            if fixed {
                cx.check_interrupt()?;
            }
            Ok(())
        })
        .try_check(|world, trial| assert!(trial.result().is_err() || world.get("copied") == 3))
    });
}

#[test]
fn a_message_that_is_lost_between_its_channel_and_its_store() {
    assert_found(&[Fault::Cancel], |fixed| {
        let setup = || {
            let (send, receive) = async_channel::unbounded();
            send.try_send(1).unwrap();
            (receive, World::default())
        };
        interrupt_everywhere(setup, async |cx, (channel, world)| {
            let message = cx.wait(channel.recv()).await?.unwrap();
            let store = world.add(cx, "stored", message);
            if fixed {
                cx.shield(store).await
            } else {
                store.await
            }
        })
        .faults(INTERRUPTS.iter().copied())
        .try_check(|(channel, world), _| assert_eq!(channel.len() as i32 + world.get("stored"), 1))
    });
}

#[test]
fn a_retry_that_creates_twice() {
    assert_found(&[Fault::LostAnswer], |fixed| {
        under(&ALL_BUT_CRASH, async |cx, world| {
            if fixed {
                retried(cx, || world.set(cx, "servers", 1)).await
            } else {
                retried(cx, || world.add(cx, "servers", 1)).await
            }
        })
        .try_check(|world, _| assert!(world.get("servers") <= 1))
    });
}

#[test]
fn a_call_with_no_timeout() {
    assert_found(&[Fault::LostAnswer], |fixed| {
        under(&[Fault::LostAnswer], async |cx, world| {
            let limit = if fixed { secs(30) } else { Duration::MAX };
            cx.timeout(limit, world.set(cx, "volume", 1)).await
        })
        .try_check(|_, trial| assert!(trial.clock().elapsed() <= secs(30)))
    });
}

#[test]
fn an_error_that_is_swallowed() {
    assert_found(&[Fault::FailBefore], |fixed| {
        under(&[Fault::FailBefore], async |cx, world| {
            let created = world.set(cx, "volume", 1).await;
            if fixed { created } else { Ok(()) }
        })
        .try_check(all_or_nothing)
    });
}

#[test]
fn an_undo_that_an_early_return_skips() {
    assert_found(&[Fault::FailBefore], |fixed| {
        under(&[Fault::FailBefore], async |cx, world| {
            world.set(cx, "volume", 1).await?;
            let rest = async {
                world.set(cx, "tags", 1).await?;
                world.set(cx, "mount", 1).await
            };
            let result = if fixed {
                rest.await
            } else {
                world.set(cx, "tags", 1).await?;
                world.set(cx, "mount", 1).await
            };
            if result.is_err() {
                world.set(cx, "volume", 0).await?;
            }
            result
        })
        .try_check(all_or_nothing)
    });
}

#[test]
fn an_error_that_is_taken_to_mean_no_effect() {
    assert_found(&[Fault::FailAfter], |fixed| {
        under(&[Fault::FailBefore, Fault::FailAfter], async |cx, world| {
            let (create, delete) = (world.set(cx, "volume", 1), world.set(cx, "volume", 0));
            let saga = with_undo(cx, secs(5), async |undo| {
                if fixed {
                    undo.attempt("volume", create, delete).await
                } else {
                    undo.step("volume", create, |()| delete).await
                }
            });
            saga.await.map_err(|error| error.into_cause())
        })
        .try_check(all_or_nothing)
    });
}

#[test]
fn an_undo_that_is_not_repeatable() {
    assert_found(&[Fault::Cancel, Fault::FailAfter], |fixed| {
        under(&[Fault::Cancel, Fault::FailAfter], async |cx, world| {
            world.put("charged", 100);
            let shipped = cx.sleep(secs(60)).await;
            if shipped.is_err() && fixed {
                cx.shield(retried(cx, || world.set(cx, "charged", 0)))
                    .await?;
            } else if shipped.is_err() {
                cx.shield(retried(cx, || world.add(cx, "charged", -100)))
                    .await?;
            }
            Ok(shipped?)
        })
        .two_faults()
        .try_check(|world, _| assert!(world.get("charged") >= 0, "refunded twice"))
    });
}

#[test]
fn a_failed_undo_that_stops_the_others() {
    assert_found(&[Fault::Cancel, Fault::FailBefore], |fixed| {
        under(&[Fault::Cancel, Fault::FailBefore], async |cx, world| {
            world.put("volume", 1);
            world.put("address", 1);
            let [address, volume] = ["address", "volume"].map(|key| world.set(cx, key, 0));
            if fixed {
                let saga = with_undo(cx, secs(5), async |undo| {
                    undo.push("volume", volume);
                    undo.push("address", address);
                    Ok(cx.tick().await?)
                });
                return saga.await.map_err(|error| error.into_cause());
            }
            let result = cx.tick().await;
            if result.is_err() {
                cx.shield(address).await?;
                cx.shield(volume).await?;
            }
            Ok(result?)
        })
        .two_faults()
        .try_check(|world, trial| {
            let left = world.get("volume") + world.get("address");
            assert!(trial.result().is_ok() || left < trial.faults().len() as i32);
        })
    });
}

/// Runs the task again on what a crash has left, as a restart would.
fn recover(world: &World, task: impl AsyncFn(&Cx, &World) -> Outcome) {
    let mut again = TaskRunner::with_clock(FakeClock::new(), async |cx| task(cx, world).await);
    again.run().unwrap();
}

#[test]
fn work_that_is_recorded_before_it_is_done() {
    assert_found(&[Fault::Crash], |fixed| {
        let task = async |cx: &Cx, world: &World| {
            if world.get("done") == 0 {
                let order = if fixed {
                    ["backup", "done"]
                } else {
                    ["done", "backup"]
                };
                for key in order {
                    world.set(cx, key, 1).await?;
                }
            }
            Ok(())
        };
        under(&[Fault::Crash], task).try_check(|world, _| {
            recover(world, task);
            assert_eq!(world.get("backup"), 1);
        })
    });
}

#[test]
fn a_charge_that_a_restart_repeats() {
    assert_found(&[Fault::Crash], |fixed| {
        let task = async |cx: &Cx, world: &World| {
            let is_charged = world.get(if fixed { "charges" } else { "receipts" }) > 0;
            if !is_charged {
                world.add(cx, "charges", 1).await?;
            }
            world.set(cx, "receipts", 1).await
        };
        under(&[Fault::Crash], task).try_check(|world, _| {
            recover(world, task);
            assert_eq!(world.get("charges"), 1);
        })
    });
}

#[test]
fn a_missing_edge() {
    assert_found(&[], |fixed| {
        any_order(World::default, async |cx, world| {
            let mut group = TaskGroup::new();
            let network = group.add("network", world.set(cx, "network", 1)).id();
            let server = async { world.set(cx, "server", world.get("network")).await };
            group.add("server", server).after(fixed.then_some(network));
            group.run(cx).await.into_result()
        })
        .try_check(|world, _| assert_eq!(world.get("server"), 1))
    });
}

#[test]
fn a_join_that_relies_on_the_order_of_its_sides() {
    let kit = |fixed| {
        any_order(World::default, async move |cx, world| {
            let network = world.set(cx, "network", 1);
            let server = async { world.set(cx, "server", world.get("network")).await };
            if fixed {
                network.await?;
                return server.await;
            }
            cx.try_join(network, server).await.map(drop)
        })
    };
    let invariant = |world: &World, _: &_| assert_eq!(world.get("server"), 1);
    assert_found(&[], |fixed| kit(fixed).vary_sides().try_check(invariant));
    assert_eq!(
        kit(false).check(invariant),
        100,
        "it is found only if asked for"
    );
}

#[test]
fn an_update_that_is_lost_when_calls_are_slow() {
    let kit = |fixed| {
        any_order(World::default, async move |cx, world| {
            let lock = Semaphore::new(if fixed { 1 } else { 2 });
            let increment = async || {
                let _permit = lock.acquire(cx).await?;
                let count = cx.io(async { world.get("count") }).await?;
                cx.io(async { world.put("count", count + 1) }).await
            };
            cx.try_join(increment(), increment()).await
        })
    };
    let invariant = |world: &World, _: &_| assert_eq!(world.get("count"), 2);
    assert_found(&[], |fixed| {
        kit(fixed).vary_call_times(secs(1)).try_check(invariant)
    });
    assert_eq!(
        kit(false).check(invariant),
        100,
        "it is found only if asked for"
    );
}

#[test]
fn a_deadlock_of_two_locks() {
    assert_found(&[], |fixed| {
        let locks = || [Semaphore::new(1), Semaphore::new(1)];
        any_order(locks, async |cx, [a, b]| {
            let both = async |first: &Semaphore, second: &Semaphore| {
                let _first = first.acquire(cx).await?;
                cx.io(async {}).await?;
                second.acquire(cx).await.map(drop)
            };
            let other = if fixed { both(a, b) } else { both(b, a) };
            cx.try_join(both(a, b), other).await
        })
        .clock_like(&FakeClock::new().patience(Duration::ZERO))
        .vary_call_times(secs(1))
        .try_check(|_, trial| assert!(trial.result().is_ok()))
    });
}
