//! Go templates, beside the consul-template that is inside `vault agent`.

use std::fs;

use serde_json::json;
use stepclock_test_support::consul::Agent;
use stepclock_test_support::sandbox::Sandbox;
use stepclock_test_support::vault::{ROOT_TOKEN, Vault};

use crate::consul::register;
use crate::project::{Project, until};

/// An empty line is between two.
const TEMPLATES: &str = include_str!("go/templates.txt");

/// One on each line.
const MISTAKES: &str = include_str!("go/mistakes.txt");

struct World {
    project: Project,
    vault: Vault,
    _agent: Agent,
}

impl World {
    fn new() -> Self {
        let (agent, vault) = (Agent::new(&[]), Vault::start());
        let project = Project::with(&agent, Sandbox::new())
            .and_vault(&vault)
            .set("COLOUR", "red")
            .set("EMPTY", "");
        for (key, value) in [
            ("app/", ""),
            ("app/name", "shop"),
            ("app/empty", ""),
            ("app/pointer", "name"),
            ("app/db/host", "db.test"),
            ("app/db/port?flags=7", "5432"),
            ("app/db/pool/size", "4"),
            ("app/db/pool/", ""),
            ("apple", "red"),
        ] {
            agent.put(key, value);
        }
        project
            .run(r"printf 'a\377b' | consul kv put app/binary -")
            .exits(0);
        for (node, status, mut service) in [
            (
                "b",
                "passing",
                json!({"ID": "w1", "Address": "127.0.0.2", "Port": 81, "Tags": ["v1.2", "blue"], "Meta": {"zone": "x", "weight": "5"}}),
            ),
            (
                "a",
                "passing",
                json!({"ID": "w2", "Port": 80, "Weights": {"Passing": 3, "Warning": 1}}),
            ),
            (
                "a",
                "warning",
                json!({"ID": "w3", "Port": 80, "Tags": ["blue"], "Meta": {"zone": "y"}}),
            ),
            (
                "a",
                "critical",
                json!({"ID": "w4", "Port": 82, "Tags": ["v1.2"]}),
            ),
        ] {
            service["Service"] = json!("web");
            register(&agent, node, service, status);
        }
        // The agent adds itself in two steps.
        until(
            || agent.ask("GET /v1/catalog/node/test", "").body,
            |node| node.contains("lan_ipv4"),
        );
        until(
            || agent.ask("GET /v1/catalog/services", "").body,
            |all| all.contains("consul"),
        );

        vault.ask(
            "PUT secret/data/app",
            json!({"data": {"password": "first", "n": 1.5}}),
        );
        vault.ask(
            "PUT secret/data/app",
            json!({"data": {"password": "second"}}),
        );
        vault.ask("PUT secret/data/deep/er", json!({"data": {"a": "b"}}));
        vault.ask("PUT sys/mounts/old", json!({"type": "kv"}));
        vault.ask(
            "PUT old/app",
            json!({"user": "me", "port": 12_345_678, "more": {"list": [1, "a"], "on": true}}),
        );
        vault.add_authority();
        project.sandbox.write("notes.txt", "one\r\ntwo\n");
        project.sandbox.write("token", ROOT_TOKEN);
        Self {
            project,
            vault,
            _agent: agent,
        }
    }

    /// Writes `ours.hcl` and `theirs.hcl`, which render into the folders of those names.
    fn configure(&self, templates: &[&str]) {
        let sandbox = &self.project.sandbox;
        for (side, mut config) in [
            ("ours", String::new()),
            ("theirs", self.vault.agent_config("token")),
        ] {
            for (number, template) in templates.iter().enumerate() {
                sandbox.write(&format!("{number}.ctmpl"), template);
                config += &format!(
                    "template {{\n source = \"{number}.ctmpl\"\n destination = \"{side}/{number}\"\n}}\n"
                );
            }
            sandbox.write(&format!("{side}.hcl"), config);
        }
    }
}

const OURS: &str = "stepclock render -config ours.hcl -once";
const THEIRS: &str = "timeout 60 vault agent -config theirs.hcl -exit-after-auth -log-level=warn";

#[test]
fn each_function_that_the_manual_lists_is_in_a_template() {
    let page = include_str!("../../docs/consul-template.md");
    let table = page
        .split("| For | Functions |")
        .nth(1)
        .unwrap()
        .split("\n\n")
        .next()
        .unwrap();
    let words = Vec::from_iter(TEMPLATES.split(|it: char| !it.is_alphanumeric()));
    for function in table.split('`').skip(1).step_by(2) {
        assert!(words.contains(&function), "{function}");
    }
}

#[test]
#[ignore = "needs Consul and Vault"]
fn each_template_gives_the_bytes_that_consul_template_gives() {
    let world = World::new();
    let templates = Vec::from_iter(TEMPLATES.split("\n\n"));
    assert!(templates.len() >= 100);
    world.configure(&templates);
    world.project.run(THEIRS).exits(0);
    world.project.run(OURS).exits(0);

    let mut differences = String::new();
    for (number, template) in templates.iter().enumerate() {
        let [ours, theirs] = ["ours", "theirs"]
            .map(|side| fs::read(world.project.sandbox.path(&format!("{side}/{number}"))).unwrap());
        if ours != theirs {
            differences += &format!(
                "\n{template}\n  ours: {}\ntheirs: {}\n",
                ours.escape_ascii(),
                theirs.escape_ascii()
            );
        }
    }
    assert!(differences.is_empty(), "{differences}");
}

#[test]
#[ignore = "needs Consul and Vault"]
fn each_mistake_that_consul_template_refuses_is_refused() {
    let world = World::new();
    for template in MISTAKES.lines() {
        world.configure(&[template]);
        world.project.run(OURS).says("line 1 of the template: ");
        let theirs = world.project.run(THEIRS);
        assert!(
            theirs.code != Some(0) && theirs.code != Some(124),
            "{template}: {:?}",
            theirs.code
        );
        assert!(!world.project.sandbox.path("ours/0").exists(), "{template}");
    }
}
