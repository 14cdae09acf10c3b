//! Twelve hours of waiting for a restore, and the clean-up after it, in no real time.
//!
//! ```text
//! cargo run --example fake_clock
//! ```

use std::time::Duration;

use stepclock::testing::Timeline;
use stepclock::{Cx, FakeClock, TaskRunner};

/// The code under test. It asks `percent_done` once a minute.
async fn restore(cx: &Cx, percent_done: impl Fn() -> u64) -> stepclock::Result<()> {
    let restored = cx.timeout(Duration::from_hours(12), async {
        while percent_done() < 100 {
            cx.note(format!("at least {}% restored", percent_done() / 25 * 25));
            cx.sleep(Duration::from_mins(1)).await?;
        }
        Ok(())
    });
    let restored = restored.await;
    if restored.is_err() {
        let delete = cx.subtask("delete the copy", cx.sleep(Duration::from_secs(20)));
        let _ = cx.shield(delete).await; // if this fails, the interrupt says so
    }
    restored
}

/// Runs it against a pretend database that needs so many hours.
fn rehearse(hours_needed: u64) -> (stepclock::Result<()>, FakeClock, Timeline) {
    let (clock, timeline) = (FakeClock::new(), Timeline::new());
    let percent_done = || clock.elapsed().as_secs() / 36 / hours_needed;
    let result = TaskRunner::with_clock(clock.clone(), async |cx| restore(cx, percent_done).await)
        .name("restore")
        .on_event(timeline.observer())
        .run();
    (result, clock, timeline)
}

fn main() {
    for hours_needed in [8, 20] {
        let (result, clock, timeline) = rehearse(hours_needed);
        print!("A restore that needs {hours_needed} hours:\n{timeline}");
        if let Err(interrupt) = result {
            println!("{interrupt}");
        }
        println!("The clock jumped {} times.\n", clock.sleeps().len());
    }
}

#[test]
fn a_restore_that_is_in_time_is_noticed_within_the_minute() {
    let (result, clock, _) = rehearse(8);
    assert_eq!((result, clock.elapsed()), (Ok(()), Duration::from_hours(8)));
}

#[test]
fn a_slow_restore_says_how_far_it_came_and_is_cleaned_up() {
    let (result, _, timeline) = rehearse(20);
    let message = result.unwrap_err().to_string();
    assert!(message.starts_with(r#"task "restore" timed out after 12h"#));
    assert!(message.contains("(at least 50% restored)"));
    let timeline = timeline.to_string();
    assert!(timeline.contains("12h20s  restore/delete the copy: succeeded"));
}
