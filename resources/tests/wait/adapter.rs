//! The two calls of a Heat-style engine.

use std::rc::Rc;
use std::sync::Arc;

use stepclock::{FakeClock, Status, TaskRunner};
use stepclock_resources::wait::{CreateAdapter, Signals, WaitCondition, WaitError};

use crate::script::{Script, successes};
use crate::secs;

fn resource(script: &Arc<Script>, clock: &FakeClock) -> CreateAdapter<Signals, WaitError> {
    let condition = WaitCondition::new(Arc::clone(script)).timeout(secs(5));
    let runner = TaskRunner::with_clock(clock.clone(), async move |cx| condition.wait(cx).await);
    CreateAdapter::new(runner.boxed())
}

#[test]
fn each_check_looks_once_and_a_success_is_repeated() {
    let (script, clock) = (
        Arc::new(Script::new([0, 0, 1].map(successes))),
        FakeClock::new(),
    );
    let mut resource = resource(&script, &clock);
    resource.handle_create();
    resource.handle_create();
    assert_eq!(script.polls(), 0);
    let answers = [(); 5].map(|()| resource.check_create_complete().unwrap());
    assert_eq!(answers, [false, false, true, true, true]);
    resource.handle_create();
    assert_eq!((script.polls(), clock.elapsed()), (3, secs(0)));
    assert_eq!(resource.value().unwrap().len(), 1);
}

#[test]
fn an_error_is_repeated_and_never_becomes_a_success() {
    let (script, clock) = (Arc::new(Script::new([successes(0)])), FakeClock::new());
    let mut resource = resource(&script, &clock);
    resource.handle_create();
    clock.advance(secs(5));
    let error = resource.check_create_complete().unwrap_err();
    assert_eq!(error.to_string(), "WaitConditionTimeout: 0 of 1 received");
    assert!(Arc::ptr_eq(
        &error,
        &resource.check_create_complete().unwrap_err()
    ));
    assert!(resource.value().is_none());
}

#[test]
fn a_cancelled_task_ends_in_the_next_check() {
    let (script, clock) = (Arc::new(Script::new([successes(0)])), FakeClock::new());
    let mut resource = resource(&script, &clock);
    resource.handle_create();
    resource.cancel();
    assert!(matches!(
        *resource.check_create_complete().unwrap_err(),
        WaitError::Interrupted(_)
    ));
    assert_eq!(resource.runner().status(), Status::Cancelled);
}

#[test]
fn a_task_that_never_yields_and_is_not_send_completes_in_the_first_check() {
    let mut resource = CreateAdapter::new(TaskRunner::new(async |_| stepclock::ok(Rc::new(7))));
    resource.handle_create();
    assert!(resource.check_create_complete().unwrap());
    assert_eq!(resource.value(), Some(&Rc::new(7)));
}
