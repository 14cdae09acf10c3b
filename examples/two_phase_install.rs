//! An install that waits for two phases, and logs only what changes.
//!
//! The cluster is a stand-in and the clock is fake, so the 24 minutes pass at once:
//!
//! ```text
//! cargo run --example two_phase_install
//! ```

use std::io::{self, ErrorKind::ConnectionRefused};
use std::time::Duration;

use stepclock::{Backoff, Check, Cx, Event, FakeClock, TaskRunner, poll};

const BACKOFF: Backoff = Backoff::exponential(Duration::from_secs(1)).cap(Duration::from_secs(15));
const OPERATORS: [&str; 3] = ["dns", "ingress", "console"];

/// Waits for the API to answer steadily, and then for the operators, as long as they progress.
async fn install(cx: &Cx, cluster: &Cluster) -> io::Result<()> {
    let api = poll(BACKOFF, || api_answers(cx, cluster))
        .in_a_row(3)
        .timeout(Duration::from_mins(20));
    cx.subtask("bootstrap", api.run(cx)).await?;

    let operators = poll(BACKOFF, || operators_are_up(cx, cluster))
        .attempt_timeout(Duration::from_secs(30))
        .progress_timeout(Duration::from_mins(10));
    cx.subtask("operators", operators.run(cx)).await?;
    Ok(())
}

async fn api_answers(cx: &Cx, cluster: &Cluster) -> io::Result<Check<()>> {
    match cluster.pending_operators(cx).await {
        Ok(_) => Ok(Check::Ready(())),
        Err(error) if error.kind() == ConnectionRefused => Ok(Check::transient(error)),
        Err(error) => Err(error),
    }
}

async fn operators_are_up(cx: &Cx, cluster: &Cluster) -> io::Result<Check<()>> {
    match cluster.pending_operators(cx).await {
        Ok([]) => Ok(Check::Ready(())),
        Ok(pending) => Ok(Check::not_yet(format!(
            "waiting for {}",
            pending.join(", ")
        ))),
        Err(error) if error.kind() == ConnectionRefused => Ok(Check::transient(error)),
        Err(error) => Err(error),
    }
}

/// Answers from minute 4, restarts in minute 12, and brings up an operator every 8 minutes.
struct Cluster {
    working_operators: usize,
}

impl Cluster {
    async fn pending_operators(&self, cx: &Cx) -> io::Result<&[&str]> {
        cx.sleep(Duration::from_millis(200)).await?;
        match cx.now().since_origin().as_secs() as usize / 60 {
            ..4 | 12 => Err(ConnectionRefused.into()),
            minute => Ok(&OPERATORS[self.working_operators.min(minute / 8)..]),
        }
    }
}

fn run(cluster: &Cluster, log: impl Fn(String) + Send + Sync + 'static) -> io::Result<()> {
    TaskRunner::with_clock(FakeClock::new(), async |cx| install(cx, cluster).await)
        .name("install")
        .on_event(move |event: &Event<'_>| {
            let minute = event.time().since_origin().as_secs() / 60;
            log(format!("{minute:2}m {}: {}", event.task(), event.kind()));
        })
        .run()
}

fn main() -> io::Result<()> {
    run(
        &Cluster {
            working_operators: 3,
        },
        |line| println!("{line}"),
    )
}

#[test]
fn many_checks_make_a_line_for_each_change() {
    let (sender, lines) = std::sync::mpsc::channel();
    run(
        &Cluster {
            working_operators: 3,
        },
        move |line| sender.send(line).unwrap(),
    )
    .unwrap();
    assert_eq!(
        Vec::from_iter(lines.try_iter()),
        [
            " 0m install: started",
            " 0m bootstrap: started",
            " 0m bootstrap: connection refused",
            " 4m bootstrap: ready 1 of 3 times in a row",
            " 4m bootstrap: ready 2 of 3 times in a row",
            " 4m bootstrap: succeeded",
            " 4m operators: started",
            " 4m operators: waiting for dns, ingress, console",
            " 8m operators: waiting for ingress, console",
            "12m operators: connection refused; last seen: waiting for ingress, console",
            "13m operators: waiting for ingress, console",
            "16m operators: waiting for console",
            "24m operators: succeeded",
            "24m install: succeeded",
        ]
    );
}

#[test]
fn an_install_that_gets_stuck_says_on_what() {
    let error = run(
        &Cluster {
            working_operators: 2,
        },
        drop,
    )
    .unwrap_err();
    assert!(error.to_string().starts_with("no progress for 10m"));
    assert!(error.to_string().contains("(waiting for console)"));
}
