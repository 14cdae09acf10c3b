//! A fleet that reports all at once.

use std::collections::HashSet;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use stepclock_benches::{Gauge, send_signals};

pub const CONNECTIONS: usize = 100;

/// What it took to acknowledge all the signals.
pub struct Cost {
    pub wall: Duration,
    /// The server's own share, which does not depend on how fast the senders are.
    pub processor: Duration,
}

/// Also checks that every signal was counted.
pub fn to_stepclock(stepclock: &Path, count: usize) -> Cost {
    let (child, url) = start(wait_for(stepclock, count).arg("--json"));
    let cost = measure(&child, &url, count);
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success());
    let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    let signals = report["signals"].as_array().unwrap();
    let ids: HashSet<_> = signals
        .iter()
        .map(|signal| signal["id"].as_str().unwrap())
        .collect();
    assert_eq!((signals.len(), ids.len()), (count, count));
    cost
}

pub fn to_bare_hyper(count: usize) -> Cost {
    let (mut child, url) = start(Command::new(std::env::current_exe().unwrap()).arg("bare-hyper"));
    let cost = measure(&child, &url, count);
    child.kill().unwrap();
    child.wait().unwrap();
    cost
}

pub fn peak_mib(stepclock: &Path, count: usize) -> f64 {
    let gauge = Gauge::default();
    let (mut child, url) = start(&mut gauge.wrap(&wait_for(stepclock, count)));
    send_signals(&url, count, CONNECTIONS);
    assert!(child.wait().unwrap().success());
    gauge.peak_mib()
}

fn wait_for(stepclock: &Path, count: usize) -> Command {
    let mut command = Command::new(stepclock);
    command.args(["wait", "-t", "60", "--signals", &count.to_string()]);
    command
}

/// Starts a server, and reads its URL from what it prints. The rest of that is read and dropped.
fn start(server: &mut Command) -> (Child, String) {
    let mut child = server
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap())
        .lines()
        .map(Result::unwrap);
    let url = lines.find_map(|line| Some(line.split_once("http://")?.1.to_owned()));
    std::thread::spawn(move || lines.count());
    (child, url.expect("the server printed no URL"))
}

fn measure(server: &Child, url: &str, count: usize) -> Cost {
    let processor_time = || {
        let threads = std::fs::read_dir(format!("/proc/{}/task", server.id())).unwrap();
        let nanos = threads.filter_map(|thread| {
            let stat = std::fs::read_to_string(thread.ok()?.path().join("schedstat")).ok()?;
            stat.split(' ').next()?.parse::<u64>().ok()
        });
        Duration::from_nanos(nanos.sum())
    };
    let before = processor_time();
    let wall = send_signals(url, count, CONNECTIONS);
    Cost {
        wall,
        processor: processor_time().saturating_sub(before),
    }
}
