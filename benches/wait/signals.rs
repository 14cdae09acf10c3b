//! A fleet that reports all at once.

use std::collections::HashSet;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::memory::Gauge;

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
    let gauge = Gauge::new();
    let (mut child, url) = start(&mut gauge.wrap(&wait_for(stepclock, count)));
    send(&url, count);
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
    let wall = send(url, count);
    Cost {
        wall,
        processor: processor_time().saturating_sub(before),
    }
}

/// Keeps one request under way on each connection, until every signal has had its 200.
fn send(url: &str, count: usize) -> Duration {
    let (address, path) = url.split_once('/').unwrap();
    let request = |number| {
        let body = format!(r#"{{"status":"SUCCESS","id":"web-{number}","data":"10.0.0.7"}}"#);
        let length = body.len();
        format!(
            "POST /{path} HTTP/1.1\r\nHost: {address}\r\nContent-Length: {length}\r\n\r\n{body}"
        )
    };
    let requests: Vec<_> = (0..count).map(request).collect();

    let started = Instant::now();
    let connect = |_| BufReader::new(TcpStream::connect(address).unwrap());
    let mut connections: Vec<_> = (0..CONNECTIONS).map(connect).collect();
    for turn in 0..count + CONNECTIONS {
        let connection = &mut connections[turn % CONNECTIONS];
        if turn >= CONNECTIONS {
            read_answer(connection);
        }
        if let Some(request) = requests.get(turn) {
            connection.get_mut().write_all(request.as_bytes()).unwrap();
        }
    }
    started.elapsed()
}

fn read_answer(connection: &mut BufReader<TcpStream>) {
    let mut head = String::with_capacity(256);
    while !head.ends_with("\r\n\r\n") {
        assert_ne!(
            connection.read_line(&mut head).unwrap(),
            0,
            "the server hung up"
        );
    }
    head.make_ascii_lowercase();
    assert!(head.starts_with("http/1.1 200 "), "{head}");
    let length = head
        .lines()
        .find_map(|line| line.strip_prefix("content-length: "));
    connection
        .read_exact(&mut vec![0; length.unwrap().parse().unwrap()])
        .unwrap();
}
