//! Groups of hosts on the fake clock, with leaders that die and stall, and a Consul that restarts.

mod cluster;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use stepclock::{Cx, FakeClock, Instant, OnFailure, TaskGroup, TaskRunner};

use self::cluster::{Cluster, Link};
use super::{Member, SESSION};
use crate::render::consul::Consul;
use crate::render::consul::agent::Agent;
use crate::render::inputs::{Answer, Key, Notifiers, next_change};
use crate::render::server::Token;
use crate::render::vault::Vault;
use crate::render::warnings::Warnings;
use crate::render::{Sources, Template, Variables};
use crate::resource::host::SeededBytes;
use crate::sync::lock;

const HOSTS: usize = 5;
const KEYS: usize = 3;
const SECOND: Duration = Duration::from_secs(1);

struct Dice(SeededBytes);

impl Dice {
    fn below(&self, limit: u64) -> u64 {
        let mut bytes = [0; 8];
        self.0.fill(&mut bytes);
        u64::from_le_bytes(bytes) % limit
    }

    fn up_to(&self, limit: Duration) -> Duration {
        Duration::from_millis(self.below(limit.as_millis() as u64))
    }
}

struct Host {
    link: Arc<Link>,
    /// The number in each key, as it has it.
    seen: Mutex<[u64; KEYS]>,
    stop: stepclock::Watch<()>,
}

struct World {
    cluster: Arc<Cluster>,
    hosts: Vec<Host>,
    dice: Dice,
    written: Mutex<[u64; KEYS]>,
}

impl Host {
    /// Follows the keys as a rendering does, and checks that none goes back.
    async fn run(&self, cx: &Cx) -> stepclock::Result<()> {
        let variables: Variables = Arc::new(|_| None);
        let consul = Consul::new(variables.clone(), Warnings::default());
        assert!(
            consul
                .0
                .agent
                .set(Ok(Agent::new(self.link.clone(), Token::None)))
                .is_ok()
        );
        let vault = Vault::new(variables.clone(), Warnings::default());
        let sources = Sources::of(variables, Warnings::default(), consul, &vault);
        let mut template = Template::new("the same on each host");
        template.usage.shared_under = Some("shared".into());

        let mut watchers = TaskGroup::new()
            .on_failure(OnFailure::Continue)
            .forget_submitted();
        let mut member = Member::new(&sources, &template, &watchers.handle()).unwrap();
        let follow = async {
            let notifiers = Notifiers::new(None);
            let subscribe = |number| {
                let key = Key {
                    function: "key".into(),
                    name: format!("app/{number}").into(),
                };
                member.subscribe(cx, &key, sources.functions["key"].clone(), &notifiers)
            };
            let inputs = Vec::from_iter((0..KEYS).map(subscribe));
            let mut changes = notifiers.changes.reader();
            loop {
                next_change(cx, &mut changes).await?;
                for (seen, input) in lock(&self.seen).iter_mut().zip(&inputs) {
                    if let Some(Answer::Found(text)) = input.answer() {
                        let number = text.as_str().unwrap().parse().unwrap();
                        assert!(number >= *seen, "it went back from {seen} to {number}");
                        *seen = number;
                    }
                }
            }
        };
        let watching = async {
            drop(watchers.run(cx).await);
            cx.sleep(Duration::MAX).await
        };
        cx.race_all((follow, watching, next_change(cx, &mut self.stop.reader())))
            .await
    }
}

impl World {
    fn play(seed: u64, script: impl AsyncFnOnce(&Cx, &Self) -> stepclock::Result<()>) {
        let cluster = Arc::new(Cluster::new());
        let host = |number| Host {
            link: Arc::new(Link::new(&cluster, number, seed)),
            seen: Mutex::default(),
            stop: stepclock::Watch::empty(),
        };
        let world = Self {
            hosts: (0..HOSTS).map(host).collect(),
            dice: Dice(SeededBytes::new(seed)),
            written: Mutex::default(),
            cluster,
        };
        let clock = FakeClock::new().seed(seed);
        let mut runner = TaskRunner::with_clock(clock, async |cx| {
            world.write_all();
            let hosts = async {
                cx.try_join_all(Vec::from_iter(world.hosts.iter().map(|host| host.run(cx))))
                    .await?;
                cx.sleep(Duration::MAX).await
            };
            let script = async {
                cx.sleep(3 * SECOND).await?;
                script(cx, &world).await
            };
            cx.race(script, hosts).await
        });
        runner.run().unwrap();
    }

    fn write(&self, key: usize) {
        let mut written = lock(&self.written);
        written[key] += 1;
        self.cluster
            .put(&format!("app/{key}"), &written[key].to_string());
    }

    fn write_all(&self) {
        for key in 0..KEYS {
            self.write(key);
        }
    }

    async fn write_for(&self, cx: &Cx, time: Duration) -> stepclock::Result<()> {
        let end = cx.now() + time;
        while cx.now() < end {
            self.write(self.dice.below(KEYS as u64) as usize);
            cx.sleep(self.dice.up_to(SECOND / 2)).await?;
        }
        Ok(())
    }

    /// Writes each key, and checks that each host but those `away` has it within `limit`.
    async fn assert_followed(
        &self,
        cx: &Cx,
        limit: Duration,
        away: &BTreeSet<usize>,
    ) -> stepclock::Result<()> {
        self.write_all();
        cx.sleep(limit).await?;
        for (number, host) in self
            .hosts
            .iter()
            .enumerate()
            .filter(|(number, _)| !away.contains(number))
        {
            assert_eq!(*lock(&host.seen), *lock(&self.written), "host {number}");
        }
        Ok(())
    }

    async fn assert_one_reads(&self, cx: &Cx, away: &BTreeSet<usize>) -> stepclock::Result<()> {
        self.cluster.take_readers();
        self.write_for(cx, 3 * SECOND).await?;
        self.assert_followed(cx, SECOND, away).await?;
        assert_eq!(
            self.cluster.take_readers(),
            BTreeSet::from_iter(self.cluster.leader())
        );
        Ok(())
    }
}

#[test]
fn every_host_reaches_the_last_value_and_none_goes_back_whatever_happens() {
    check(0..12);
}

#[test]
#[ignore = "repeats the test above with more seeds"]
fn the_same_holds_for_many_more_seeds() {
    check(12..150);
}

fn check(seeds: std::ops::Range<u64>) {
    for seed in seeds {
        println!("seed {seed}");
        World::play(seed, async |cx, world| {
            let mut dead = BTreeSet::new();
            for _ in 0..3 {
                world.assert_one_reads(cx, &dead).await?;
                world.write_for(cx, world.dice.up_to(9 * SECOND)).await?;
                let leader = world.cluster.leader().unwrap();
                match world.dice.below(5) {
                    0 => {
                        world.hosts[leader]
                            .link
                            .stall_until(cx.now() + 10_000 * SECOND);
                        dead.insert(leader);
                        world.assert_followed(cx, SESSION, &dead).await?;
                    }
                    1 | 2 => {
                        let stalled = if world.dice.below(3) == 0 {
                            world.dice.below(HOSTS as u64) as usize
                        } else {
                            leader
                        };
                        let time = world.dice.up_to(40 * SECOND);
                        if !dead.contains(&stalled) {
                            world.hosts[stalled].link.stall_until(cx.now() + time);
                        }
                        world.write_for(cx, time + 2 * SECOND).await?;
                    }
                    outage => {
                        world
                            .cluster
                            .restart(cx.now() + world.dice.up_to(8 * SECOND), outage == 3);
                        world.write_for(cx, 10 * SECOND).await?;
                    }
                }
                world.assert_followed(cx, SESSION, &dead).await?;
                cx.sleep(2 * SESSION).await?;
            }
            Ok(())
        });
    }
}

#[test]
fn a_leader_that_stops_hands_over_at_once() {
    World::play(1, async |cx, world| {
        let leader = world.cluster.leader().unwrap();
        world.hosts[leader].stop.set(());
        let away = BTreeSet::from([leader]);
        world.assert_followed(cx, SECOND / 2, &away).await?;
        assert!(world.cluster.leader().is_some_and(|it| it != leader));
        world.assert_one_reads(cx, &away).await
    });
}

#[test]
fn a_write_that_a_deposed_leader_had_under_way_is_refused() {
    World::play(2, async |cx, world| {
        let leader = world.cluster.leader().unwrap();
        let resumed: Instant = cx.now() + 14 * SECOND;
        world.hosts[leader]
            .link
            .stall_writes_until(resumed + 2 * SECOND);
        world.write(0);
        cx.sleep_until(resumed).await?;
        assert!(world.cluster.leader().is_some_and(|it| it != leader));
        world
            .assert_followed(cx, 5 * SECOND, &BTreeSet::new())
            .await?;
        assert_eq!(world.cluster.refused_transactions(), 1);
        Ok(())
    });
}
