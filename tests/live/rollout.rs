//! The example in which six servers behind nginx get a new version, under steady requests.

use std::collections::BTreeSet;

use rustix::process::Signal;
use serde_json::{Value, json};
use stepclock_resources::resource::host::SeededBytes;
use stepclock_test_support::consul::request;
use stepclock_test_support::load::under_load;

use crate::project::Project;

/// The project with `v1` up, and the port of its nginx.
fn serving() -> (Project, u16) {
    let project = Project::example("rollout");
    project.run("stepclock up -d").exits(0);
    let url = project.get("stepclock output url");
    (project, url.rsplit(':').next().unwrap().parse().unwrap())
}

#[track_caller]
fn assert_at_rest(project: &Project, port: u16, version: &str) {
    let answers = (0..24).map(|_| request(port, "GET /", "").unwrap().body);
    assert_eq!(
        BTreeSet::from_iter(answers),
        BTreeSet::from([format!("{version}\n")])
    );
    assert_eq!(
        project.run("stepclock status --json").json()["status"],
        "UPDATE_COMPLETE"
    );
    project.run("stepclock plan --exit-code").exits(0);
    let is_server = |line: &&String| line.contains("server.py") && !line.contains("stepclock");
    assert_eq!(project.processes().iter().filter(is_server).count(), 6);
}

fn steps(project: &Project, number: u64) -> Vec<Value> {
    let details = project
        .run(&format!("stepclock history {number} --json"))
        .json();
    details["steps"].as_array().unwrap().clone()
}

#[test]
#[ignore = "needs nginx"]
fn a_good_version_rolls_out_and_a_bad_one_is_rolled_back_and_no_request_fails() {
    let (project, port) = serving();
    under_load(port, || {
        project
            .run("stepclock plan -p version=v2 --out plan.json --exit-code")
            .exits(3);
        let apply = "stepclock up -d --plan plan.json -p version=v2 -m 'new search'";
        let reviewed = project.read("web.yaml");
        let before = project.get("stepclock status --json");
        project.write("web.yaml", reviewed.replace("[python3,", "[python3, -O,"));
        project.run(apply).exits(1).says("web/0/server: command");
        assert_eq!(project.get("stepclock status --json"), before);

        project.write("web.yaml", reviewed);
        project.run(apply).exits(0);
        assert_at_rest(&project, port, "v2");

        let bad = project.run("stepclock up -d -p version=bad --rollback");
        bad.exits(1).says("rollback  UPDATE_COMPLETE: 2 updated");
        assert_at_rest(&project, port, "v2");
    });

    let history = project.run("stepclock history --json").json();
    let facts = |it: &Value| json!([it["kind"], it["back_to"], it["outcome"], it["message"]]);
    assert_eq!(
        Value::from_iter(history["requests"].as_array().unwrap().iter().map(facts)),
        json!([
            ["up", null, "success", ""],
            ["up", null, "success", "new search"],
            ["up", null, "failure", ""],
            ["rollback", 2, "success", ""],
        ])
    );
    let good = steps(&project, 2);
    let batches = Vec::from_iter(good.chunks(2));
    assert_eq!(batches.len(), 3);
    for pair in batches.windows(2) {
        let last_end = pair[0].iter().map(|step| step["ended"].as_str()).max();
        assert!(
            last_end <= pair[1].iter().map(|step| step["began"].as_str()).min(),
            "{good:#?}"
        );
    }
    for number in [3, 4] {
        let touched = BTreeSet::from_iter(
            steps(&project, number)
                .iter()
                .map(|it| it["resource"].to_string()),
        );
        assert_eq!(
            Vec::from_iter(touched),
            ["\"web/4/server\"", "\"web/5/server\""]
        );
    }
}

/// Kills the supervisor once it has printed `first`, and then so many more lines about servers.
fn kill_during(project: &Project, options: &str, first: &str, lines: u8) {
    project.supervisor().end_with(Signal::KILL);
    let mut up = project.start(&format!("stepclock up -v {options} >/dev/null"));
    up.read_until(first);
    for _ in 0..lines {
        up.read_until("/server");
    }
    up.kill(Signal::KILL);
    up.finish();
}

#[test]
#[ignore = "needs nginx"]
fn after_kills_during_the_rollout_and_the_rollback_it_ends_in_the_same_state() {
    let (project, port) = serving();
    under_load(port, || {
        for seed in 0..6 {
            let mut moments = [0; 2];
            SeededBytes::new(seed).fill(&mut moments);
            let version = format!("v2.{seed}");
            project
                .run(&format!(
                    "stepclock plan -p version={version} --out plan.json"
                ))
                .exits(0);
            let good = format!("--plan plan.json -p version={version}");
            kill_during(&project, &good, "updating", moments[0] % 11);
            project.run(&format!("stepclock up -d {good}")).exits(0);
            assert_at_rest(&project, port, &version);

            let bad = "-p version=bad --rollback";
            let first = if seed < 2 {
                "updating"
            } else {
                "failure  web is"
            };
            kill_during(&project, bad, first, moments[1] % 4);
            if seed % 2 == 0 {
                project.run(&format!("stepclock up -d {bad}")).exits(1);
            } else {
                project
                    .run(&format!("stepclock rollback -d {}", last_success(&project)))
                    .exits(0);
            }
            assert_at_rest(&project, port, &version);
        }
    });
    let logs = project.get("stepclock logs");
    let with_bad = BTreeSet::from_iter(logs.lines().filter(|line| line.contains("serving bad")));
    assert_eq!(with_bad.len(), 2, "{with_bad:?}");
}

fn last_success(project: &Project) -> u64 {
    let history = project.run("stepclock history --json").json();
    let requests = history["requests"].as_array().unwrap();
    let found = requests.iter().rfind(|it| it["outcome"] == "success");
    found.unwrap()["number"].as_u64().unwrap()
}
