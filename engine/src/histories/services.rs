//! Seeded histories of a stack that is up: `stop`, `start`, `up`, edits, hangs and reloads, while
//! its supervisor or its worker crashes.
//!
//! No service is acted on by two calls at once, one that was stopped stays stopped, and once all is
//! quiet every other one runs its latest source.

mod machine;

use std::collections::BTreeSet;
use std::ops::Range;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures_lite::future::{or, poll_fn};
use stepclock::{Cx, FakeClock, TaskRunner};
use stepclock_resources::resource::host::SeededBytes;

use self::machine::Machine;
use super::process::Process;
use super::script::{Dice, Fault};
use crate::stack::{Bundle, Stack};
use crate::store::tests::model::Model;
use crate::{Engine, Error, ServiceState, Store, Up, Worker};

const SECOND: Duration = Duration::from_secs(1);

/// `api` follows the process id of `db`, so a restart of that changes its properties.
const STACK: &str = "
resources:
  config: {type: Test::Config}
  db: {type: Test::Service}
  api:
    type: Test::Service
    properties: {peer: {get_attr: [db, pid]}, reload_on: [{get_resource: config}]}
  workers:
    type: OS::Heat::ResourceGroup
    depends_on: db
    properties: {count: 2, resource_def: {type: Test::Service, properties: {reload_on: [{get_resource: config}]}}}
";

const SERVICES: [&str; 4] = ["api", "db", "workers/0", "workers/1"];

struct Player<'a> {
    cx: &'a Cx,
    dice: Dice,
    machine: Machine,
    model: Arc<Model>,
    on_workers: bool,
    client: Engine,
    holder: Process<'a>,
}

impl<'a> Player<'a> {
    fn new(cx: &'a Cx, seed: u64) -> Self {
        let machine = Machine::new();
        let model = Model::new(seed);
        let on_workers = seed.is_multiple_of(2);
        let store = if on_workers {
            Store::new(model.link("client"), None)
        } else {
            Store::memory()
        };
        Self {
            cx,
            dice: Dice(SeededBytes::new(seed)),
            client: Engine::new(store, machine.types()).seed(1),
            machine,
            model,
            on_workers,
            holder: Process::default(),
        }
    }

    async fn play(&self, story: &mut Vec<String>) -> Result<(), Error> {
        self.up().await?;
        for _ in 0..25 {
            let name = SERVICES[self.dice.below(4) as usize];
            if self.dice.chance(25) {
                let polls = 1 + self.dice.below(30);
                self.holder.set_faults(&[Fault {
                    polls,
                    is_drain: self.dice.chance(30),
                }]);
                story.push(format!("a crash after {polls} polls"));
            }
            story.push(format!("{} {name}", self.act(name).await?));
            self.machine.notify();
            self.pass(self.dice.below(3) * self.dice.below(4)).await?;
        }
        self.check_at_rest().await
    }

    async fn act(&self, name: &str) -> Result<&'static str, Error> {
        let machine = &self.machine;
        Ok(match self.dice.below(12) {
            0 | 1 => self.stop(&[name]).await.map(|()| "stop")?,
            2 => self.stop(&[]).await.map(|()| "stop all, not only")?,
            3 | 4 => self.start(name).await.map(|()| "start")?,
            5 => self.up().await.map(|()| "up, not only")?,
            6 => {
                machine.with(name, |it| it.is_hung = it.running.is_some());
                "hang"
            }
            7 => {
                machine.with(name, |it| it.running = None);
                "kill"
            }
            8 => {
                machine.facts().config += 1;
                "edit the config, not"
            }
            _ => {
                let is_broken = self.dice.chance(30);
                machine.with(name, |it| {
                    it.source += 1;
                    it.is_broken = is_broken;
                });
                if is_broken { "break" } else { "edit" }
            }
        })
    }

    fn up_request(&self) -> Result<Up, Error> {
        let stack = Stack::from_bundle(Bundle::new("stack.yaml", STACK), &self.machine.types())?;
        Ok(Up::new(stack, "/")
            .keep_going(true)
            .on_workers(self.on_workers))
    }

    /// Ends once the request has been run to its end.
    async fn up(&self) -> Result<(), Error> {
        self.holder.set_faults(&[]);
        for name in SERVICES {
            self.machine.with(name, |it| it.must_stay_stopped = false);
        }
        let up = self.up_request()?;
        if !self.on_workers && !self.holder.is_running() {
            let (cx, engine, up) = (self.cx, self.client.clone(), up.clone());
            self.holder
                .start(async move { drop(engine.supervise(cx, up).await) }, None);
            self.pass(1).await?;
        }
        self.beside_holder(self.client.up(self.cx, up))
            .await
            .map(drop)
    }

    async fn stop(&self, paths: &[&str]) -> Result<(), Error> {
        for service in self.beside_holder(self.client.stop(self.cx, paths)).await? {
            let was_running = self.machine.with(service.resource(), |it| {
                it.must_stay_stopped = true;
                it.running.is_some()
            });
            assert!(!was_running, "{service:?} runs after its stop");
        }
        self.machine.facts().features.insert("stop");
        Ok(())
    }

    async fn start(&self, name: &str) -> Result<(), Error> {
        self.adopt().await?;
        // Every service needs `db`.
        let was_stopped = [name, "db"].map(|it| {
            self.machine
                .with(it, |it| std::mem::take(&mut it.must_stay_stopped))
        });
        match self
            .beside_holder(self.client.start(self.cx, &[name]))
            .await
        {
            Ok(_) if was_stopped[0] => drop(self.machine.facts().features.insert("start")),
            Ok(_) => {}
            // The holder has crashed.
            Err(Error::Refused(_)) => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Gives the stack a holder if it has none, with no new request.
    async fn adopt(&self) -> Result<(), Error> {
        if self.holder.is_running() {
            return Ok(());
        }
        self.machine.facts().features.insert("takeover");
        let cx = self.cx;
        if self.on_workers {
            let store = Store::new(self.model.link("worker"), None);
            let worker = Rc::new(Worker::new(store, self.machine.types()).for_test(1, usize::MAX));
            let running = worker.clone();
            self.holder
                .start(async move { running.run(cx).await.unwrap() }, Some(worker));
        } else {
            let engine = self.client.clone();
            self.holder.start(
                async move { engine.supervise_stored(cx).await.unwrap() },
                None,
            );
        }
        Ok(cx.sleep(SECOND).await?)
    }

    /// A worker that has crashed is replaced meanwhile.
    async fn beside_holder<T>(
        &self,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let replace_workers = async {
            loop {
                if self.on_workers {
                    self.adopt().await?;
                }
                self.cx.sleep(SECOND).await?;
            }
        };
        or(work, replace_workers).await
    }

    async fn pass(&self, seconds: u64) -> Result<(), Error> {
        self.beside_holder(async { Ok(self.cx.sleep(Duration::from_secs(seconds)).await?) })
            .await
    }

    /// Mends every source, and looks at what runs once nothing more happens.
    async fn check_at_rest(&self) -> Result<(), Error> {
        self.holder.set_faults(&[]);
        self.adopt().await?;
        self.pass(120).await?;
        for name in SERVICES {
            self.machine.with(name, |it| {
                it.source += u64::from(it.is_broken);
                it.is_broken = false;
            });
        }
        self.machine.notify();
        self.pass(300).await?;
        for service in self.client.services(self.cx, &[]).await? {
            let (running, source) = self
                .machine
                .with(service.resource(), |it| (it.running, it.source));
            let is_right = match service.state() {
                ServiceState::Running => running == Some(source),
                ServiceState::Stopped => running.is_none(),
                // One that was killed as it started stays failed until its next edit.
                _ => {
                    running.is_none()
                        && !self
                            .machine
                            .with(service.resource(), |it| it.has_unseen_edit())
                }
            };
            if !is_right {
                self.machine
                    .facts()
                    .violations
                    .push(format!("{service:?} runs {running:?} of {source}"));
            }
        }
        Ok(())
    }
}

fn check(seeds: Range<u64>) {
    let mut features = BTreeSet::new();
    for seed in seeds {
        let mut story = Vec::new();
        let runner = TaskRunner::with_clock(FakeClock::new(), async |cx| {
            let player = Player::new(cx, seed);
            let mut script = pin!(player.play(&mut story));
            let played = poll_fn(|context| {
                *player.model.now.lock().unwrap() = cx.now().since_origin();
                let played = script.as_mut().poll(context);
                player.holder.poll(context);
                played
            });
            played.await?;
            let mut facts = player.machine.facts();
            features.append(&mut facts.features);
            Ok::<_, Error>(std::mem::take(&mut facts.violations))
        });
        let violations = runner.timeout(Duration::from_hours(10)).run();
        let violations = violations.unwrap_or_else(|error| vec![error.to_string()]);
        assert!(
            violations.is_empty(),
            "seed {seed}: {violations:?}\n{story:#?}"
        );
    }
    assert_eq!(
        Vec::from_iter(features),
        ["liveness", "reload", "start", "stop", "takeover", "watch"]
    );
}

#[test]
fn no_service_runs_twice_and_a_stopped_one_stays_stopped() {
    check(0..60);
}

#[test]
#[ignore = "repeats the test above with more seeds"]
fn no_service_runs_twice_in_many_more_histories() {
    check(60..1060);
}
