//! Secrets from real Vault: their leases, their token, and what is shown of them.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;
use stepclock_test_support::postgres::Server;
use stepclock_test_support::sandbox::Sandbox;
use stepclock_test_support::vault::Vault;

use crate::project::{Project, until};

fn project(vault: &Vault) -> Project {
    Project::without_consul().and_vault(vault)
}

fn mode(project: &Project, name: &str) -> u32 {
    project
        .sandbox
        .path(name)
        .metadata()
        .unwrap()
        .permissions()
        .mode()
        & 0o777
}

fn certificates(vault: &Vault) -> usize {
    vault.ask("GET pki/certs?list=true", json!({}))["data"]["keys"]
        .as_array()
        .unwrap()
        .len()
        - 1
}

/// All that the commands which only look have to say.
fn all_shown(project: &Project) -> String {
    let ran = project.run("for it in status 'status --json' logs plan 'plan --json' history 'history 1 --json'; do stepclock $it; done");
    ran.stdout + &ran.stderr
}

#[test]
#[ignore = "needs Vault and PostgreSQL"]
#[allow(
    clippy::disallowed_methods,
    reason = "the pause is the fault that it tests"
)]
fn no_query_of_the_example_fails_through_renewals_rotations_and_a_pause_of_vault() {
    let (vault, database) = (Vault::start(), Server::start());
    let mut project = project(&vault)
        .set("PGHOST", "127.0.0.1")
        .set("PGPORT", database.port().to_string())
        .set("PGDATABASE", "postgres");
    project.sandbox = Sandbox::with_examples();
    project
        .run(&format!(
            "cp examples/stacks/vault/* . && ./seed.sh '{}'",
            database.url()
        ))
        .exits(0);
    let supervisor = project.start("stepclock up >output 2>&1");

    let first_lease = || {
        let leases = vault
            .try_ask(
                "GET sys/leases/lookup/database/creds/app?list=true",
                &json!({}),
            )
            .ok()?;
        let id = format!("database/creds/app/{}", leases["data"]["keys"][0].as_str()?);
        Some(vault.ask("PUT sys/leases/lookup", json!({"lease_id": id}))["data"].clone())
    };
    until(
        || first_lease().unwrap_or_default()["ttl"].to_string(),
        |left| left == "3" || left == "4",
    );
    let first_login = project.read("login.env");
    vault.signal(Signal::STOP);
    std::thread::sleep(Duration::from_millis(2100));
    vault.signal(Signal::CONT);
    until(
        || first_lease().unwrap()["last_renewal"].to_string(),
        |time| time != "null",
    );
    assert_eq!(project.read("login.env"), first_login);

    let mut logins = BTreeSet::from([first_login]);
    for users in ["2", "3"] {
        until(
            || database.sql("select count(distinct who) from visits"),
            |count| count.trim() == users,
        );
        logins.insert(project.read("login.env"));
    }
    let mut shown = all_shown(&project);
    supervisor.kill(Signal::TERM);
    supervisor.finish();
    shown += &project.read("output");
    assert!(
        shown.contains("***") && !shown.contains("the query failed"),
        "{shown}"
    );
    assert_eq!(logins.len(), 3);
    for secret in logins
        .iter()
        .flat_map(|text| text.split('\'').skip(1).step_by(2))
    {
        assert!(!shown.contains(secret), "{secret} is in:\n{shown}");
    }
}

#[test]
#[ignore = "needs Vault"]
fn a_file_with_a_secret_is_private_and_never_shows_a_diff() {
    let vault = Vault::start();
    let put = |password| {
        vault.ask(
            "PUT secret/data/db",
            json!({"data": {"password": password}}),
        )
    };
    put("first-password");
    let project = project(&vault);
    project.sandbox.write("old", "before");
    let file = json!({"template": "{{ secret('secret/db').password | upper }} {{ secret('secret/db').password }}\n",
        "backup": true, "refresh": 1, "on_change": "cut -d' ' -f2 new"});
    project.files(json!({"new": file, "old": file}));
    let mut shown = project.run("stepclock plan").exits(0).stdout.clone();
    project.run("stepclock up -d").exits(0);
    assert_eq!(
        ["new", "old", "old.bak"].map(|name| mode(&project, name) & 0o077 == 0),
        [true, false, true]
    );

    put("second-password");
    project.until_file("new", "SECOND-PASSWORD second-password\n");
    vault.ask("DELETE secret/data/db", json!({}));
    project.until_status(|status| status.contains("waiting for secret(\"secret/db\")"));
    project.files(json!({"new": {"content": "plain"}, "old": {"content": "plain"}}));
    shown += &all_shown(&project);
    assert!(
        shown.contains("made from a secret") && shown.contains("***"),
        "{shown}"
    );
    assert!(!shown.to_lowercase().contains("-password"), "{shown}");
}

#[test]
#[ignore = "needs Vault"]
fn only_a_write_of_the_file_has_a_certificate_issued() {
    let vault = Vault::start();
    vault.add_authority();
    let project = project(&vault);
    let template = "{{ secret('pki/issue/web', common_name='a.test').certificate }}";
    project.files(json!({"cert": {"template": template}, "same": {"template": template}}));
    project.run("stepclock plan --out plan.json").exits(0);
    assert_eq!(certificates(&vault), 0);
    project.run("stepclock up -d --plan plan.json").exits(0);
    until(
        || format!("{:?}", project.run("stepclock plan --exit-code").code),
        |code| code == "Some(0)",
    );
    project.run("stepclock up -d").exits(0);
    assert_eq!(certificates(&vault), 1);
    assert_eq!(project.read("cert"), project.read("same"));
    project
        .run("rm same; stepclock plan --exit-code >plan.txt; test $? != 0")
        .exits(0);

    project
        .run("stepclock down && stepclock up --once")
        .exits(0);
    assert!(
        project
            .run("stepclock plan")
            .stdout
            .contains("a secret that Vault has to issue")
    );
    assert_eq!(certificates(&vault), 2);
}

#[test]
#[ignore = "needs Vault"]
fn the_token_is_renewed_and_its_file_is_followed_and_an_outage_keeps_the_file() {
    let vault = Vault::start();
    vault.ask(
        "PUT secret/data/db",
        json!({"data": {"password": "a-password"}}),
    );
    vault.ask(
        "PUT sys/policies/acl/reader",
        json!({"policy": r#"path "secret/*" { capabilities = ["read"] }"#}),
    );
    let token = vault.ask(
        "PUT auth/token/create",
        json!({"policies": ["reader"], "ttl": "1h"}),
    )["auth"]["client_token"]
        .clone();
    let project = project(&vault).set("VAULT_TOKEN_FILE", "token");
    project.sandbox.write("token", "no-such-token");
    project.files(json!({"out": {"template": "{{ secret('secret/db').password }}", "refresh": 1}}));
    let _supervisor = project.start("stepclock up");
    project
        .until_status(|status| status.contains("HTTP 403") && status.contains("permission denied"));

    project
        .sandbox
        .write("token", format!("{}\r\n", token.as_str().unwrap()));
    project.until_file("out", "a-password");
    until(
        || {
            vault
                .ask("PUT auth/token/lookup", json!({"token": token}))
                .to_string()
        },
        |facts| facts.contains("last_renewal"),
    );
    vault.ask("PUT sys/seal", json!({}));
    project.until_status(|status| status.contains("Vault is sealed"));
    assert_eq!(project.read("out"), "a-password");
}

#[test]
#[ignore = "needs Vault"]
fn the_end_of_the_token_is_told_though_no_lease_is_due() {
    let vault = Vault::start();
    let request = json!({"ttl": "4s", "explicit_max_ttl": "4s"});
    let token = vault.ask("PUT auth/token/create", request)["auth"]["client_token"].clone();
    let project = project(&vault).set("VAULT_TOKEN", token.as_str().unwrap());
    let template = "{{ secret('auth/token/create', ttl='1h', policies=['default']).client_token }}";
    project.files(json!({"out": {"template": template}}));
    let _supervisor = project.start("stepclock up");
    project.until_status(|status| status.contains("HTTP 403"));
}

#[test]
#[ignore = "needs Vault"]
fn a_file_becomes_private_with_its_first_secret_which_is_masked_as_json_too() {
    let vault = Vault::start();
    vault.ask(
        "PUT secret/data/db",
        json!({"data": {"password": "odd\"<pass>&word"}}),
    );
    let project = project(&vault);
    project.sandbox.write("switch", "off");
    let template = r#"{{ if eq (file "switch") "on" }}{{ (secret "secret/db").Data.data.password | toJSON }}{{ end }}"#;
    project.files(json!({"out": {"syntax": "go", "template": template, "on_change": "cat out"}}));
    project.run("stepclock up --once").exits(0);
    assert_eq!(mode(&project, "out") & 0o044, 0o044);
    project.sandbox.write("switch", "on");
    project.run("stepclock up --once").exits(0);
    assert_eq!(mode(&project, "out") & 0o077, 0);
    let log = project.run("stepclock logs").exits(0).stdout.clone();
    assert!(log.contains("\"***\"") && !log.contains("word"), "{log}");

    let refused = project.run("VAULT_TOKEN=wrong stepclock plan");
    assert!(refused.stdout.contains("HTTP 403"), "{}", refused.stdout);
}

#[test]
#[ignore = "needs Vault"]
fn the_token_is_renewed_while_the_template_waits_for_another_input() {
    let vault = Vault::start();
    let made = vault.ask("PUT auth/token/create", json!({"period": "1h"}));
    let token = made["auth"]["client_token"].as_str().unwrap();
    let project = project(&vault).set("VAULT_TOKEN", token);
    let template = r#"{{ file "late" }}{{ with secret "secret/db" }}{{ end }}"#;
    project.files(json!({"out": {"syntax": "go", "template": template}}));
    let _supervisor = project.start("stepclock up");
    let facts = || {
        vault
            .ask("PUT auth/token/lookup", json!({"token": token}))
            .to_string()
    };
    until(facts, |facts| facts.contains("last_renewal"));
}
