use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::task::Poll;
use std::time::Duration;

use proptest::prelude::*;
use stepclock::{
    Backoff, BoxRunner, Cx, FakeClock, Instant, Next, ReconcileHandle, Recovery, Resolver,
    TaskRunner, Watch, reconcile,
};

use crate::fixture::{Fault, Log, second, secs, seeded};

/// Wants each letter of the remote text done once, in order. A capital always fails, and a digit
/// fails that many times. `.` means stop, `?` wait, and `~` look again in 10 s.
struct Letters<'a> {
    done: BTreeSet<char>,
    takes: u64,
    recovery: Recovery,
    log: &'a Log<(u64, String)>,
    now: u64,
}

impl<'a> Letters<'a> {
    fn new(log: &'a Log<(u64, String)>) -> Self {
        Self {
            done: BTreeSet::new(),
            takes: 0,
            recovery: Recovery::Retry,
            log,
            now: 0,
        }
    }
}

impl Resolver for Letters<'_> {
    type Remote = &'static str;
    type Operation = char;
    type Error = Fault;

    fn resolve(&mut self, remote: &&'static str, now: Instant) -> Next<char> {
        self.now = now.since_origin().as_secs();
        match remote.chars().find(|letter| !self.done.contains(letter)) {
            None => Next::Idle,
            Some('.') => Next::Stop,
            Some('?') => Next::Wait,
            Some('~') => {
                self.log.push((self.now, "look".into()));
                Next::LookAgain(secs(10))
            }
            Some(letter) => Next::Run(letter),
        }
    }

    async fn run(&mut self, cx: &Cx, &letter: &char) -> Result<(), Fault> {
        let name = letter.to_string();
        let earlier = self
            .log
            .all()
            .iter()
            .filter(|(_, event)| *event == name)
            .count();
        self.log.push((second(cx), name));
        if self.takes > 0 {
            cx.sleep(secs(self.takes)).await?;
        }
        if letter.is_uppercase() || letter.to_digit(10) > Some(earlier as u32) {
            return Err(Fault::Busy);
        }
        self.done.insert(letter);
        Ok(())
    }

    fn failed(&mut self, _: &char, error: &Fault, failures: u32) -> Recovery {
        assert_eq!(*error, Fault::Busy);
        match self.recovery {
            Recovery::Fail if failures < 3 => Recovery::Retry,
            recovery => recovery,
        }
    }

    fn skip(&mut self, &letter: &char) {
        self.done.insert(letter);
    }

    fn idle(&mut self) {
        self.log.push((self.now, "idle".into()));
    }
}

/// A running loop, with pauses that double from 2 s.
struct Rig<'a> {
    clock: FakeClock,
    remote: &'a Watch<&'static str>,
    handle: ReconcileHandle,
    runner: BoxRunner<'a, (), Fault>,
}

impl Rig<'_> {
    /// Runs until this second.
    fn at(&mut self, time: u64) -> &mut Self {
        let polled = self.runner.run_for(secs(time) - self.clock.elapsed());
        assert_eq!(polled, Poll::Pending);
        self
    }

    fn set(&mut self, remote: &'static str) -> &mut Self {
        self.remote.set(remote);
        self
    }
}

/// Plays `scene`, and gives what the resolver did, as `event@second`.
fn play(takes: u64, recovery: Recovery, scene: impl FnOnce(&mut Rig<'_>)) -> String {
    let (clock, remote, log) = (FakeClock::new(), Watch::empty(), Log::new());
    let mut letters = Letters {
        takes,
        recovery,
        ..Letters::new(&log)
    };
    let agent = reconcile(&mut letters, &remote).backoff(Backoff::exponential(secs(2)));
    scene(&mut Rig {
        handle: agent.handle(),
        runner: TaskRunner::with_clock(clock.clone(), async |cx| agent.run(cx).await).boxed(),
        remote: &remote,
        clock,
    });
    story(&log)
}

fn story(log: &Log<(u64, String)>) -> String {
    let events = log
        .all()
        .into_iter()
        .map(|(at, event)| format!("{event}@{at}"));
    events.collect::<Vec<_>>().join(" ")
}

#[test]
fn nothing_is_resolved_before_the_first_snapshot() {
    let story = play(0, Recovery::Retry, |rig| {
        rig.at(5).handle.wake();
        assert!(
            rig.at(9)
                .runner
                .snapshot()
                .to_string()
                .contains("first snapshot")
        );
        assert_eq!(rig.set("a.").runner.run(), Ok(()));
    });
    assert_eq!(story, "a@9");
}

#[test]
fn operations_never_overlap_and_each_is_chosen_from_the_latest_state() {
    let story = play(5, Recovery::Retry, |rig| {
        rig.set("ab").at(1).set("ac").at(2).set("ade").at(99);
    });
    assert_eq!(story, "a@0 d@5 e@10 idle@15");
}

#[test]
fn idle_is_announced_on_the_change_from_busy_and_waiting_is_not_idle() {
    let story = play(0, Recovery::Retry, |rig| {
        rig.set("")
            .at(1)
            .set("")
            .at(2)
            .set("a?")
            .at(3)
            .set("a")
            .at(4)
            .set("a")
            .at(5);
        assert_eq!(rig.runner.next_wake(), None);
    });
    assert_eq!(story, "idle@0 a@2 idle@3");
}

#[test]
fn an_unrelated_event_does_not_restart_a_periodic_timer() {
    let story = play(0, Recovery::Retry, |rig| {
        rig.set("~").at(4).set("a~").at(8).handle.wake();
        rig.at(25);
    });
    assert_eq!(
        story,
        "look@0 idle@0 a@4 look@4 idle@4 look@8 look@10 look@20"
    );
}

#[test]
fn the_backoff_grows_with_failures_and_resets_on_success() {
    let story = play(0, Recovery::Retry, |rig| {
        rig.set("32").at(99);
    });
    assert_eq!(story, "3@0 3@2 3@6 3@14 2@14 2@16 2@20 idle@20");
}

#[test]
fn an_unrelated_wake_neither_hastens_nor_delays_a_retry() {
    let story = play(0, Recovery::Retry, |rig| {
        rig.set("A")
            .at(1)
            .set("Ab")
            .at(3)
            .set("?")
            .at(4)
            .set("A")
            .at(5)
            .handle
            .wake();
        rig.at(15);
    });
    assert_eq!(story, "A@0 A@2 A@6 A@14");
}

#[test]
fn a_pause_that_was_cut_short_does_not_lengthen_the_next() {
    let story = play(0, Recovery::Retry, |rig| {
        assert!(rig.set("A").at(3).handle.retry());
        rig.at(4).set("B").at(17);
    });
    assert_eq!(story, "A@0 A@2 A@3 B@4 B@8 B@16");
}

#[test]
fn other_work_that_arrives_during_a_pause_runs_at_once_and_leaves_the_timer_alone() {
    let story = play(0, Recovery::Retry, |rig| {
        rig.set("A").at(3).set("bA").at(9);
    });
    assert_eq!(story, "A@0 A@2 b@3 A@6 A@8");
}

#[test]
fn a_parked_loop_runs_nothing_until_it_is_told_to_retry_or_skip() {
    let story = play(0, Recovery::Park, |rig| {
        rig.set("Ab")
            .at(10)
            .set("cAb")
            .at(20)
            .set("")
            .at(30)
            .set("Ab")
            .at(40);
        assert!(rig.handle.is_parked() && rig.runner.next_wake().is_none());
        assert!(
            rig.runner
                .snapshot()
                .to_string()
                .contains("parked after a failure: busy")
        );
        assert!(rig.handle.retry() && !rig.handle.is_parked());
        assert!(rig.at(50).handle.skip());
        assert!(!rig.at(60).runner.snapshot().to_string().contains("parked"));
    });
    assert_eq!(story, "A@0 A@40 b@50 idle@50");
}

#[test]
fn an_order_with_no_failure_outstanding_is_refused_and_not_kept() {
    let story = play(5, Recovery::Park, |rig| {
        assert!(!rig.set("A").at(1).handle.skip());
        assert!(rig.at(9).handle.retry() && !rig.handle.skip());
        assert!(rig.at(99).handle.is_parked());
        assert_eq!(rig.set(".").runner.run(), Ok(()));
        assert!(!rig.handle.is_parked() && !rig.handle.retry());
    });
    assert_eq!(story, "A@0 A@9");
}

#[test]
fn the_resolver_can_end_the_loop_after_some_failures() {
    let story = play(0, Recovery::Fail, |rig| {
        assert_eq!(rig.set("2A").runner.run(), Err(Fault::Busy));
    });
    assert_eq!(story, "2@0 2@2 2@6 A@6 A@8 A@12");
}

#[test]
fn an_interrupted_operation_is_no_failure_and_no_other_starts() {
    for (remote, expected) in [("ab", "a@0"), ("", "idle@0")] {
        let story = play(5, Recovery::Park, |rig| {
            rig.set(remote).at(1).set("bc").runner.cancel();
            assert!(matches!(rig.runner.run(), Err(Fault::Interrupted(it)) if it.is_cancelled()));
        });
        assert_eq!(story, expected);
    }
}

#[test]
fn a_source_that_fails_ends_the_loop_with_its_error_but_tears_no_operation() {
    for (first, expected, end) in [
        (None, "", 2),
        (Some(""), "idle@0", 2),
        (Some("ab"), "a@0", 5),
    ] {
        let (clock, remote, log) = (FakeClock::new(), Watch::empty(), Log::new());
        let mut letters = Letters {
            takes: 5,
            ..Letters::new(&log)
        };
        let result = TaskRunner::with_clock(clock.clone(), async |cx| {
            let source = async {
                if let Some(first) = first {
                    remote.set(first);
                }
                cx.sleep(secs(2)).await?;
                Err(Fault::Denied)
            };
            reconcile(&mut letters, &remote)
                .source(source)
                .run(cx)
                .await
        })
        .run();
        assert_eq!((result, clock.elapsed()), (Err(Fault::Denied), secs(end)));
        assert_eq!(story(&log), expected);
    }
}

#[test]
fn the_source_is_cancelled_and_cleans_up_when_the_loop_stops() {
    let (clock, remote, log) = (FakeClock::new(), Watch::new("a."), Log::new());
    let result = TaskRunner::with_clock(clock.clone(), async |cx| {
        let source = async {
            let ended = cx.sleep(Duration::MAX).await;
            cx.shield(cx.sleep(secs(3))).await?;
            Ok(ended?)
        };
        reconcile(&mut Letters::new(&log), &remote)
            .source(source)
            .run(cx)
            .await
    })
    .run();
    assert_eq!((result, clock.elapsed()), (Ok(()), secs(3)));
}

/// Always has a new operation, which never yields.
struct Tireless {
    runs: u32,
    result: Result<(), Fault>,
}

impl Resolver for Tireless {
    type Remote = ();
    type Operation = u32;
    type Error = Fault;

    fn resolve(&mut self, (): &(), _: Instant) -> Next<u32> {
        Next::Run(self.runs)
    }

    async fn run(&mut self, _: &Cx, _: &u32) -> Result<(), Fault> {
        self.runs += 1;
        self.result.clone()
    }
}

#[test]
fn a_resolver_that_always_has_work_runs_one_operation_a_step_and_can_be_cancelled() {
    let (mut tireless, remote) = (
        Tireless {
            runs: 0,
            result: Ok(()),
        },
        Watch::new(()),
    );
    let mut runner = TaskRunner::new(async |cx| reconcile(&mut tireless, &remote).run(cx).await);
    assert!((0..10).all(|_| runner.step().is_pending()));
    runner.cancel();
    assert!(matches!(
        runner.step(),
        Poll::Ready(Err(Fault::Interrupted(_)))
    ));
    drop(runner);
    assert_eq!(tireless.runs, 10);
}

#[test]
fn choosing_a_new_operation_each_time_does_not_escape_the_backoff() {
    let (mut tireless, remote) = (
        Tireless {
            runs: 0,
            result: Err(Fault::Busy),
        },
        Watch::new(()),
    );
    let result = TaskRunner::with_clock(FakeClock::new(), async |cx| {
        reconcile(&mut tireless, &remote)
            .backoff(secs(10))
            .run(cx)
            .await
    })
    .timeout(secs(35))
    .run();
    let message = result.unwrap_err().to_string();
    assert!(message.contains(file!()) && message.contains("retrying after a failure: busy"));
    assert_eq!(tireless.runs, 4);
}

/// Fails and parks, but has someone answer before the loop hears that it is to park.
struct Answered<'a>(&'a OnceCell<ReconcileHandle>, bool);

impl Resolver for Answered<'_> {
    type Remote = ();
    type Operation = ();
    type Error = Fault;

    fn resolve(&mut self, (): &(), _: Instant) -> Next<()> {
        if self.1 { Next::Stop } else { Next::Run(()) }
    }

    async fn run(&mut self, _: &Cx, (): &()) -> Result<(), Fault> {
        Err(Fault::Denied)
    }

    fn failed(&mut self, (): &(), _: &Fault, _: u32) -> Recovery {
        assert!(self.0.get().unwrap().skip());
        Recovery::Park
    }

    fn skip(&mut self, (): &()) {
        self.1 = true;
    }
}

#[test]
fn an_order_given_as_soon_as_the_failure_is_known_is_obeyed() {
    let (handle, remote) = (OnceCell::new(), Watch::new(()));
    let mut resolver = Answered(&handle, false);
    let agent = reconcile(&mut resolver, &remote);
    let handle = handle.get_or_init(|| agent.handle());
    let mut runner = TaskRunner::new(async |cx| agent.run(cx).await);
    assert!(runner.step().is_pending() && !handle.is_parked());
    assert_eq!(runner.step(), Poll::Ready(Ok(())));
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn whatever_happens_meanwhile_the_last_snapshot_is_reached_one_operation_at_a_time(
        takes in 1..4_u64,
        changes in prop::collection::vec(
            (0..6_u64, prop::sample::select(&["", "ab", "A", "1c", "2A", "?", "d~"][..]), 0..4),
            0..12,
        ),
    ) {
        let story = play(takes, Recovery::Retry, |rig| {
            let mut now = 0;
            for (gap, remote, order) in changes {
                now += gap;
                let handle = &rig.at(now).set(remote).handle;
                match order {
                    0 => drop(handle.retry()),
                    1 => handle.wake(),
                    _ => {}
                }
            }
            assert_eq!(rig.set("ab12cd.").runner.run(), Ok(()));
        });
        let events = story.split(' ').filter_map(|event| event.split_once('@'));
        let runs: Vec<_> = events.filter(|(name, _)| name.len() == 1).collect();
        let starts = runs.iter().map(|(_, at)| at.parse::<u64>().unwrap());
        prop_assert!(starts.is_sorted_by(|one, next| one + takes <= *next), "{story}");
        let count = |letter| runs.iter().filter(|(name, _)| *name == letter).count();
        prop_assert_eq!(["a", "b", "c", "d", "1", "2"].map(count), [1, 1, 1, 1, 2, 3]);
    }
}
