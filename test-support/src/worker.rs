//! A running `stepclock serve`.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::thread;
use std::time::Duration;

use serde_json::Value;

/// Far longer than anything takes, even on a busy machine.
pub const PATIENCE: Duration = Duration::from_secs(120);

pub struct Worker {
    pub child: Child,
    pub listen: String,
    pub metrics: String,
    lines: Receiver<String>,
}

impl Worker {
    /// `stepclock` has its state and its folder. It is ready when this returns.
    pub fn start(mut stepclock: Command, options: &[&str]) -> Self {
        stepclock
            .args(["serve", "--listen=0", "--metrics=0"])
            .args(options);
        let mut child = stepclock.stderr(Stdio::piped()).spawn().unwrap();
        let (log, (sender, lines)) = (BufReader::new(child.stderr.take().unwrap()), channel());
        thread::spawn(move || {
            log.lines()
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(line))
        });
        let mut worker = Self {
            child,
            listen: String::new(),
            metrics: String::new(),
            lines,
        };
        let started = worker.until_logged("started");
        worker.listen = started["listen"].as_str().unwrap().to_owned();
        worker.metrics = started["metrics"].as_str().unwrap().to_owned();
        worker.until_logged("connected");
        worker
    }

    /// Skips to the next line of the log with this event.
    #[track_caller]
    pub fn until_logged(&self, event: &str) -> Value {
        let mut skipped = Vec::new();
        while let Ok(line) = self.lines.recv_timeout(PATIENCE) {
            let record: Value = serde_json::from_str(&line).unwrap_or_else(|_| panic!("{line}"));
            if record["event"] == event {
                return record;
            }
            skipped.push(line);
        }
        panic!("no {event} in {skipped:#?}");
    }

    /// Sends it a Unix signal, such as `TERM`.
    pub fn send(&self, signal: &str) {
        let line = format!("kill -s {signal} {}", self.child.id());
        assert!(
            Command::new("sh")
                .args(["-c", &line])
                .status()
                .unwrap()
                .success()
        );
    }

    pub fn metric(&self, name: &str) -> u64 {
        let (_, page) = request(&self.metrics, "GET /metrics", PATIENCE).unwrap();
        let start = format!("stepclock_{name} ");
        let value = page.lines().find_map(|line| line.strip_prefix(&start));
        value.unwrap().parse().unwrap()
    }

    /// The status with which it answers a signal.
    pub fn signal(&self, token: &str, id: &str, patience: Duration) -> io::Result<u16> {
        let line = format!("POST /v1/signal/{token}?id={id}");
        request(&self.listen, &line, patience).map(|(status, _)| status)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Gives the status and the body.
pub fn request(address: &str, line: &str, patience: Duration) -> io::Result<(u16, String)> {
    let (mut socket, mut answer) = (TcpStream::connect(address)?, String::new());
    socket.set_read_timeout(Some(patience))?;
    socket.write_all(format!("{line} HTTP/1.1\r\nConnection: close\r\n\r\n").as_bytes())?;
    socket.read_to_string(&mut answer)?;
    let (head, body) = answer
        .split_once("\r\n\r\n")
        .ok_or(io::ErrorKind::UnexpectedEof)?;
    Ok((head[9..12].parse().unwrap(), body.to_owned()))
}
