//! Both versions against the same cases, and ours under the test kit.

use std::future::pending;

use stepclock::FakeClock;
use stepclock::testing::{Fault, interrupt_everywhere};

use super::*;

/// Gives the error if there was one, and the seconds that it took.
async fn ours(agency: &Agency) -> (String, u64) {
    let clock = FakeClock::new().patience(Duration::ZERO);
    let mut runner = TaskRunner::with_clock(clock.clone(), async |cx| trip::book(cx, agency).await);
    let error = runner.run().err().map(|error| error.to_string());
    (error.unwrap_or_default(), clock.elapsed().as_secs())
}

async fn plain(agency: &Agency) -> (String, u64) {
    let began = tokio::time::Instant::now();
    let result = plain_tokio::book(agency, pending::<()>()).await;
    let error = result.err().map(|error| error.to_string());
    (error.unwrap_or_default(), began.elapsed().as_secs())
}

async fn behaves(book: impl AsyncFn(&Agency) -> (String, u64)) {
    let agency = Agency::default();
    assert_eq!(book(&agency).await.0, "");
    assert_eq!(agency.booked(), ["flight", "hotel", "car"]);

    let agency = Agency::refusing(&["confirm", "cancel hotel"]);
    assert_eq!(
        book(&agency).await.0,
        "cannot confirm; undone: car, flight; failed to undo: hotel (cannot cancel hotel)"
    );
    assert_eq!(agency.booked(), ["hotel"]);

    let agency = Agency::refusing(&["book car"]);
    assert_eq!(
        book(&agency).await.0,
        "cannot book car; did not finish: car; undone: hotel, flight"
    );

    let mut agency = Agency::default();
    agency.ignores = &["book car", "cancel hotel"];
    let (error, seconds) = book(&agency).await;
    assert!(error.contains("timed out after"), "{error}");
    let ending = "; did not finish: car; undone: flight; failed to undo: hotel (";
    assert!(error.contains(ending), "{error}");
    assert_eq!(seconds, 60 + 5 + 5);
}

#[tokio::test]
async fn ours_undoes_in_reverse_and_reports_what_is_left() {
    behaves(ours).await;
}

#[tokio::test(start_paused = true)]
async fn plain_tokio_does_the_same() {
    behaves(plain).await;
}

#[test]
fn whatever_two_faults_leave_booked_is_named_in_the_error() {
    interrupt_everywhere(Agency::default, trip::book)
        .faults([
            Fault::Cancel,
            Fault::Timeout,
            Fault::LostAnswer,
            Fault::FailBefore,
            Fault::FailAfter,
        ])
        .call_error(|| anyhow::anyhow!("connection reset"))
        .two_faults()
        .check(|agency, trial| {
            let Err(error) = trial.result() else {
                return assert_eq!(agency.booked().len(), 3);
            };
            for what in agency.booked() {
                let failed = error.failed().map(|(step, _)| step);
                let mut doubtful = error.unfinished().chain(failed);
                assert!(doubtful.any(|step| step == what), "{what}: {error}");
            }
        });
}
