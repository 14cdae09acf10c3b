//! `stepclock wait` with signals and a `--run` line.

use std::io::{Read, Write};
use std::net::TcpStream;

use rustix::process::{Pid, Resource, Signal, getrlimit, setrlimit, test_kill_process};
use serde_json::json;
use stepclock_test_support::sandbox::{Sandbox, steady};

#[test]
fn a_repeat_counts_once_and_a_wrong_token_counts_for_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "fleet",
        r#"stepclock signal --id a --progress --reason booting
           stepclock signal --id a --data old
           stepclock signal --id a --data 10.0.0.1
           stepclock signal "${STEPCLOCK_URL}0" --id b 2>/dev/null
           stepclock signal --id stray
           stepclock signal --id b --reason up"#,
    );
    let ran = sandbox.run("stepclock wait --json --expect a,b --run 'sh fleet'");
    ran.exits(0);
    let expected = " \
 waiting  for signals from a, b, up to 1h
          curl -fsS -d status=success -d id=a http://127.0.0.1:PORT/v1/signal/TOKEN
progress  a: booting
 success  a (1 of 2)
 success  a (1 of 2)
 refused  unknown token (from 127.0.0.1)
 ignored  stray (not expected)
 success  b (2 of 2): up
    done  2 of 2 received after TIME
";
    assert!(steady(&ran.stderr).starts_with(expected), "{}", ran.stderr);
    let signals = json!([
        {"id": "a", "status": "SUCCESS", "reason": "Signal a received", "data": "10.0.0.1"},
        {"id": "stray", "status": "SUCCESS", "reason": "Signal stray received", "data": null},
        {"id": "b", "status": "SUCCESS", "reason": "up", "data": null},
    ]);
    let report = json!({
        "status": "ready", "error": null, "targets": [], "signals": signals, "missing": [], "refusals": 1,
    });
    assert_eq!(ran.json(), report);
}

#[test]
fn a_failure_exits_1_with_its_id_and_reason_and_runs_no_command() {
    let line = "stepclock signal --id b --fail --reason \"disk full\"";
    let ran = Sandbox::new().run(&format!(
        "stepclock wait -q --expect a,b --run '{line}' -- echo ran"
    ));
    ran.exits(1)
        .says("failure  b: disk full\n")
        .says("WaitConditionFailure: disk full");
    assert_eq!(ran.stdout, "");
}

#[test]
fn a_timeout_exits_124_and_names_everyone_who_is_missing() {
    let ids: Vec<_> = (1..=30).map(|number| format!("web-{number}")).collect();
    let ran = Sandbox::new().run(&format!(
        "stepclock wait --json -t 50ms --expect {}",
        ids.join(",")
    ));
    ran.exits(124)
        .says("timeout  after 50ms: WaitConditionTimeout: 0 of 30 received");
    let lines = ran
        .stderr
        .lines()
        .filter_map(|line| line.strip_prefix(" missing  "));
    assert_eq!(lines.collect::<Vec<_>>().join(", "), ids.join(", "));
    assert_eq!(
        (&ran.json()["status"], &ran.json()["missing"]),
        (&json!("timeout"), &json!(ids))
    );
}

#[test]
fn a_verdict_is_printed_at_once_and_the_line_may_still_finish() {
    for (flag, verdict, code) in [
        ("--fail", "WaitConditionFailure", 1),
        ("", "1 of 1 received", 0),
    ] {
        let sandbox = Sandbox::new();
        let line = format!("stepclock signal {flag}; stepclock wait -q file:go; echo applied");
        let (mut waiter, _) = sandbox.listen(&format!("--signals 1 --run '{line}'"));
        waiter.read_until(verdict);
        waiter.read_until("for the --run line to finish");
        sandbox.write("go", "");
        waiter.finish().exits(code).says("applied\n");
    }
}

#[test]
fn a_failure_after_enough_successes_still_fails_the_wait() {
    let line = "stepclock signal; stepclock signal --fail --reason late";
    let ran = Sandbox::new().run(&format!("stepclock wait --signals 1 --run '{line}'"));
    ran.exits(1).says("error  WaitConditionFailure: late");
}

#[test]
fn a_line_that_fails_ends_the_wait_at_once() {
    let ran = Sandbox::new().run("stepclock wait --signals 1 --run 'exit 3'");
    ran.exits(1)
        .says("error  the --run line: exited with status 3");
}

#[test]
fn what_a_finished_line_left_in_the_background_is_left_alone() {
    let sandbox = Sandbox::new();
    let daemon = "stepclock signal; stepclock wait file:go; touch survived";
    sandbox
        .run(&format!(
            "stepclock wait --signals 1 --run '({daemon}) >log 2>&1 &'"
        ))
        .exits(0);
    sandbox
        .run("touch go; stepclock wait -t 20 file:survived")
        .exits(0);
}

#[test]
fn a_line_that_outlasts_the_deadline_is_a_timeout_though_all_is_ready() {
    let ran = Sandbox::new().run("stepclock wait -t 1 file:/ --run 'sleep 600'");
    ran.exits(124)
        .says("timeout  after 1s: the --run line had not finished");
}

#[test]
fn a_unix_signal_stops_the_line_and_exits_128_plus_its_number() {
    for (signal, code) in [(Signal::TERM, 143), (Signal::INT, 130)] {
        let sandbox = Sandbox::new();
        sandbox.write("stubborn", "trap '' TERM; echo pid $$; exec sleep 600");
        let options = "--expect a --stop-timeout 50ms --run 'exec sh stubborn' -- echo ran";
        let (mut waiter, _) = sandbox.listen(options);
        let pid = waiter.read_until("pid ")[4..].trim().parse().unwrap();
        waiter.kill(signal);
        let ran = waiter.finish();
        ran.exits(code).says("missing  a");
        assert_eq!(ran.json()["status"], "interrupted");
        assert!(test_kill_process(Pid::from_raw(pid).unwrap()).is_err());
    }
}

#[test]
fn a_senders_text_cannot_drive_the_terminal_or_pass_for_ours() {
    let sandbox = Sandbox::new();
    let reason = "\x1b[2J\u{9b}\n   ready  fake";
    sandbox.write("reason", reason);
    let (waiter, url) = sandbox.listen("--signals 1");
    sandbox
        .run(&format!(
            "stepclock signal {url} --id a --reason \"$(cat reason)\""
        ))
        .exits(0);
    let ran = waiter.finish();
    ran.never_says("\x1b")
        .never_says("\u{9b}")
        .never_says("\n   ready");
    assert!(!ran.stdout.trim_end().contains(char::is_control));
    assert_eq!(ran.json()["signals"][0]["reason"], reason);
}

#[test]
fn a_token_file_fixes_the_token_and_quiet_keeps_it_out_of_the_log() {
    let sandbox = Sandbox::new();
    let line = "stepclock wait -q --signals 1 --token-file token \
                --run 'echo $STEPCLOCK_URL >>urls; stepclock signal'";
    for _ in 0..2 {
        assert_eq!(sandbox.run(line).exits(0).stderr, "");
    }
    let token = sandbox.read("token");
    assert_eq!(
        sandbox
            .read("urls")
            .matches(&format!("/v1/signal/{token}"))
            .count(),
        2
    );
}

#[test]
fn a_url_that_disagrees_with_the_address_draws_a_warning() {
    let run = |options| Sandbox::new().run(&format!("stepclock wait -t 1ms --signals 1 {options}"));
    run("--advertise http://signals.example").says("warning  the URL is for other machines");
    run("--listen 0.0.0.0:0").says("but the URL works only on this machine");
    run("--listen 0")
        .never_says("warning")
        .says("http://127.0.0.1:");
}

fn address_and_path(url: &str) -> (&str, &str) {
    let rest = url.strip_prefix("http://").unwrap();
    rest.split_at(rest.find('/').unwrap())
}

#[test]
fn a_signal_gets_past_a_thousand_silent_connections_even_with_few_descriptors() {
    let mut files = getrlimit(Resource::Nofile);
    files.current = files.maximum;
    setrlimit(Resource::Nofile, files).unwrap();

    for limit in [2048, 64] {
        let sandbox = Sandbox::new();
        let wait = "exec stepclock wait -t 60 --signals 1 --url-file url";
        let mut waiter = sandbox.start(&format!("sh -c 'ulimit -n {limit}; {wait}'"));
        waiter.read_until("curl");
        let url = sandbox.read("url");
        let connect = |_| TcpStream::connect(address_and_path(&url).0).unwrap();
        let _silent: Vec<_> = (0..1000).map(connect).collect();
        sandbox.run("stepclock signal $(cat url)").exits(0);
        waiter.finish().exits(0);
    }
}

#[test]
fn a_large_fleet_is_counted_in_full_and_shown_in_brief() {
    let sandbox = Sandbox::new();
    let (waiter, url) = sandbox.listen("--signals 1000");
    let (address, path) = address_and_path(&url);
    let mut stream = TcpStream::connect(address).unwrap();
    let request = format!("POST {path} HTTP/1.1\r\nContent-Length: 0\r\n\r\n");
    let ran = std::thread::scope(|scope| {
        let mut reader = stream.try_clone().unwrap();
        scope.spawn(move || reader.read_to_end(&mut Vec::new()));
        stream.write_all(request.repeat(1000).as_bytes()).unwrap();
        waiter.finish()
    });
    assert_eq!(
        ran.exits(0).json()["signals"].as_array().unwrap().len(),
        1000
    );
    assert_eq!(ran.stderr.matches(" success  ").count(), 100 + 9);
}
