use std::collections::VecDeque;

use futures_lite::future::or;
use serde_json::{Value as Json, json};
use stepclock::{FakeClock, Instant, TaskRunner};

use super::*;
use crate::command::Command;
use crate::command::keeper::Keeper;
use crate::resource::Attempt;
use crate::resource::testing::{TestSite, coerce};
use crate::types::local::service::LocalService;

/// What one start does, in milliseconds.
#[derive(Clone, Copy)]
enum Life {
    Crashes(u64),
    Finishes(u64),
    EndsUnready(u64),
    NeverReady,
}

/// A process that lives the lives that it is given, and then for ever.
#[derive(Default)]
struct Actor {
    lives: VecDeque<Life>,
    life: Option<Life>,
    is_running: bool,
    launches: Vec<u128>,
    signals: std::sync::Mutex<Vec<UnixSignal>>,
}

fn millis(time: Instant) -> u128 {
    time.since_origin().as_millis()
}

impl Process for Actor {
    fn state(&self) -> State {
        State {
            start: self.launches.len() as u64,
            ..State::default()
        }
    }

    fn awaited(&self) -> String {
        ":80 (refused)".into()
    }

    fn signal(&self, signal: UnixSignal) {
        self.signals.lock().unwrap().push(signal);
    }

    async fn launch(&mut self, cx: &Cx) -> Result<(), ResourceError> {
        assert!(!self.is_running, "a second copy");
        (self.life, self.is_running) = (self.lives.pop_front(), true);
        self.launches.push(millis(cx.now()));
        Ok(())
    }

    async fn until_ready(&mut self, cx: &Cx) -> Result<(), ResourceError> {
        match self.life {
            Some(Life::NeverReady) => Ok(cx.sleep(Duration::MAX).await?),
            Some(Life::EndsUnready(after)) => {
                cx.sleep(Duration::from_millis(after)).await?;
                Err(ResourceError::new("no config"))
            }
            _ => Ok(()),
        }
    }

    async fn until_ended(&mut self, cx: &Cx) -> Result<End, ResourceError> {
        let span = match self.life {
            Some(Life::Crashes(after) | Life::Finishes(after)) => Duration::from_millis(after),
            _ => Duration::MAX,
        };
        cx.sleep(span).await?;
        Ok(End {
            is_clean: matches!(self.life, Some(Life::Finishes(_))),
            ..End::failure("it ended")
        })
    }

    async fn stop(&mut self, _: &Cx) -> Result<(), ResourceError> {
        self.is_running = false;
        Ok(())
    }
}

/// What each check finds. Those after the last pass.
#[derive(Default)]
struct Checks {
    findings: std::sync::Mutex<VecDeque<Finding>>,
    times: std::sync::Mutex<Vec<u128>>,
}

#[derive(Clone, Copy)]
enum Finding {
    Passes,
    Refused,
    Hangs,
    Skipped,
}

impl Checker for Checks {
    async fn check(&self, cx: &Cx, liveness: &Liveness) -> Result<Check, ResourceError> {
        self.times.lock().unwrap().push(millis(cx.now()));
        let finding = self.findings.lock().unwrap().pop_front();
        Ok(match finding {
            None | Some(Finding::Passes) => Check::Passed,
            Some(Finding::Refused) => Check::Failed(":80 (refused)".into()),
            Some(Finding::Skipped) => Check::Skipped("no .env".into()),
            Some(Finding::Hangs) => {
                cx.sleep(liveness.timeout()).await?;
                Check::Failed(":80 (no answer)".into())
            }
        })
    }
}

fn policy(mut props: Json) -> Policy {
    props["command"] = "server".into();
    let service = LocalService::new(Keeper::new(Command::new("keeper")));
    coerce(&service, &props).unwrap().policy
}

struct Story {
    actor: Actor,
    engine: TestSite,
    /// None if it was still supervised after a day.
    end: Option<Result<(), String>>,
    took: Duration,
    check_times: Vec<u128>,
}

fn live(props: Json, lives: &[Life]) -> Story {
    live_with_checks(props, lives, &[])
}

fn live_with_checks(props: Json, lives: &[Life], findings: &[Finding]) -> Story {
    let checks = Checks::default();
    checks.findings.lock().unwrap().extend(findings);
    let (policy, engine, clock) = (policy(props), TestSite::new("web"), FakeClock::new());
    let mut actor = Actor {
        lives: lives.iter().copied().collect(),
        ..Actor::default()
    };
    let ended = TaskRunner::with_clock(clock.clone(), async |cx| {
        let state = start(cx, &mut actor, &policy).await?;
        let site = engine.site(cx, Attempt::First);
        supervise(cx, &site, &mut actor, &checks, &policy, state).await
    })
    .timeout(Duration::from_hours(24))
    .run();
    let is_over = !ended.as_ref().is_err_and(|e| e.interrupt().is_some());
    Story {
        actor,
        engine,
        end: is_over.then(|| ended.map_err(|error| error.to_string())),
        took: clock.elapsed(),
        check_times: checks.times.into_inner().unwrap(),
    }
}

#[test]
fn restarts_back_off_and_are_used_up_after_five() {
    let story = live(json!({}), &[Life::Crashes(0); 9]);
    assert_eq!(story.actor.launches, [0, 250, 750, 1750, 3750, 7750]);
    assert_eq!(
        story.end,
        Some(Err("gave up after restart 5: it ended".into()))
    );
    assert!(!story.actor.is_running);
}

#[test]
fn the_pause_grows_no_longer_than_thirty_seconds() {
    let story = live(json!({"max_restarts": 20}), &[Life::Crashes(0); 12]);
    let [.., earlier, last] = story.actor.launches[..] else {
        panic!()
    };
    assert_eq!((last - earlier, story.end), (30_000, None));
    assert_eq!(story.engine.health(), Health::Ready);
    assert_eq!(story.engine.published().unwrap()["start"], 13);
}

#[test]
fn a_healthy_spell_resets_the_pause_and_the_count() {
    let story = |spell| {
        let lives = [0, 0, spell, 0].map(Life::Crashes);
        live(json!({"max_restarts": 2}), &lives)
    };
    let healthy = story(30_000);
    assert_eq!(healthy.actor.launches, [0, 250, 750, 31_000, 31_500]);
    assert_eq!(healthy.end, None);
    assert_eq!(story(29_999).actor.launches, [0, 250, 750]);
}

#[test]
fn each_restart_policy_treats_each_kind_of_end() {
    let failed = || Some(Err("it ended".to_owned()));
    for (props, life, launches, end) in [
        (
            json!({"restart": "never"}),
            Life::Finishes(5),
            1,
            Some(Ok(())),
        ),
        (json!({"restart": "never"}), Life::Crashes(5), 1, failed()),
        (json!({}), Life::Finishes(5), 1, Some(Ok(()))),
        (json!({}), Life::Crashes(5), 2, None),
        (json!({"max_restarts": 0}), Life::Crashes(5), 1, failed()),
        (json!({"restart": "always"}), Life::Finishes(5), 2, None),
    ] {
        let story = live(props.clone(), &[life]);
        assert_eq!(
            (story.actor.launches.len(), story.end),
            (launches, end),
            "{props}"
        );
    }
}

#[test]
fn a_first_start_that_ends_unready_fails_at_once() {
    let story = live(json!({"restart": "always"}), &[Life::EndsUnready(40)]);
    assert_eq!(story.end, Some(Err("no config".into())));
    assert_eq!(story.took, Duration::from_millis(40));
}

#[test]
fn a_start_has_a_minute_to_become_ready_and_is_then_stopped() {
    let story = live(json!({}), &[Life::NeverReady]);
    assert_eq!(
        story.end,
        Some(Err("not ready after 1m: :80 (refused)".into()))
    );
    assert_eq!((story.took.as_secs(), story.actor.is_running), (60, false));

    let patient = live(json!({"ready_timeout": 0}), &[Life::NeverReady]);
    assert_eq!((patient.end, patient.actor.is_running), (None, true));
}

#[test]
fn a_slow_start_that_fails_is_no_healthy_spell() {
    let lives = [Life::Crashes(0), Life::NeverReady, Life::NeverReady];
    let story = live(json!({"max_restarts": 2}), &lives);
    assert_eq!(story.actor.launches, [0, 250, 60_750]);
    assert!(
        story
            .end
            .unwrap()
            .unwrap_err()
            .contains("restart 2: not ready")
    );
    let reason = "restart 2 of 2 in 500ms: not ready after 1m: :80 (refused)";
    assert_eq!(story.engine.health(), Health::Unready(reason.into()));
}

#[test]
fn every_restart_is_counted_and_the_last_exit_is_kept() {
    let story = live(json!({}), &[Life::Crashes(60_000); 7]);
    let state = story.engine.published().unwrap();
    assert_eq!(state["total_restarts"], 7);
    assert_eq!(state["last_exit"], "it ended");
}

#[test]
fn three_failed_checks_in_a_row_restart_a_service_as_after_a_crash() {
    use Finding::{Passes, Refused, Skipped};
    let findings = [Refused, Refused, Passes, Refused, Refused, Skipped, Refused];
    let story = live_with_checks(json!({"liveness": {"target": ":80"}}), &[], &findings);
    assert_eq!(story.actor.launches, [0, 70_250]);
    assert_eq!(story.check_times[..2], [10_000, 20_000]);
    assert_eq!(story.check_times[7], 80_250);
    let state = story.engine.published().unwrap();
    assert_eq!(state["last_exit"], "failed its liveness checks");
    assert_eq!(state["failed_checks"], 0);
}

#[test]
fn a_check_that_hangs_fails_at_its_timeout_and_does_not_delay_the_next() {
    let launches = |liveness| {
        let story = live_with_checks(json!({"liveness": liveness}), &[], &[Finding::Hangs; 2]);
        story.actor.launches
    };
    assert_eq!(
        launches(json!({"target": ":80", "interval": 5, "failures": 2})),
        [0, 15_250]
    );
    assert_eq!(
        launches(json!({"target": ":80", "interval": 5, "failures": 2, "timeout": 1})),
        [0, 11_250]
    );
}

#[test]
fn a_service_that_is_never_alive_is_stopped_and_given_up() {
    let props =
        json!({"liveness": {"target": ":80", "interval": 1, "failures": 1}, "max_restarts": 2});
    let story = live_with_checks(props, &[], &[Finding::Refused; 9]);
    let reason = "gave up after restart 2: failed liveness check 1 of 1: :80 (refused)";
    assert_eq!(story.end, Some(Err(reason.into())));
    assert!(!story.actor.is_running);
}

fn reloaded(props: Json) -> Actor {
    let policy = policy(props);
    let mut actor = Actor::default();
    TaskRunner::with_clock(FakeClock::new(), async |cx| {
        let state = start(cx, &mut actor, &policy).await?;
        let site = TestSite::new("web").site(cx, Attempt::First);
        reload(cx, &site, &mut actor, &policy, state).await
    })
    .run()
    .unwrap();
    actor
}

#[test]
fn a_reload_is_a_signal_or_else_a_restart() {
    let signalled = reloaded(json!({"reload_signal": "hup"}));
    assert_eq!(*signalled.signals.lock().unwrap(), [UnixSignal::HUP]);
    assert_eq!(signalled.launches, [0]);
    assert_eq!(reloaded(json!({})).launches, [0, 0]);
}

/// Supervises a service, and reloads it as soon as each restart has made it ready.
fn live_with_reloads(props: Json, lives: &[Life]) -> (usize, Option<String>) {
    let policy = policy(props);
    let engine = TestSite::new("web");
    let mut actor = Actor {
        lives: lives.iter().copied().collect(),
        ..Actor::default()
    };
    let ended = TaskRunner::with_clock(FakeClock::new(), async |cx| {
        let mut state = start(cx, &mut actor, &policy).await?;
        let site = engine.site(cx, Attempt::First);
        let published = || serde_json::from_value(engine.published().unwrap()).unwrap();
        loop {
            let latest_start = || engine.published().map(|it| it["start"].clone());
            let before = Json::from(state.start);
            let restarted = async {
                while latest_start().is_none_or(|start| start == before) {
                    cx.sleep(Duration::from_millis(50)).await?;
                }
                Ok::<_, ResourceError>(())
            };
            or(
                restarted,
                supervise(cx, &site, &mut actor, &Checks::default(), &policy, state),
            )
            .await?;
            reload(cx, &site, &mut actor, &policy, published()).await?;
            state = published();
        }
    })
    .timeout(Duration::from_mins(10))
    .run();
    let Err::<(), ResourceError>(error) = ended else {
        unreachable!("only an error ends the loop")
    };
    (
        actor.launches.len(),
        error.interrupt().is_none().then(|| error.to_string()),
    )
}

#[test]
fn a_reload_keeps_the_count_of_restarts() {
    let gave_up = Some("gave up after restart 5: it ended".to_owned());
    let lives = [Life::Crashes(1000); 20];
    assert_eq!(
        live_with_reloads(json!({"reload_signal": "hup"}), &lives),
        (6, gave_up.clone())
    );
    assert_eq!(live_with_reloads(json!({}), &lives), (11, gave_up));
}

#[test]
fn half_a_minute_without_a_crash_clears_the_count_across_reloads() {
    let lives = [Life::Crashes(31_000); 8];
    assert_eq!(
        live_with_reloads(json!({"reload_signal": "hup"}), &lives),
        (9, None)
    );
}
