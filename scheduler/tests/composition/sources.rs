//! After `?`, an error's chain of sources holds the interrupt that caused it.

use std::io;
use std::time::Duration;

use stepclock::{Check, Cx, FakeClock, Interrupt, TaskRunner, poll, retry};

const SECOND: Duration = Duration::from_secs(1);

fn interrupt_in(task: impl AsyncFnOnce(&Cx) -> anyhow::Result<()>) -> Option<Interrupt> {
    let mut runner = TaskRunner::with_clock(FakeClock::new(), task).timeout(SECOND * 60);
    let error = runner.run().unwrap_err();
    error.chain().find_map(|link| link.downcast_ref().cloned())
}

async fn refused() -> io::Result<()> {
    Err(io::ErrorKind::ConnectionRefused.into())
}

async fn not_yet() -> anyhow::Result<Check<()>> {
    Ok(Check::not_yet("booting"))
}

#[test]
fn of_a_retry() {
    let found = interrupt_in(async |cx| Ok(retry(SECOND, refused).run(cx).await?));
    assert!(found.unwrap().is_timeout());
}

#[test]
fn of_a_retry_that_became_an_io_error_first() {
    let found = interrupt_in(async |cx| {
        let result = retry(SECOND, refused).run(cx).await;
        Ok(result.map_err(io::Error::from)?)
    });
    assert!(found.unwrap().is_timeout());
}

#[test]
fn of_a_poll_that_timed_out_or_was_stuck() {
    for limit in [SECOND * 5, Duration::MAX] {
        let polling = poll(SECOND, not_yet).progress_timeout(limit);
        let found = interrupt_in(async |cx| Ok(polling.run(cx).await?));
        assert!(found.unwrap().is_timeout());
    }
}

#[test]
fn a_retry_that_gave_up_by_itself_holds_none() {
    let found = interrupt_in(async |cx| Ok(retry(SECOND, refused).attempts(2).run(cx).await?));
    assert_eq!(found, None);
}

#[test]
fn an_error_that_quotes_its_source_is_not_shown_with_it_twice() {
    let result = TaskRunner::with_clock(FakeClock::new(), async |cx| {
        let inner = || async {
            let polled = poll(SECOND, not_yet).timeout(SECOND * 3).run(cx).await;
            anyhow::Ok(polled?)
        };
        retry(SECOND, inner).attempts(2).run(cx).await
    })
    .run();
    let message = result.unwrap_err().to_string();
    assert_eq!(message.matches("timed out").count(), 1, "{message}");
}
