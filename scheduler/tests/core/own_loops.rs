//! `retry` and `poll` under lost answers and failing calls, two at a time.

use stepclock::testing::{Fault, Trial, interrupt_everywhere};
use stepclock::{Check, Cx, PollError, RetryError, poll, retry};

use crate::fixture::{ALL_BUT_CRASH, Counter, Error, secs};

fn was_interrupted<T, E>(trial: &Trial<T, E>) -> bool {
    let mut faults = trial.faults();
    faults.any(|fault| matches!(fault, Fault::Cancel | Fault::Timeout))
}

#[test]
fn a_retry_outlasts_faults_up_to_its_limit_and_never_invents_an_answer() {
    for limit in [2, 3] {
        let task = async |cx: &Cx, calls: &Counter| {
            let call = || cx.try_io(async { Ok::<_, Error>(calls.bump()) });
            let retrying = retry(secs(1), call).attempt_timeout(secs(5));
            retrying.attempts(limit).run(cx).await
        };
        interrupt_everywhere(Counter::default, task)
            .faults(ALL_BUT_CRASH)
            .call_error(|| Error::Own("reset"))
            .two_faults()
            .check(|calls, trial| match trial.result() {
                Ok(answer) => assert_eq!(*answer, calls.get()),
                Err(RetryError::Interrupted { .. }) => assert!(was_interrupted(trial)),
                Err(RetryError::Exhausted { attempts, .. }) => {
                    assert_eq!((*attempts, limit, trial.faults().len()), (2, 2, 2));
                    assert!(!was_interrupted(trial));
                }
                Err(other) => panic!("{other}"),
            });
    }
}

#[test]
fn a_poll_survives_lost_answers_and_ends_at_a_failure() {
    let task = async |cx: &Cx, checks: &Counter| {
        let check = || {
            cx.try_io(async {
                Ok::<_, Error>(match checks.bump() {
                    count @ 3.. => Check::Ready(count),
                    count => Check::not_yet(count),
                })
            })
        };
        poll(secs(1), check).attempt_timeout(secs(5)).run(cx).await
    };
    interrupt_everywhere(Counter::default, task)
        .faults(ALL_BUT_CRASH)
        .call_error(|| Error::Own("reset"))
        .two_faults()
        .check(|checks, trial| {
            let failed = trial
                .faults()
                .any(|f| matches!(f, Fault::FailBefore | Fault::FailAfter));
            match trial.result() {
                Ok(count) => assert!(*count == checks.get() && *count >= 3 && !failed),
                Err(PollError::Fatal(error)) => assert!(failed && *error == Error::Own("reset")),
                Err(error) => assert!(was_interrupted(trial), "{error}"),
            }
        });
}
