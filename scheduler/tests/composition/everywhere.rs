//! The test kit, run over each loop.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use stepclock::testing::{self, Trial, any_order, interrupt_everywhere};
use stepclock::{
    Backoff, Check, Cx, Instant, Interrupt, Next, Resolver, Semaphore, TaskGroup, Watch, poll,
    reconcile, retry,
};

use crate::fixture::{Fault, secs};

const BACKOFF: Backoff = Backoff::exponential(secs(1)).jitter(0.5);

/// A service whose calls each need a session, which takes time to close.
#[derive(Default)]
struct Service {
    calls: Cell<u32>,
    sessions: Cell<u32>,
}

impl Service {
    /// The first call is refused, the second hangs, and the rest succeed.
    async fn call(&self, cx: &Cx) -> Result<(), Fault> {
        assert_eq!(cx.interrupt(), None, "a call began after the interrupt");
        assert_eq!(self.sessions.replace(1), 0, "calls overlap");
        let call = self.calls.replace(self.calls.get() + 1);
        let answered = cx.sleep(secs(if call == 1 { 60 } else { 1 })).await;
        cx.shield(cx.sleep(secs(1))).await?;
        self.sessions.set(0);
        answered?;
        if call == 0 { Err(Fault::Busy) } else { Ok(()) }
    }

    /// Only a crash may leave a session, and the loop ends with the fault that struck it, in one of
    /// this file's lines. A fault in the last call's shield can come too late to matter.
    fn assert_sound<T>(&self, trial: &Trial<T, Fault>, calls_needed: u32) {
        assert!(self.sessions.get() == 0 || trial.fault() == Some(testing::Fault::Crash));
        assert!(trial.location().is_none_or(|at| at.file() == file!()));
        match (trial.result(), trial.fault()) {
            (Ok(_), _) => assert_eq!(self.calls.get(), calls_needed),
            (Err(Fault::Interrupted(_)), Some(_)) => {}
            (Err(error), _) => panic!("{error}"),
        }
    }
}

#[test]
fn retry_can_be_stopped_anywhere() {
    let runs = interrupt_everywhere(Service::default, async |cx, service| {
        let retry = retry(BACKOFF, || service.call(cx)).attempt_timeout(secs(5));
        retry.run(cx).await.map_err(|error| error.into_inner())
    })
    .check(|service, trial| service.assert_sound(trial, 3));
    // Two points in each of three calls, and two pauses.
    assert_eq!(runs, 1 + 3 * 8);
}

#[test]
fn poll_can_be_stopped_anywhere_and_is_never_a_success_once_cancelled() {
    let runs = interrupt_everywhere(Service::default, async |cx, service| {
        let check = || async {
            match service.call(cx).await {
                Err(Fault::Busy) => Ok(Check::not_yet("busy")),
                other => other.map(Check::Ready),
            }
        };
        let poll = poll(BACKOFF, check).in_a_row(2).attempt_timeout(secs(5));
        let result = poll.progress_timeout(secs(60)).run(cx).await;
        result.map_err(|error| Fault::from(error.interrupt().unwrap().clone()))
    })
    .check(|service, trial| {
        service.assert_sound(trial, 4);
        assert!(trial.result().is_err() || trial.fault() != Some(testing::Fault::Cancel));
    });
    assert_eq!(runs, 1 + 3 * 11);
}

/// Wants one call to succeed, and then stops.
struct OneCall<'a>(&'a Service, bool);

impl Resolver for OneCall<'_> {
    type Remote = ();
    type Operation = ();
    type Error = Fault;

    fn resolve(&mut self, (): &(), _: Instant) -> Next<()> {
        if self.1 { Next::Stop } else { Next::Run(()) }
    }

    async fn run(&mut self, cx: &Cx, (): &()) -> Result<(), Fault> {
        cx.timeout(secs(5), self.0.call(cx)).await?;
        self.1 = true;
        Ok(())
    }
}

#[test]
fn reconcile_can_be_stopped_anywhere() {
    let runs = interrupt_everywhere(Service::default, async |cx, service| {
        let (mut resolver, remote) = (OneCall(service, false), Watch::empty());
        let source = async {
            cx.sleep(secs(1)).await?;
            remote.set(());
            Ok(())
        };
        reconcile(&mut resolver, &remote)
            .source(source)
            .run(cx)
            .await
    })
    .check(|service, trial| service.assert_sound(trial, 3));
    assert!(runs > 3 * 12, "{runs}");
}

async fn share_two_permits(cx: &Cx, slots: &Semaphore) -> Result<Vec<()>, Interrupt> {
    let inside = AtomicUsize::new(0);
    let mut group = TaskGroup::new();
    for _ in 0..5 {
        group.add("worker", async {
            let _permit = slots.acquire(cx).await?;
            assert_eq!(cx.interrupt(), None, "work began after the interrupt");
            assert!(inside.fetch_add(1, SeqCst) < 2);
            let worked = cx.sleep(secs(1)).await;
            inside.fetch_sub(1, SeqCst);
            worked
        });
    }
    group.run(cx).await.into_result()
}

#[test]
fn a_semaphore_loses_no_permit_wherever_its_users_are_stopped() {
    let runs = interrupt_everywhere(|| Semaphore::new(2), share_two_permits)
        .check(|slots, _| assert_eq!(slots.available(), 2));
    assert!(runs > 3 * 10, "{runs}");
}

#[test]
fn a_semaphore_keeps_its_permits_busy_in_any_order() {
    any_order(|| Semaphore::new(2), share_two_permits)
        .check(|_, trial| assert_eq!(trial.clock().elapsed(), secs(3)));
}
