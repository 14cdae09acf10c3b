//! The engine is stopped at every yield point of a create, an update and a delete, and run again.

use std::cell::{Cell, RefCell};
use std::sync::LazyLock;
use std::time::Duration;

use stepclock::testing::{Fault, interrupt_everywhere};
use stepclock::{Cx, TaskRunner};
use stepclock_engine::{Down, Error, Phase, Resolution, RunOutcome, Store, Summary, Up};
use stepclock_resources::wait::Signal;
use stepclock_test_support::postgres::Server;

use crate::nesting::SERVER;
use crate::rig::{Rig, SECOND, output, succeeded, with};

const STACK: &str = "
parameters: {version: {type: number}}
conditions: {first: {equals: [{get_param: version}, 1]}}
resources:
  net: {type: Test::Thing, properties: {size: {get_param: version}}}
  port: {type: Test::Exclusive, properties: {size: {get_param: version}}}
  migrate: {type: Test::Job, depends_on: net, properties: {size: {get_param: version}}}
  legacy: {type: Test::Thing, condition: first, properties: {uses: [{get_resource: net}]}}
  ready: {type: OS::Heat::WaitConditionHandle}
  workers:
    type: OS::Heat::ResourceGroup
    depends_on: migrate
    properties:
      count: {if: [first, 2, 1]}
      resource_def: {type: lib/server.yaml, properties: {name: w%index%, net: {get_resource: net}}}
  wait:
    type: OS::Heat::WaitCondition
    properties: {handle: {get_resource: ready}, count: {get_param: version}, timeout: 1h}
outputs:
  signals: {value: {get_attr: [wait, signals]}}
  names: {value: {get_attr: [workers, name]}}
";

static PARSED: LazyLock<Up> = LazyLock::new(|| Rig::new().stack_with(STACK, &[SERVER]));

struct World {
    rig: Rig,
    /// The versions whose signal has been acknowledged. None is sent again.
    acknowledged: RefCell<Vec<u32>>,
}

impl World {
    fn at(rig: Rig, version: Option<u32>) -> Self {
        let world = Self {
            rig,
            acknowledged: RefCell::default(),
        };
        if let Some(version) = version {
            let _ = succeeded(world.finish(Some(version)));
        }
        world.rig.cloud.calls();
        world
    }

    /// Brings the stack to a version, or down, while a machine tries to signal.
    async fn go(&self, cx: &Cx, version: Option<u32>) -> Result<Summary, Error> {
        let Some(version) = version else {
            return self.rig.engine.down(cx, Down::new()).await;
        };
        let up = with(PARSED.clone(), "version", &version.to_string());
        let machine = async {
            while !self.acknowledged.borrow().contains(&version) {
                cx.sleep(SECOND).await?;
                let signal = Signal::success().id(version).data(version);
                if self.rig.engine.signal(cx, "ready", signal).await.is_ok() {
                    self.acknowledged.borrow_mut().push(version);
                }
            }
            cx.sleep(Duration::MAX).await
        };
        let mut ended = None;
        let engine = async {
            ended = Some(self.rig.engine.up(cx, up).await);
            Ok(())
        };
        let raced = cx.race(engine, machine).await;
        ended.unwrap_or_else(|| Err(raced.unwrap_err().into()))
    }

    /// Runs it to the end, as an operator would: a job that is known to have begun counts as done.
    fn finish(&self, version: Option<u32>) -> Summary {
        let run = || {
            TaskRunner::with_clock(self.rig.clock.clone(), async |cx| {
                self.go(cx, version).await
            })
            .run()
        };
        let summary = loop {
            match run() {
                // A thread of the crashed engine may still have been taking the lock.
                Err(Error::Held { .. }) => std::thread::yield_now(),
                ended => break ended.unwrap(),
            }
        };
        let [blocked] = summary.failures() else {
            return summary;
        };
        assert_eq!(blocked.resource(), "migrate");
        assert!(matches!(
            blocked.status().phase(),
            Phase::Unknown | Phase::Interrupted
        ));
        self.rig.resolve("migrate", Resolution::Done).unwrap();
        run().unwrap()
    }

    /// All that must not depend on where the engine was stopped.
    fn result(&self, summary: &Summary) -> Vec<String> {
        let status = self.rig.status();
        assert!(
            status
                .resources()
                .iter()
                .all(|one| one.status().phase() == Phase::Complete)
        );
        assert_eq!(self.rig.cloud.world().violations, [""; 0]);
        let mut result = self.rig.cloud.inventory();
        result.extend(status.resources().iter().map(|one| one.name().to_owned()));
        result.extend(summary.outputs().keys().map(|name| output(summary, name)));
        result.extend(
            self.rig
                .cloud
                .calls()
                .into_iter()
                .filter(|call| call.starts_with("run")),
        );
        result
    }
}

/// Stops the way from `from` to `to` everywhere, with the steps in the order of `seed`, and then
/// goes on to `then`. Gives the number of runs.
fn stop_everywhere(
    fault: Fault,
    seed: u64,
    from: Option<u32>,
    to: Option<u32>,
    then: Option<u32>,
) -> usize {
    stop_on(Rig::new, usize::MAX, fault, seed, [from, to, then])
}

/// The same on any store, at no more than so many visits to each line.
fn stop_on(
    rig: impl Fn() -> Rig,
    visits: usize,
    fault: Fault,
    seed: u64,
    [from, to, then]: [Option<u32>; 3],
) -> usize {
    let undisturbed = World::at(rig(), from);
    let expected = undisturbed.result(&succeeded(undisturbed.finish(then)));

    interrupt_everywhere(
        || World::at(rig(), from),
        async |cx, world| world.go(cx, to).await,
    )
    .faults([fault])
    .order(seed)
    .visits(visits)
    .check(|world, trial| {
        if let (Some(Fault::Cancel), Ok(summary)) = (trial.fault(), trial.result()) {
            assert_ne!(summary.outcome(), RunOutcome::Failed);
            let statuses = world.rig.statuses();
            assert!(!statuses.join(" ").contains("IN_PROGRESS"), "{statuses:?}");
        }
        if then != to {
            world.rig.cloud.calls();
        }
        world.rig.clock.advance(trial.clock().elapsed());
        assert_eq!(world.result(&succeeded(world.finish(then))), expected);
    })
}

#[test]
fn a_create_survives_a_crash_anywhere() {
    assert!(stop_everywhere(Fault::Crash, 1, None, Some(1), Some(1)) > 100);
}

#[test]
fn an_update_with_replacements_survives_a_crash_anywhere() {
    assert!(stop_everywhere(Fault::Crash, 2, Some(1), Some(2), Some(2)) > 100);
}

#[test]
fn a_delete_survives_a_crash_anywhere() {
    assert!(stop_everywhere(Fault::Crash, 3, Some(1), None, None) > 100);
}

#[test]
fn down_forgets_nothing_after_a_crash_anywhere_in_an_update() {
    assert!(stop_everywhere(Fault::Crash, 4, Some(1), Some(2), None) > 100);
}

#[test]
fn an_update_that_is_interrupted_anywhere_leaves_nothing_in_progress_and_goes_on() {
    assert!(stop_everywhere(Fault::Cancel, 5, Some(1), Some(2), Some(2)) > 100);
}

/// Each run has a stack of its own in the one store.
fn survive_on(store: &Store) {
    let stacks = Cell::new(0);
    let rig = || {
        let mut rig = Rig::on(store.clone());
        rig.engine = rig
            .engine
            .name(stacks.replace(stacks.get() + 1).to_string());
        rig
    };
    for (fault, way) in [
        (Fault::Crash, [None, Some(1), Some(1)]),
        (Fault::Crash, [Some(1), Some(2), Some(2)]),
        (Fault::Crash, [Some(1), None, None]),
        (Fault::Cancel, [None, Some(1), None]),
    ] {
        assert!(stop_on(rig, 1, fault, 6, way) > 20);
    }
}

#[test]
#[ignore = "waits for the disk thousands of times"]
fn crashes_are_survived_on_sqlite() {
    let folder = tempfile::tempdir().unwrap();
    survive_on(
        &TaskRunner::new(async |cx| Store::open(cx, &folder).await)
            .run()
            .unwrap(),
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn crashes_are_survived_on_postgres() {
    let (server, folder) = (Server::start(), tempfile::tempdir().unwrap());
    let url = server.url();
    survive_on(
        &TaskRunner::new(async |cx| Store::connect(cx, &url, &folder).await)
            .run()
            .unwrap(),
    );
}

#[test]
#[ignore = "takes a minute; the tests above try fewer orders"]
fn every_way_survives_every_fault_in_many_orders() {
    let versions = [None, Some(1), Some(2)];
    let ways = [(0, 1, 1), (0, 1, 0), (1, 2, 2), (1, 2, 0), (1, 0, 0)];
    for (seed, (from, to, then)) in (10..).zip(ways) {
        for fault in [Fault::Crash, Fault::Cancel] {
            assert!(
                stop_everywhere(fault, seed, versions[from], versions[to], versions[then]) > 100
            );
        }
    }
}
