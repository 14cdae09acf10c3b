//! Three workers and 200 stacks, while a seeded script does its worst. `STEPCLOCK_SEED` chooses
//! another script.

use std::collections::BTreeMap;
use std::time::Duration;

use stepclock::TaskRunner;
use stepclock_engine::stack::{Bundle, Stack};
use stepclock_engine::{Engine, Phase, Store, Up};
use stepclock_resources::command::Command;
use stepclock_resources::command::keeper::Keeper;
use stepclock_resources::resource::Types;
use stepclock_resources::resource::host::SeededBytes;
use stepclock_resources::types::{local, standard};
use stepclock_test_support::worker::Worker;

use crate::site::{Site, until};

const STACKS_A_ROUND: usize = 20;
const SENDERS: [&str; 2] = ["a", "b"];

const STACK: &str = "
resources:
  ready: {type: OS::Heat::WaitConditionHandle}
  before:
    type: Local::Command
    properties:
      command: echo before >>ran/$NAME; while test -e slow/$NAME; do sleep 0.1; done
      env: &env {NAME: {get_param: OS::stack_name}}
  wait:
    type: OS::Heat::WaitCondition
    depends_on: before
    properties: {handle: {get_resource: ready}, expect: [a, b], timeout: 1h}
  after: {type: Local::Command, depends_on: wait, properties: {command: 'echo after >>ran/$NAME', env: *env}}
";

/// Notes which process makes each write of progress, and which one holds the stack at the time.
const AUDIT: &str = "
CREATE TABLE audit (writer TEXT, holder TEXT);
CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO audit SELECT current_setting('application_name'), holder::json ->> 'pid'
        FROM stacks WHERE name = NEW.stack;
    RETURN NULL;
END $$;
CREATE TRIGGER audit AFTER INSERT OR UPDATE ON instances FOR EACH ROW EXECUTE FUNCTION audit();
CREATE TRIGGER audit AFTER INSERT OR UPDATE ON progress FOR EACH ROW EXECUTE FUNCTION audit();
CREATE TRIGGER audit AFTER INSERT OR UPDATE ON notes FOR EACH ROW EXECUTE FUNCTION audit();
CREATE TRIGGER audit AFTER INSERT ON events FOR EACH ROW EXECUTE FUNCTION audit();
";

#[derive(Clone, Copy, Debug)]
enum Blow {
    Kill,
    Term,
    Pause,
    RestartDatabase,
}

struct Script {
    site: Site,
    dice: SeededBytes,
    workers: Vec<Worker>,
    /// The process on each machine that there has been. Every worker gets a new one.
    machines: BTreeMap<String, String>,
    store: Store,
    types: Types,
    stacks: usize,
    /// The stack and the id of each signal that has yet to get its 200. None is sent after that.
    unsent: Vec<(String, &'static str)>,
}

impl Script {
    fn roll(&self, sides: usize) -> usize {
        let mut bytes = [0; 4];
        self.dice.fill(&mut bytes);
        u32::from_le_bytes(bytes) as usize % sides
    }

    fn start_worker(&mut self) {
        let machine = format!("machine{}", self.machines.len());
        let worker = self.site.worker(&machine, &["--lease=3s", "--quiet"]);
        self.machines.insert(machine, worker.child.id().to_string());
        self.workers.push(worker);
    }

    fn engine(&self, stack: &str) -> Engine {
        Engine::new(self.store.clone(), self.types.clone()).name(stack)
    }

    fn submit(&mut self) {
        let stack = Stack::from_bundle(Bundle::new("stack.yaml", STACK), &self.types).unwrap();
        for _ in 0..STACKS_A_ROUND {
            let (name, up) = (
                format!("s{}", self.stacks),
                Up::new(stack.clone(), self.site.path("")),
            );
            let engine = self.engine(&name);
            TaskRunner::new(async |cx| engine.submit(cx, up).await)
                .run()
                .unwrap();
            self.unsent.extend(SENDERS.map(|id| (name.clone(), id)));
            self.stacks += 1;
        }
    }

    /// Sends about one in `share` of the signals that are due, each to a random worker.
    fn send(&mut self, share: usize, tokens: &str) {
        let tokens = BTreeMap::from_iter(tokens.lines().filter_map(|line| line.split_once('|')));
        let mut unsent = std::mem::take(&mut self.unsent);
        unsent.retain(|(stack, id)| {
            let token = tokens.get(&**stack).filter(|_| self.roll(share) == 0);
            let worker = &self.workers[self.roll(self.workers.len())];
            let answer = token.map(|token| worker.signal(token, id, Duration::from_millis(100)));
            assert!(
                matches!(answer, None | Some(Ok(200 | 503) | Err(_))),
                "{answer:?}"
            );
            !matches!(answer, Some(Ok(200)))
        });
        self.unsent = unsent;
    }

    fn tokens(&self) -> String {
        self.site.server.sql("SELECT stack, token FROM handles")
    }

    /// Submits a round of stacks, and strikes while the command of one of them is running.
    fn round(&mut self, blow: Blow) {
        let stack = format!("s{}", self.stacks + self.roll(STACKS_A_ROUND));
        let slow = format!("slow/{stack}");
        self.site.write(&slow, "");
        self.submit();
        self.send(3, &self.tokens());
        until(|| !self.site.read(&format!("ran/{stack}")).is_empty());

        let (tokens, slow) = (self.tokens(), self.site.path(&slow));
        let holder = format!("SELECT holder::json ->> 'pid' FROM stacks WHERE name = '{stack}'");
        let pid = self.site.server.sql(&holder);
        let victim = (self.workers.iter()).position(|one| one.child.id().to_string() == pid);
        let victim = victim.unwrap_or_else(|| self.roll(3));
        match blow {
            Blow::Kill => self.workers[victim].send("KILL"),
            Blow::Term => self.workers[victim].send("TERM"),
            Blow::Pause => self.workers[victim].send("STOP"),
            Blow::RestartDatabase => self.site.server.crash(),
        }
        std::fs::remove_file(slow).unwrap();
        self.send(4, &tokens);
        match blow {
            Blow::Kill | Blow::Term => {
                let status = self.workers.remove(victim).child.wait().unwrap();
                assert_eq!(status.success(), matches!(blow, Blow::Term));
                self.start_worker();
            }
            Blow::Pause => {
                until(|| pid.is_empty() || self.site.server.sql(&holder) != pid);
                self.workers[victim].send("CONT");
                until(|| pid.is_empty() || self.workers[victim].metric("stacks_lost_total") > 0);
            }
            Blow::RestartDatabase => {
                self.site.server.resume();
                // This also closes the script's own dead connections.
                until(|| {
                    TaskRunner::new(async |cx| self.store.list(cx).await)
                        .run()
                        .is_ok()
                });
            }
        }
    }

    /// Says whether it is complete.
    fn check(&self, stack: &str) -> bool {
        let (engine, ran) = (self.engine(stack), self.site.read(&format!("ran/{stack}")));
        let status = TaskRunner::new(async |cx| engine.status(cx).await)
            .run()
            .unwrap()
            .unwrap();
        if status.status().phase() == Phase::Complete {
            assert_eq!(ran, "before\nafter\n", "{status:#?}");
            return true;
        }
        assert!("before\nafter\n".starts_with(&ran), "{ran} {status:#?}");
        let mut short = status
            .resources()
            .iter()
            .filter(|one| one.status().phase() != Phase::Complete);
        let (blocked, other) = (short.next().unwrap(), short.next());
        let is_unknown =
            blocked.status().phase() == Phase::Unknown && blocked.type_name() == "Local::Command";
        assert!(
            is_unknown && blocked.reason().contains("stepclock resolve") && other.is_none(),
            "{status:#?}"
        );
        false
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn no_signal_is_lost_no_command_runs_twice_and_only_holders_write() {
    let (site, seed) = (
        Site::new(),
        std::env::var("STEPCLOCK_SEED").unwrap_or_default(),
    );
    let (url, folder) = (site.server.url(), site.path("script"));
    let mut script = Script {
        store: TaskRunner::new(async |cx| Store::connect(cx, &url, folder).await)
            .run()
            .unwrap(),
        site,
        dice: SeededBytes::new(seed),
        workers: Vec::new(),
        machines: BTreeMap::new(),
        types: standard().with_all(local(Keeper::new(Command::new("false")))),
        stacks: 0,
        unsent: Vec::new(),
    };
    script.site.server.sql(AUDIT);
    script.site.write("ran/.keep", "");
    for _ in 0..3 {
        script.start_worker();
    }

    use Blow::{Kill, Pause, RestartDatabase, Term};
    let mut blows = vec![
        Kill,
        Kill,
        Kill,
        Kill,
        Term,
        Term,
        Pause,
        Pause,
        RestartDatabase,
        RestartDatabase,
    ];
    while !blows.is_empty() {
        let blow = blows.swap_remove(script.roll(blows.len()));
        script.round(blow);
    }
    until(|| {
        script.send(1, &script.tokens());
        script.unsent.is_empty() && script.site.server.sql("SELECT sum(due) FROM stacks") == "0"
    });

    let complete = (0..script.stacks)
        .filter(|number| script.check(&format!("s{number}")))
        .count();
    println!("{complete} of {} stacks complete", script.stacks);
    assert!(script.stacks == 200 && (1..200).contains(&complete));
    let stored = "SELECT count(DISTINCT (stack, record::json -> 'signal' ->> 'id')) FROM entries";
    assert_eq!(script.site.server.sql(stored), "400");
    let writes = script
        .site
        .server
        .sql("SELECT DISTINCT writer, holder FROM audit");
    assert!(writes.lines().count() >= 3);
    for (writer, holder) in writes.lines().map(|line| line.split_once('|').unwrap()) {
        assert_eq!(
            script.machines[writer], holder,
            "{writer} wrote to a stack that it did not hold"
        );
    }
}
