//! A task used as a generator: its owner takes each step, and cancels it midway.
//!
//! ```text
//! cargo run --example step_by_hand
//! ```

use std::task::Poll;

use stepclock::{Cx, TaskRunner};

async fn countdown(cx: &Cx, from: u32) -> stepclock::Result<&'static str> {
    for left in (1..=from).rev() {
        cx.note(format!("{left} to go"));
        if let Err(interrupt) = cx.tick().await {
            cx.note("draining the tanks");
            let _ = cx.shield(cx.tick()).await; // if this fails, the interrupt says so
            return Err(interrupt);
        }
    }
    Ok("lift-off")
}

/// Steps a countdown to its end, and gives a line for each step.
fn launch(scrub_after: Option<usize>) -> Vec<String> {
    let mut runner = TaskRunner::new(async |cx| countdown(cx, 3).await).name("launch");
    let mut lines = Vec::new();
    loop {
        let (step, status) = (runner.step(), runner.status());
        if let Poll::Ready(result) = step {
            let ending = result.map_or_else(|interrupt| interrupt.to_string(), str::to_owned);
            lines.push(format!("{status}: {ending}"));
            return lines;
        }
        let snapshot = runner.snapshot();
        let note = snapshot.tasks()[0].note().unwrap_or_default();
        lines.push(format!("{status}: {note}"));
        if scrub_after == Some(lines.len()) {
            runner.cancel();
        }
    }
}

fn main() {
    println!(
        "{}\n\n{}",
        launch(None).join("\n"),
        launch(Some(2)).join("\n")
    );
}

#[test]
fn three_ticks_take_four_steps() {
    assert_eq!(
        launch(None),
        [
            "running: 3 to go",
            "running: 2 to go",
            "running: 1 to go",
            "succeeded: lift-off"
        ]
    );
}

#[test]
fn a_cancelled_launch_takes_a_step_to_clean_up() {
    let lines = launch(Some(2));
    assert_eq!(lines[2], "stopping: draining the tanks");
    assert!(lines[3].starts_with(r#"cancelled: task "launch" was cancelled"#));
    assert!(lines[3].ends_with("(2 to go)"));
}
