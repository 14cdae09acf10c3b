//! The test kit finds the one moment at which a cancellation leaks a volume, and passes the cure.
//!
//! ```text
//! cargo run --example find_a_leak
//! ```

use std::cell::Cell;
use std::time::Duration;

use stepclock::Cx;
use stepclock::testing::{Fault, Finding, interrupt_everywhere};

/// A pretend cloud. A request takes a second to arrive, and its answer another to come back.
#[derive(Default)]
struct Cloud {
    volumes: Cell<i32>,
}

impl Cloud {
    async fn call(&self, cx: &Cx, change: i32) -> stepclock::Result<()> {
        cx.sleep(Duration::from_secs(1)).await?;
        self.volumes.set(self.volumes.get() + change);
        cx.sleep(Duration::from_secs(1)).await
    }
}

/// Waits for a new volume to become available, or else deletes it.
async fn settle(cx: &Cx, cloud: &Cloud) -> stepclock::Result<()> {
    let available = cx.sleep(Duration::from_mins(2)).await;
    if available.is_err() {
        // If this fails, the interrupt in `available` says so.
        let _ = cx.shield(cloud.call(cx, -1)).await;
    }
    available
}

/// This looks careful, but an interrupt can come between the creation and its answer.
async fn leaky(cx: &Cx, cloud: &Cloud) -> stepclock::Result<()> {
    cloud.call(cx, 1).await?;
    settle(cx, cloud).await
}

async fn sound(cx: &Cx, cloud: &Cloud) -> stepclock::Result<()> {
    cx.shield(cloud.call(cx, 1)).await?;
    settle(cx, cloud).await
}

fn examine(task: impl AsyncFn(&Cx, &Cloud) -> stepclock::Result<()>) -> Result<usize, Finding> {
    interrupt_everywhere(Cloud::default, task)
        .faults([Fault::Cancel, Fault::Timeout])
        .try_check(|cloud, trial| {
            let wanted = i32::from(trial.result().is_ok());
            assert!(cloud.volumes.get() == wanted, "a volume was left behind");
        })
}

fn main() {
    for (name, verdict) in [("leaky", examine(leaky)), ("sound", examine(sound))] {
        match verdict {
            Ok(runs) => println!("{name}: nothing found in {runs} runs"),
            Err(finding) => println!("{name}: {finding}\n"),
        }
    }
}

#[test]
fn the_leak_is_found_while_the_answer_is_on_its_way() {
    assert_eq!(
        examine(leaky).unwrap_err().fault(),
        Some((Fault::Cancel, 1))
    );
}

#[test]
fn the_shield_cures_it() {
    assert_eq!(examine(sound).unwrap(), 7);
}
