//! Ports, sockets, files and commands as targets, and the timing of attempts.

use std::fs;
use std::io::Read;
use std::os::unix::net::UnixListener;
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::time::Duration;

use stepclock::TaskRunner;
use stepclock_resources::probe::{Probe, ProbeError, Probes};
use stepclock_test_support::port::Port;
use stepclock_test_support::process::Descendant;

use crate::driving::{not_ready, patient_clock, probe, ready};

const SECOND: Duration = Duration::from_secs(1);

/// The first pauses, in milliseconds, between attempts on a target that never becomes ready.
fn pauses(probe: &Probe) -> Vec<u128> {
    let clock = patient_clock();
    let mut runner = TaskRunner::with_clock(clock.clone(), async |cx| probe.wait(cx).await);
    assert!(runner.run_for(2 * SECOND).is_pending());
    clock
        .sleeps()
        .iter()
        .take(8)
        .map(Duration::as_millis)
        .collect()
}

#[test]
fn a_port_is_reached_in_every_form() {
    let port = Port::closed();
    let number = port.address().port();
    assert_eq!(not_ready(&probe(port.address())), "connection refused");
    port.open();
    for prefix in [
        "127.0.0.1",
        "localhost",
        "",
        "tcp://127.0.0.1",
        "tcp:localhost",
    ] {
        assert_eq!(ready(&probe(format!("{prefix}:{number}"))), "connected");
    }
}

#[test]
fn the_connection_is_closed_with_nothing_sent() {
    let port = Port::closed();
    let listener = port.open();
    ready(&probe(port.address()));
    assert_eq!(listener.accept().unwrap().0.read(&mut [0]).unwrap(), 0);
}

#[test]
fn a_unix_socket_must_take_connections_and_not_just_exist() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("app.sock");
    let probe = probe(format!("unix://{}", path.display()));
    assert_eq!(not_ready(&probe), "no such file");
    fs::write(&path, "").unwrap();
    assert_eq!(not_ready(&probe), "connection refused");
    fs::remove_file(&path).unwrap();
    let _listener = UnixListener::bind(&path).unwrap();
    assert_eq!(ready(&probe), "connected");
}

#[test]
fn a_file_must_exist_and_hold_the_text() {
    let folder = tempfile::tempdir().unwrap();
    let (plain, path) = (
        probe("file:log").cwd(folder.path()),
        folder.path().join("log"),
    );
    let with_text = plain.clone().contains("prêt");
    assert_eq!(not_ready(&plain), "no such file");
    fs::write(&path, "starting").unwrap();
    assert_eq!(ready(&plain), "exists");
    assert_eq!(
        not_ready(&with_text),
        r#"exists, but does not contain "prêt""#
    );

    let utf16 = "\u{feff}prêt\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let across_pieces = [&vec![0xfe; (256 << 10) - 2], "prêt".as_bytes()].concat();
    for content in [utf16, across_pieces] {
        fs::write(&path, content).unwrap();
        assert_eq!(ready(&with_text), r#"contains "prêt""#);
    }
}

#[test]
fn an_endless_device_is_not_searched() {
    assert_eq!(
        not_ready(&probe("file:/dev/zero").contains("x")),
        "it is not a regular file"
    );
}

#[test]
fn a_command_is_judged_by_its_status_and_shows_its_last_line() {
    assert_eq!(
        ready(&probe(r#"cmd:test "$A" = b"#).env("A", "b")),
        "exited with status 0"
    );
    assert_eq!(
        not_ready(&probe("cmd:echo a; echo b; exit 2")),
        "exited with status 2: b"
    );
}

#[test]
fn a_command_leaves_nothing_running_after_its_attempt() {
    let detail = not_ready(&probe("cmd:sleep 600 & echo $!; false"));
    assert!(!Descendant::new(detail.rsplit(' ').next().unwrap()).is_running());
}

#[test]
fn the_interval_grows_to_50_ms_for_local_sockets_and_files() {
    let port = Port::closed();
    for probe in [
        probe(port.address()),
        probe("unix:///no/socket"),
        probe("file:/no/flag"),
    ] {
        assert_eq!(
            pauses(&probe),
            [10, 20, 40, 50, 50, 50, 50, 50],
            "{probe:?}"
        );
    }
}

#[test]
fn the_interval_grows_to_500_ms_for_the_rest() {
    let port = Port::closed();
    for probe in [
        probe(format!("http://{}", port.address())),
        probe("cmd:false"),
    ] {
        assert_eq!(
            pauses(&probe),
            [10, 20, 40, 80, 160, 320, 500, 500],
            "{probe:?}"
        );
    }
}

#[test]
fn a_given_interval_is_fixed() {
    assert_eq!(
        pauses(&probe("file:/no/flag").interval(SECOND / 5)),
        [200; 8]
    );
}

#[test]
fn a_port_is_seen_at_the_first_attempt_after_it_opens() {
    let port = Port::closed();
    let probe = probe(port.address()).interval(SECOND);
    let mut runner = TaskRunner::with_clock(patient_clock(), async |cx| probe.wait(cx).await);
    assert!(runner.run_for(SECOND * 5 / 2).is_pending());
    assert!(runner.snapshot().to_string().contains("connection refused"));
    port.open();
    let state = runner.run().unwrap();
    assert_eq!(
        (state.attempts(), state.ready_after()),
        (4, Some(3 * SECOND))
    );
}

#[test]
fn gone_waits_for_evidence_that_the_target_is_not_there() {
    let port = Port::closed();
    assert_eq!(ready(&probe(port.address()).gone()), "connection refused");
    port.open();
    assert_eq!(
        not_ready(&probe(port.address()).gone()),
        "still there: connected"
    );
    assert_eq!(ready(&probe("file:/no/flag").gone()), "no such file");
    assert_eq!(ready(&probe("cmd:false").gone()), "exited with status 1");
    assert!(not_ready(&probe("cmd:no-such-tool").gone()).starts_with("exited with status 127"));
}

#[test]
fn targets_share_one_deadline_and_the_timeout_names_each_that_is_not_ready() {
    let (clock, port) = (patient_clock(), Port::closed());
    let address = port.address();
    let probes = [
        probe(address),
        probe("file:/"),
        probe("file:/no/flag"),
        probe("cmd:exit 4"),
    ];
    let probes = Probes::from_iter(probes.map(|probe| probe.interval(7 * SECOND)));
    let error = TaskRunner::with_clock(clock.clone(), async |cx| probes.wait(cx).await)
        .timeout(60 * SECOND)
        .run()
        .unwrap_err();
    assert_eq!(clock.elapsed(), 60 * SECOND);
    assert_eq!(
        error.to_string(),
        format!(
            "timed out waiting for {address} (connection refused), \
             file:/no/flag (no such file), cmd:exit 4 (exited with status 4)"
        ),
    );
    let attempts: Vec<_> = probes
        .states()
        .iter()
        .map(|state| state.attempts())
        .collect();
    assert_eq!(attempts, [9, 1, 9, 9]);
}

#[test]
fn only_changes_are_announced() {
    let (port, heard) = (Port::closed(), Arc::new(Mutex::new(Vec::new())));
    let log = heard.clone();
    let probes = Probes::from_iter([probe(port.address())])
        .on_change(move |_, state| log.lock().unwrap().push(state.detail().to_owned()));
    let mut runner = TaskRunner::with_clock(patient_clock(), async |cx| probes.wait(cx).await);
    assert!(runner.run_for(SECOND).is_pending());
    port.open();
    runner.run().unwrap();
    assert_eq!(*heard.lock().unwrap(), ["connection refused", "connected"]);
}

#[test]
fn a_target_that_can_never_be_checked_ends_the_wait_at_once() {
    let clock = patient_clock();
    let probes = Probes::from_iter([probe("file:/no/flag"), probe("cmd:true").user("no-such")]);
    let error = TaskRunner::with_clock(clock.clone(), async |cx| probes.wait(cx).await).run();
    assert_eq!(
        error.unwrap_err().to_string(),
        r#"cannot check cmd:true: cannot run "/bin/sh": there is no user "no-such""#,
    );
    assert_eq!(clock.elapsed(), Duration::ZERO);
}

#[test]
fn cancelling_is_neither_success_nor_a_timeout() {
    let probes = Probes::from_iter([probe("file:/no/flag")]);
    let mut runner = TaskRunner::with_clock(patient_clock(), async |cx| probes.wait(cx).await);
    assert!(runner.run_for(SECOND).is_pending());
    runner.cancel();
    let Poll::Ready(Err(error @ ProbeError::Interrupted { .. })) = runner.step() else {
        panic!("it was not interrupted");
    };
    assert_eq!(
        error.to_string(),
        "cancelled while waiting for file:/no/flag (no such file)"
    );
}

#[test]
fn a_later_timeout_does_not_quote_a_probe_that_is_over() {
    let probe = probe("file:/");
    let error = TaskRunner::with_clock(patient_clock(), async |cx| {
        probe.wait(cx).await.unwrap();
        cx.sleep(Duration::MAX).await
    })
    .timeout(SECOND)
    .run();
    assert!(!error.unwrap_err().to_string().contains("exists"));
}

#[test]
fn a_thousand_targets_are_checked_together() {
    let probes: Probes = (0..1000).map(|_| probe("file:/")).collect();
    let mut runner = TaskRunner::new(async |cx| probes.check(cx).await).boxed();
    assert!(runner.run().unwrap());
    assert!(probes.states().iter().all(|state| state.attempts() == 1));
}
