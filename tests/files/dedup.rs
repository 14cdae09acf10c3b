//! Many renderers that share their inputs through real Consul.

use std::io::{BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::{io, thread};

use rustix::process::Signal;
use serde_json::{Value, json};
use stepclock_test_support::consul::Agent;
use stepclock_test_support::sandbox::{Running, Sandbox};
use stepclock_test_support::vault::Vault;

use crate::project::{Project, until};

const RENDERERS: usize = 20;
const INPUTS: usize = 50;

/// Passes one renderer's requests on to Consul, and keeps the first line of each.
struct Relay {
    port: u16,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Relay {
    fn to(port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self {
            port: listener.local_addr().unwrap().port(),
            requests: Arc::default(),
        };
        let requests = relay.requests.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let requests = requests.clone();
                thread::spawn(move || pass_on(&client, port, &requests));
            }
        });
        relay
    }

    fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}

fn pass_on(client: &TcpStream, port: u16, requests: &Mutex<Vec<String>>) -> io::Result<()> {
    let mut reader = BufReader::new(client);
    let mut line = String::new();
    reader.read_line(&mut line)?;
    requests.lock().unwrap().push(line.clone());
    let server = TcpStream::connect(("127.0.0.1", port))?;
    (&server).write_all(line.as_bytes())?;
    thread::scope(|scope| {
        scope.spawn(|| {
            io::copy(&mut reader, &mut &server).and_then(|_| server.shutdown(Shutdown::Both))
        });
        let _ = io::copy(&mut &server, &mut &*client);
        client.shutdown(Shutdown::Both)
    })
}

struct Fleet {
    agent: Agent,
    project: Project,
    relays: Vec<Relay>,
    /// None once it is dead, or while it is paused.
    renderers: Vec<Option<Running>>,
    version: usize,
}

impl Fleet {
    fn start() -> Self {
        let agent = Agent::new(&["limits{http_max_conns_per_client=5000}"]);
        let project = Project::with(&agent, Sandbox::new());
        // Each waits while a key is missing, as all are after a restart.
        let template = format!(
            r#"{{{{ env "HOST" }}}}{{{{ range {INPUTS} }}}} {{{{ key (printf "app/%d" .) }}}}{{{{ end }}}}"#
        );
        project.sandbox.write("in", template + "\n");
        let relays = Vec::from_iter((0..RENDERERS).map(|_| Relay::to(agent.port())));
        let mut fleet = Self {
            agent,
            project,
            relays,
            renderers: Vec::new(),
            version: 0,
        };
        fleet.write(0..INPUTS);
        for (number, relay) in fleet.relays.iter().enumerate() {
            let template = format!("in:out{number}:cat out{number} >>all{number}");
            let line = format!(
                "env HOST={number} stepclock render -dedup -consul-addr 127.0.0.1:{} -template '{template}'",
                relay.port
            );
            fleet.renderers.push(Some(fleet.project.start(&line)));
        }
        fleet
    }

    fn write(&mut self, keys: impl Iterator<Item = usize>) {
        self.version += 1;
        for key in keys {
            self.agent
                .put(&format!("app/{key}"), &self.version.to_string());
        }
    }

    fn change_all(&mut self) {
        self.write(0..INPUTS);
        for number in (0..RENDERERS).filter(|&it| self.renderers[it].is_some()) {
            let expected = format!("{number}{}\n", format!(" {}", self.version).repeat(INPUTS));
            self.project.until_file(&format!("out{number}"), &expected);
        }
    }

    /// Changes one key until just one renderer reads the inputs. Gives its number.
    fn leader(&mut self) -> usize {
        for _ in 0..200 {
            for relay in &self.relays {
                relay.take();
            }
            self.write(INPUTS - 1..INPUTS);
            for number in (0..RENDERERS).filter(|&it| self.renderers[it].is_some()) {
                let ending = format!(" {}\n", self.version);
                until(
                    || self.project.read(&format!("out{number}")),
                    |text| text.ends_with(&ending),
                );
            }
            let requests = Vec::from_iter(self.relays.iter().map(Relay::take));
            let having = |part: &str| {
                Vec::from_iter(
                    (0..RENDERERS)
                        .filter(|&it| requests[it].iter().any(|line| line.contains(part))),
                )
            };
            if let [leader] = having("/v1/txn")[..]
                && having("/kv/app/").iter().all(|&it| it == leader)
            {
                // For a change, a follower reads the lock and the offers. A heartbeat may come between.
                let most = (0..RENDERERS)
                    .filter(|&it| it != leader)
                    .map(|it| requests[it].len())
                    .max();
                if most <= Some(6) {
                    return leader;
                }
            }
        }
        panic!("the followers go on reading for themselves");
    }
}

#[test]
#[ignore = "needs Consul"]
fn twenty_renderers_cost_what_one_does_and_outlast_their_leaders_and_consul() {
    let mut fleet = Fleet::start();
    fleet.change_all();
    let killed = fleet.leader();
    fleet.renderers[killed] = None;
    fleet.change_all();

    let paused = fleet.leader();
    let renderer = fleet.renderers[paused].take().unwrap();
    renderer.kill(Signal::STOP);
    fleet.change_all();
    assert_ne!(fleet.leader(), paused);
    renderer.kill(Signal::CONT);
    fleet.renderers[paused] = Some(renderer);
    fleet.change_all();
    assert_ne!(fleet.leader(), paused);

    fleet.agent.stop();
    assert!(fleet.agent.start());
    fleet.change_all();
    let stopped = fleet.leader();
    let renderer = fleet.renderers[stopped].take().unwrap();
    let sessions = fleet
        .agent
        .ask("GET /v1/kv/stepclock/dedup/?recurse", "")
        .body;
    let session = serde_json::from_str::<Value>(&sessions).unwrap()[0]["Session"]
        .as_str()
        .unwrap()
        .to_owned();
    renderer.kill(Signal::INT);
    renderer.finish().exits(130);
    assert!(
        !fleet
            .agent
            .ask("GET /v1/session/list", "")
            .body
            .contains(&session)
    );
    fleet.change_all();

    for number in 0..RENDERERS {
        let all = fleet.project.read(&format!("all{number}"));
        let versions =
            |line: &str| Vec::from_iter(line.split(' ').map(|it| it.parse::<usize>().unwrap()));
        let writes = Vec::from_iter(all.lines().map(versions));
        assert!(
            writes.len() > 1
                && writes.is_sorted_by(|old, new| old.iter().zip(new).all(|(old, new)| old <= new)),
            "{all}"
        );
    }
}

#[test]
#[ignore = "needs Consul and Vault"]
fn what_is_secret_or_differs_between_hosts_or_lists_the_prefix_is_not_shared() {
    let (agent, vault) = (Agent::new(&[]), Vault::start());
    let project = Project::with(&agent, Sandbox::new()).and_vault(&vault);
    vault.ask(
        "PUT secret/data/a",
        json!({"data": {"name": "hidden-name"}}),
    );
    agent.put("hidden-name", "1");
    agent.put("last", "2");
    let template = r#"{{ with secret "secret/a" }}{{ key .Data.data.name }}{{ end }}{{ with service "none~_agent" }}{{ end }}{{ with tree "shared" }}{{ end }}{{ key "last" }}"#;
    project.files(
        json!({"out": {"syntax": "go", "template": template, "deduplicate": {"prefix": "shared"}}}),
    );
    project.run("stepclock up -d").exits(0);
    assert_eq!(project.read("out"), "12");
    agent.put("last", "3");
    let shared = || project.run("consul kv get -recurse shared/").stdout;
    until(shared, |all| all.contains(r#""value":"3""#));
    assert_eq!(shared().matches("/inputs/").count(), 1, "{}", shared());
}

#[test]
#[ignore = "needs Consul"]
fn a_leader_that_may_not_read_a_listing_does_not_empty_its_followers_file() {
    let agent = Agent::new(&[
        "primary_datacenter=\"dc1\"",
        r#"acl{enabled=true default_policy="deny" tokens{master="made-up-token"}}"#,
    ]);
    let project = Project::with(&agent, Sandbox::new()).set("CONSUL_HTTP_TOKEN", "made-up-token");
    until(
        || project.run("consul kv put a 1").stdout,
        |said| said.contains("Success"),
    );
    let rules = r#"key_prefix "" { policy = "write" } session_prefix "" { policy = "write" }"#;
    project
        .run(&format!(
            "consul acl policy create -name narrow -rules '{rules}'"
        ))
        .exits(0);
    let narrow = project
        .run("consul acl token create -policy-name narrow | sed -n 's/^SecretID: *//p'")
        .stdout;
    project
        .sandbox
        .write("in", r#"{{ key "a" }} {{ len (service "consul" "any") }}"#);

    let line = format!(
        "env CONSUL_HTTP_TOKEN={} stepclock render -dedup -template in:leader",
        narrow.trim()
    );
    let _leader = project.start(&line);
    project.until_file("leader", "1 0");
    until(
        || project.run("consul kv get -recurse stepclock/dedup").stdout,
        |offers| offers.matches("/inputs/").count() == 2,
    );
    let _follower = project.start("stepclock render -dedup -template in:follower");
    until(|| project.read("follower"), |text| !text.is_empty());
    project.run("consul kv put a 2").exits(0);
    until(|| project.read("follower"), |text| text.starts_with('2'));
    assert_eq!(project.read("follower"), "2 1");
}
