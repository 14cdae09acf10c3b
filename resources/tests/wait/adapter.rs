//! The two calls of a Heat-style engine.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::Wake;
use std::time::SystemTime;

use stepclock::{BoxRunner, FakeClock, Interrupt, Status, TaskRunner};
use stepclock_resources::wait::{
    CreateAdapter, MemoryHandle, Signal, Signals, WaitCondition, WaitError,
};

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

#[test]
fn an_error_that_is_not_shared_passes_through_a_question_mark_with_its_source() {
    type Boxed = Box<dyn std::error::Error + Send + Sync>;
    let condition = WaitCondition::new(MemoryHandle::new()).timeout(secs(0));
    let task = async move |cx| Ok::<_, Boxed>(condition.wait(&cx).await?);
    let mut resource = CreateAdapter::new(BoxRunner::from_fn(FakeClock::new(), task));
    let error: Boxed = resource.try_complete().unwrap_err();
    assert!(error.is::<WaitError>());
    assert!(error.source().unwrap().is::<Interrupt>());
}

#[test]
fn a_host_is_told_when_to_check_by_the_calendar_and_by_a_wake() {
    struct Wakes(AtomicUsize);
    impl Wake for Wakes {
        fn wake(self: Arc<Self>) {
            self.0.fetch_add(1, Relaxed);
        }
    }
    let (clock, handle) = (FakeClock::new(), MemoryHandle::new());
    clock.set_wall_time(SystemTime::UNIX_EPOCH + secs(1000));
    let condition = WaitCondition::new(&handle).deadline(SystemTime::UNIX_EPOCH + secs(1060));
    let runner = TaskRunner::with_clock(clock, async |cx| condition.wait(cx).await);
    let (mut resource, wakes) = (CreateAdapter::new(runner), Arc::new(Wakes(0.into())));
    resource.set_waker(wakes.clone().into());
    while resource.next_wake() == Some(secs(0)) {
        assert!(!resource.try_complete().unwrap());
    }
    assert_eq!(
        (resource.next_wake(), wakes.0.load(Relaxed)),
        (Some(secs(60)), 0)
    );

    handle.send(Signal::success()).unwrap();
    assert_eq!(
        (resource.next_wake(), wakes.0.load(Relaxed)),
        (Some(secs(0)), 1)
    );
    assert!(resource.try_complete().unwrap() && resource.try_complete().unwrap());
    assert_eq!(resource.next_wake(), None);
}
