//! `key`, `ls` and `service`, against real Consul.

use serde_json::{Map, Value, json};
use stepclock_test_support::consul::Agent;
use stepclock_test_support::sandbox::Sandbox;

use crate::project::{Project, until};

/// Puts an instance of a service into the catalog, with one check that has this status.
pub(crate) fn register(agent: &Agent, node: &str, service: Value, status: &str) {
    let id = &service["ID"];
    let check = json!({"CheckID": id, "Name": "up", "ServiceID": id, "Status": status});
    let entry = json!({"Node": node, "Address": "127.0.0.1", "Service": service, "Check": check});
    agent.ask("PUT /v1/catalog/register", &entry.to_string());
}

#[test]
#[ignore = "needs Consul"]
fn templates_see_keys_folders_and_passing_instances() {
    let agent = Agent::new(&[]);
    let project = Project::with(&agent, Sandbox::new());
    for (key, value) in [
        ("app/", ""),
        ("app/empty", ""),
        ("app/deep/er", "1"),
        ("apple", "2"),
        ("a%20b%3F%23%25%C3%A9", "é\n"),
    ] {
        agent.put(key, value);
    }
    let own = json!({"ID": "w", "Service": "web", "Address": "127.0.0.2", "Port": 2,
        "Tags": ["t"], "Meta": {"m": "n"}});
    register(&agent, "b", own, "passing");
    register(
        &agent,
        "a",
        json!({"ID": "x", "Service": "web", "Port": 1}),
        "passing",
    );
    register(
        &agent,
        "a",
        json!({"ID": "y", "Service": "web", "Port": 3}),
        "warning",
    );
    let template = "{{ [key('/app/empty', 'x'), key('app', 'x'), key('a b?#%é'), ls('app'),
        ls('none/'), service('none'), service('web')] | tojson }}";
    project.files(json!({"out": {"template": template}}));
    project.run("stepclock up --once").exits(0);
    let first = json!({"id": "x", "name": "web", "node": "a", "address": "127.0.0.1", "port": 1,
        "tags": [], "meta": {}});
    let second = json!({"id": "w", "name": "web", "node": "b", "address": "127.0.0.2", "port": 2,
        "tags": ["t"], "meta": {"m": "n"}});
    assert_eq!(
        serde_json::from_str::<Value>(&project.read("out")).unwrap(),
        json!(["", "x", "é\n", {"deep/er": "1", "empty": ""}, {}, [], [first, second]])
    );

    let binary = r"printf 'ab\377' | consul kv put binary -";
    project.run(binary).exits(0);
    for (template, reason) in [
        (
            "{{ key('binary') }}",
            "the value of \"binary\" is not UTF-8",
        ),
        ("{{ key('app/../apple') }}", "no part of the name can be"),
        ("{{ service('') }}", "the name is empty"),
    ] {
        project.files(json!({"out": {"template": template}}));
        project.run("stepclock up --once").exits(1).says(reason);
    }
    project.files(json!({"out": {"template": "{{ key('none') }}", "timeout": 1}}));
    let missing = project.run("stepclock up --once");
    missing.exits(1).says("after 1s waiting for key(\"none\")");
}

#[test]
#[ignore = "needs Consul"]
fn the_token_is_sent_and_a_refusal_is_not_taken_for_an_absence() {
    let agent = Agent::new(&[
        "primary_datacenter=\"dc1\"",
        r#"acl{enabled=true default_policy="deny" tokens{master="made-up-token"}}"#,
    ]);
    let project = Project::with(&agent, Sandbox::new());
    let put = "CONSUL_HTTP_TOKEN=made-up-token consul kv put a 1";
    until(|| project.run(put).stdout, |said| said.contains("Success"));
    project.files(json!({"out": {"template": "{{ key('a', 'default') }}"}}));
    let refused = project.start("stepclock up --once");
    project.until_status(|status| status.contains("HTTP 403"));
    drop(refused);
    assert_eq!(project.read("out"), "");
    let allowed = project.run("CONSUL_HTTP_TOKEN=made-up-token stepclock up --once");
    allowed.exits(0).never_says("made-up-token");
    assert_eq!(project.read("out"), "1");
}

#[test]
#[ignore = "needs Consul"]
fn more_inputs_are_followed_than_an_agent_allows_connections() {
    const KEYS: usize = 250;
    const SERVICES: usize = 100;
    let agent = Agent::new(&[]);
    let project = Project::with(&agent, Sandbox::new());
    let template = format!(
        "{{% for i in range({SERVICES}) %}}{{{{ service('s' ~ i) | length }}}}{{% endfor %}}"
    );
    let mut files = Map::from_iter([("services".to_owned(), json!({"template": template}))]);
    for index in 0..KEYS {
        let template = format!("{{{{ key('many/{index}', 'none') }}}}");
        files.insert(format!("k{index}"), json!({"template": template}));
    }
    project.files(files.into());
    project.run("stepclock up -d").exits(0);

    // These requests come from the same address, and would be turned away if it had no room left.
    for index in 0..KEYS {
        agent.put(&format!("many/{index}"), &index.to_string());
    }
    for index in 0..SERVICES {
        let name = format!("s{index}");
        register(&agent, "a", json!({"ID": name, "Service": name}), "passing");
    }
    for index in 0..KEYS {
        project.until_file(&format!("k{index}"), &index.to_string());
    }
    project.until_file("services", &"1".repeat(SERVICES));
    agent.ask("DELETE /v1/kv/many?recurse", "");
    for index in 0..KEYS {
        project.until_file(&format!("k{index}"), "none");
    }
}
