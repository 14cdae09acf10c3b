//! No secret shows: in output, in the process list, or in a state that no longer needs it.

use std::fs;

use serde_json::{Value, json};
use stepclock_resources::resource::host::SeededBytes;

use crate::project::Project;

const HIDDEN: &str = "parameters: {pw: {type: string, hidden: true}}";

/// A part of a canary that is this long counts as a leak.
const PART: usize = 6;

/// Capital letters, which no message has so many of in a row, between characters that get escaped.
fn canary(seed: u64) -> String {
    let mut bytes = vec![0; [24, 150, 700, 5000][seed as usize % 4]];
    SeededBytes::new(seed).fill(&mut bytes);
    let character = |(at, byte): (usize, &u8)| match at % 12 {
        7 if at < 20 => [' ', '"', '@', '\\', '\t', 'é'][usize::from(byte % 6)],
        _ => char::from(b'A' + byte % 26),
    };
    bytes.iter().enumerate().map(character).collect()
}

fn leak(canary: &str, output: &str) -> Option<String> {
    let letters = canary.split(|it: char| !it.is_ascii_uppercase());
    let mut parts = letters.flat_map(|run| run.as_bytes().windows(PART));
    let part = parts.find(|part| output.contains(str::from_utf8(part).unwrap()))?;
    Some(String::from_utf8_lossy(part).into_owned())
}

/// A resource for each place where a value can stand, and for each way to fail with it there.
fn places() -> Vec<(&'static str, Value)> {
    let pw = json!({"get_param": "pw"});
    let within = |text: &str| json!({"str_replace": {"template": text, "params": {"PW": pw}}});
    let prints = |line: &str| json!({"command": format!("{line}; exit 1"), "env": {"PW": pw}});
    let template = |text: &str| json!({"path": "f", "template": text, "vars": {"pw": pw}});
    let checked = |line: &str| json!({"path": "f", "content": pw, "check": line});
    let probe = |target: Value| json!({"target": target, "once": true});
    vec![
        ("Local::Command", prints(r#"printf '%s\n' "$PW""#)),
        (
            "Local::Command",
            prints(r#"printf 'password=%s' "$PW" >&2"#),
        ),
        (
            "Local::Command",
            prints(r#"printf %s "$PW"; printf %4080s ."#),
        ),
        (
            "Local::Command",
            json!({"command": "printf %s \"$PW\"; sleep 9", "env": {"PW": pw}, "timeout": 0.3}),
        ),
        (
            "Local::Command",
            prints(r#"echo "$PW" | grep --color=always '[A-D]'"#),
        ),
        ("Local::Command", json!({"command": [pw]})),
        (
            "Local::Command",
            json!({"command": "cat; exit 1", "stdin": pw}),
        ),
        ("Local::Command", json!({"command": "true", "cwd": pw})),
        ("Local::Command", json!({"command": "true", "user": pw})),
        ("Local::Command", json!({"command": "true", "inputs": [pw]})),
        ("Local::Command", json!({"command": "true", "timeout": pw})),
        (
            "Local::Command",
            json!({"command": "true", "signal": {"handle": pw}}),
        ),
        (
            "Local::Command",
            json!({"command": "true", "on_delete": within("printf %s 'PW'; exit 1")}),
        ),
        (
            "Local::Service",
            json!({"command": "true", "stop_signal": pw}),
        ),
        (
            "Local::Service",
            json!({"command": "sleep 9", "ready": pw, "ready_timeout": 0.3}),
        ),
        (
            "Local::Service",
            json!({"command": "sleep 9", "reload_on": [pw]}),
        ),
        ("Local::Probe", probe(pw.clone())),
        ("Local::Probe", probe(within("file:PW"))),
        (
            "Local::Probe",
            probe(within("cmd:printf 'it said %s' 'PW'; exit 1")),
        ),
        (
            "Local::Probe",
            json!({"target": "file:runs", "contains": pw, "once": true}),
        ),
        (
            "Local::Probe",
            json!({"target": "file:runs", "ca_file": pw}),
        ),
        (
            "Local::File",
            json!({"path": within("runs/PW"), "content": "x"}),
        ),
        (
            "Local::File",
            json!({"path": "f", "content": "x", "owner": pw}),
        ),
        (
            "Local::File",
            json!({"path": "f", "content": "x", "mode": pw}),
        ),
        (
            "Local::File",
            json!({"path": "f", "template": within("{{ PW")}),
        ),
        ("Local::File", checked(r#"cat "$STAGED"; exit 1"#)),
        (
            "Local::File",
            template("{{ pw|urlencode }} {{ pw|tojson }}"),
        ),
        ("Local::File", template("{{ env(pw) }}")),
        ("Local::File", template("{{ pw|int }}")),
        ("OS::Heat::Value", json!({"value": pw, "type": "number"})),
        (
            "OS::Heat::Value",
            json!({"value": {"str_split": [",", pw, 9]}}),
        ),
        (
            "OS::Heat::WaitCondition",
            json!({"handle": pw, "timeout": 1}),
        ),
        (
            "OS::Heat::ResourceGroup",
            json!({"count": pw, "resource_def": {"type": "OS::Heat::None"}}),
        ),
    ]
}

fn sweep(round: u64) {
    let mut leaks = Vec::new();
    for (place, (kind, properties)) in places().into_iter().enumerate() {
        let seed = round + 5 * place as u64;
        let canary = canary(seed);
        let project = Project::new("");
        let it = json!({"type": kind, "properties": properties});
        let outputs = "outputs: {out: {value: {get_param: pw}}}";
        project.write(
            "stack.yaml",
            format!("{HIDDEN}\nresources: {{it: {it}}}\n{outputs}"),
        );
        project.write(
            "later.yaml",
            "resources: {it: {type: Local::File, properties: {path: f, content: x}}}",
        );
        project.write("pw", &canary);
        let ran = project.run(
            r#"export STEPCLOCK_LOG=debug
            for line in validate plan "plan --json" "up --once -v"; do stepclock $line -p "pw=$(cat pw)"; done
            for line in status "status --json" logs output "plan -f later.yaml" "down --json" "logs --json"
            do stepclock $line; done"#,
        );
        let output = ran.stdout + &ran.stderr;
        assert!(!output.contains("Usage:"), "{output}");
        if let Some(part) = leak(&canary, &output) {
            let line = output.lines().find(|line| line.contains(&part)).unwrap();
            leaks.push(format!("seed {seed}, {it}:\n  {line:.400}"));
        }
    }
    assert!(leaks.is_empty(), "{}", leaks.join("\n"));
}

#[test]
fn no_part_of_a_canary_shows_wherever_it_stands() {
    sweep(0);
}

#[test]
#[ignore = "repeats the test above with more seeds"]
fn no_part_of_many_more_canaries_shows() {
    for round in 1..8 {
        sweep(round);
    }
}

#[test]
fn no_error_repeats_a_line_that_may_hold_a_secret() {
    let project = Project::new("");
    for (stack, environment) in [
        (HIDDEN, "parameters: {pw: \"HUNTERTWO}"),
        (HIDDEN, "pw: HUNTERTWO"),
        (HIDDEN, "PW=HUNTERTWO"),
        (HIDDEN, "parameters: {pw:HUNTERTWO}"),
        (HIDDEN, "parameter_defaults: {pw: [a],HUNTERTWO}"),
        (HIDDEN, "parameters: HUNTERTWO"),
        (HIDDEN, "parameters: {pv: HUNTERTWO}"),
        (HIDDEN, "parameters: {pw: [HUNTERTWO]}"),
        (
            "parameters: {pw: {type: string, hidden: true, default: 'HUNTERTWO}}",
            "{}",
        ),
        (
            "parameters: {pw: {type: string, hidden: true, defualt: HUNTERTWO}}",
            "{}",
        ),
    ] {
        project.write("stack.yaml", stack);
        project.write("env.yaml", environment);
        project
            .run("stepclock plan -e env.yaml")
            .exits(2)
            .never_says("HUNTERTWO");
    }
}

#[test]
fn no_secret_stays_in_a_command_line() {
    let project = Project::new("");
    let line = "{str_replace: {template: 'echo PW >said; while :; do sleep 1; done', params: {PW: {get_param: pw}}}}";
    let it =
        format!("{{type: Local::Service, properties: {{command: {line}, ready: 'file:said'}}}}");
    project.write("stack.yaml", format!("{HIDDEN}\nresources: {{it: {it}}}"));
    project
        .run("stepclock up")
        .exits(2)
        .says("--parameter-env pw=VARIABLE");

    let secret = format!("only-in-{}", std::process::id());
    project.write("pw", &secret);
    let is_listed = || {
        let mut processes = fs::read_dir("/proc").unwrap().flatten();
        processes.any(|it| {
            fs::read_to_string(it.path().join("cmdline")).is_ok_and(|it| it.contains(&secret))
        })
    };
    project.get("stepclock up -dqp pw=$(cat pw)");
    assert!(!is_listed());
    project.get("stepclock down -q");
    let mut up = project.start("stepclock up --parameter=pw=$(cat pw)");
    up.read_until("done");
    assert!(!is_listed());
    assert_eq!(project.read("said").trim(), secret);
}

#[test]
fn a_parameter_comes_from_a_variable_or_a_file_as_editors_save_it() {
    let project = Project::new("");
    project.write(
        "stack.yaml",
        format!("{HIDDEN}\noutputs: {{out: {{value: {{get_param: pw}}}}}}"),
    );
    project.write("pw", "\u{feff}from a file\r\n\r\n");
    for (option, value) in [
        ("env pw=WORD", "\"word\""),
        ("file pw=pw", "\"from a file\""),
    ] {
        let line = format!(
            "WORD=word stepclock up -q --parameter-{option} >/dev/null; stepclock output out --json --reveal"
        );
        assert_eq!(project.get(&line), value);
    }
    for options in [
        "--parameter-env pw=UNSET",
        "--parameter-file pw=none",
        "--parameter-file pw=runs",
        "-p pw=a --parameter-file pw=pw",
    ] {
        project
            .run(&format!("stepclock up {options}"))
            .exits(2)
            .says("pw");
    }
}

#[test]
fn a_past_secret_is_kept_only_while_a_log_holds_it() {
    let project = Project::new("");
    let it = "{type: Local::Command, properties: {command: 'echo $PW | grep logged; true', env: {PW: {get_param: pw}}}}";
    project.write("stack.yaml", format!("{HIDDEN}\nresources: {{it: {it}}}"));
    project.get("for pw in logged-secret silent-secret; do stepclock up -q -p pw=$pw; done; stepclock down -q");
    assert_eq!(project.get("stepclock logs it"), "***");
    assert_eq!(
        project.run("grep -r silent-secret .stepclock").code,
        Some(1)
    );
}
