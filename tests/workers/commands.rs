//! The stack commands, on a database.

use std::fs;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use stepclock_test_support::postgres::succeed;
use stepclock_test_support::stalled_output::Clog;
use stepclock_test_support::worker::PATIENCE;

use crate::site::{Site, WAITING, refusal, until};

#[test]
#[ignore = "needs PostgreSQL"]
fn with_no_flag_up_runs_the_stack_itself_and_is_replaced_at_once_on_its_machine() {
    let site = Site::new();
    let job = "{type: Local::Command, properties: {command: 'echo hello; test -e mended'}}";
    site.write(
        "stack.yaml",
        &format!(
            "resources: {{job: {job}}}\noutputs: {{said: {{value: {{get_attr: [job, stdout]}}}}}}"
        ),
    );
    assert!(site.run("plan").contains("job"));
    assert_eq!(site.command("up").output().unwrap().status.code(), Some(1));
    site.write("mended", "");
    site.run("resolve job --retry");
    site.run("up");
    assert_eq!(site.run("output said"), "hello\n");
    assert!(site.run("logs job").contains("hello"));
    assert_eq!(site.run("list"), "default  CREATE_COMPLETE\n");
    site.run("down");
    assert!(site.run("list").is_empty() && !site.path(".stepclock").exists());

    site.write("stack.yaml", WAITING);
    let mut first = site.command("up -q").spawn().unwrap();
    site.token("default");
    for line in ["up", "up --on-workers"] {
        let (said, _) = refusal(site.on_machine("elsewhere").args(line.split(' ')));
        assert!(
            said.contains(&format!("held by process {}", first.id())),
            "{said}"
        );
    }
    first.kill().unwrap();
    first.wait().unwrap();
    site.run("down");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn workers_need_neither_the_clients_files_nor_the_client() {
    let site = Site::new();
    let child = "resources: {say: {type: Local::Command, properties: {script: {get_file: say.sh}}}}
outputs: {said: {value: {get_attr: [say, stdout]}}}";
    site.write("gone/lib/child.yaml", child);
    site.write("gone/lib/say.sh", "echo hello");
    let parent = "resources: {child: {type: lib/child.yaml}}
outputs: {said: {value: {get_attr: [child, said]}}}";
    site.write("gone/stack.yaml", parent);
    site.run("up --on-workers -d --name early -f gone/stack.yaml");
    fs::remove_dir_all(site.path("gone")).unwrap();
    assert_eq!(
        site.run("list"),
        "early  CREATE_IN_PROGRESS  waiting for a worker\n"
    );
    let worker = site.worker("one", &[]);
    assert_eq!(
        worker.until_logged("finished")["reason"],
        serde_json::Value::Null
    );
    assert_eq!(site.run("output said --name early"), "hello\n");

    site.write("stack.yaml", WAITING);
    let follow = || {
        site.command("up -q --on-workers")
            .stdout(Stdio::piped())
            .spawn()
            .unwrap()
    };
    let mut client = follow();
    let token = site.token("default");
    client.kill().unwrap();
    client.wait().unwrap();
    let due = || {
        site.server
            .sql("SELECT due FROM stacks WHERE name = 'default'")
    };
    let (first, client) = (due(), follow());
    until(|| due() != first);
    assert_eq!(worker.signal(&token, "web", PATIENCE).unwrap(), 200);
    let ended = client.wait_with_output().unwrap();
    assert!(ended.status.success() && String::from_utf8_lossy(&ended.stdout).contains("web"));
    site.run("down --on-workers");
    assert_eq!(worker.signal(&token, "late", PATIENCE).unwrap(), 410);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_manual_shows_what_happens_and_names_every_option_and_metric() {
    let (site, page) = (Site::new(), include_str!("../../docs/many-machines.md"));
    let block = |kind: &str| {
        page.split(kind)
            .nth(1)
            .unwrap()
            .split("```")
            .next()
            .unwrap()
    };
    site.write("fleet.yaml", block("```yaml\n"));
    let worker = site.worker("one", &[]);
    let session = block("```console\n").lines();
    let (commands, printed): (Vec<_>, Vec<_>) = session.partition(|line| line.starts_with("$ "));
    let script = Vec::from_iter(commands.iter().map(|line| &line[2..])).join("\n");
    let (model, mut shell) = (site.command(""), Command::new("sh"));
    shell.env_clear().envs(
        model
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    let script = format!("stepclock() {{ \"$0\" \"$@\"; }}\n{script}");
    shell
        .current_dir(site.path(""))
        .args(["-ec", &script, env!("CARGO_BIN_EXE_stepclock")]);
    assert_eq!(Vec::from_iter(succeed(&mut shell).lines()), printed);

    let metrics =
        stepclock_test_support::worker::request(&worker.metrics, "GET /metrics", PATIENCE)
            .unwrap()
            .1;
    let text = site.run("serve -h") + &site.run("list -h") + &metrics;
    let words = text.split(|c: char| !c.is_ascii_lowercase() && c != '-' && c != '_');
    let names = words.filter(|word| word.starts_with("--") || word.starts_with("stepclock_"));
    for name in names.filter(|&name| name != "--help") {
        assert!(page.contains(name), "{name}");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_up_that_is_told_to_stop_does_not_wait_for_ever_for_its_database() {
    let mut site = Site::new();
    let service = r#"
    depends_on: it
    properties: {handle: {get_resource: ready}, timeout: 1h}
  it:
    type: Local::Service
    properties:
      script: trap 'echo yes >stopped; exit' TERM; touch up; sleep 600 & wait
      ready: file:up"#;
    let (head, _) = WAITING.split_once("\n    properties").unwrap();
    site.write("stack.yaml", &format!("{head}{service}"));
    // It makes the tables, in which the token is looked for.
    site.run("list");
    let mut up = site.command("up -q --grace 1s");
    let mut up = up.stderr(Stdio::piped()).spawn().unwrap();
    site.token("default");
    site.server.crash();
    kill_process(Pid::from_child(&up), Signal::TERM).unwrap();
    until(|| up.try_wait().unwrap().is_some());
    let ended = up.wait_with_output().unwrap();
    let said = String::from_utf8_lossy(&ended.stderr);
    assert_eq!(ended.status.code(), Some(143), "{said}");
    assert!(said.contains("cannot reach postgres://"), "{said}");
    assert_eq!(site.read("stopped"), "yes\n");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_worker_whose_log_is_not_read_works_and_drains() {
    let (site, clog) = (Site::new(), Clog::new());
    site.write("stack.yaml", "resources: {it: {type: OS::Heat::None}}");
    let mut serve = site.command("serve --listen=0");
    let mut worker = serve.stderr(clog.output()).spawn().unwrap();
    let followed = site.command("up -q --on-workers -t 120").status();
    kill_process(Pid::from_child(&worker), Signal::TERM).unwrap();
    until(|| worker.try_wait().unwrap().is_some());
    assert!(followed.unwrap().success() && worker.wait().unwrap().success());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn services_on_a_worker_are_stopped_and_started_from_elsewhere_and_logs_names_their_machine() {
    let site = Site::new();
    let service =
        "{type: Local::Service, properties: {command: 'echo up; exec sleep 600', ready: 'log:up'}}";
    site.write(
        "stack.yaml",
        &format!("resources: {{a: {service}, b: {service}}}"),
    );
    let first = site.worker("one", &[]);
    site.run("up --on-workers");
    let states = || {
        let list: serde_json::Value = serde_json::from_str(&site.run("ps --json")).unwrap();
        format!("{} {}", list[0]["state"], list[1]["state"]).replace('"', "")
    };
    site.run("stop a");
    assert_eq!(states(), "stopped running");

    drop(first);
    let _second = site.worker("one", &[]);
    until(|| site.command("start b").output().unwrap().status.success());
    site.run("restart b");
    assert_eq!(states(), "stopped running");
    site.run("stop");
    site.run("start a");
    assert_eq!(states(), "running stopped");

    let host = site.status("default")["home"].as_str().unwrap().to_owned();
    let logs = site.command("logs a").output().unwrap();
    assert!(String::from_utf8_lossy(&logs.stderr).contains(&format!("the logs are on {host}")));
    assert!(
        refusal(&mut site.command("exec a -- true"))
            .0
            .contains(&host)
    );
    assert_eq!(
        succeed(site.on_machine("one").args(["logs", "a"])),
        "up\nup\n"
    );
    site.run("down");
}
