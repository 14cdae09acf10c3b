//! `/healthz` and `/metrics`: one short answer to each connection.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::time::Duration;

use async_io::Async;
use futures_lite::future::zip;
use futures_lite::{AsyncReadExt, AsyncWriteExt};
use stepclock::{Cx, Interrupt, OnFailure, TaskGroup};
use stepclock_engine::{Worker, WorkerMetrics};
use stepclock_resources::text::printable;

use crate::exit::Fatal;

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_HEAD_BYTES: usize = 16 << 10;

/// One more closes the oldest, so silent clients keep nobody out.
const MAX_CONNECTIONS: usize = 64;

pub(super) struct Monitor {
    socket: Async<TcpListener>,
    address: SocketAddr,
}

impl Monitor {
    pub(super) fn bind(address: &str) -> Result<Self, Fatal> {
        let address = address.trim();
        let bound = match address.strip_prefix(':').unwrap_or(address).parse::<u16>() {
            Ok(port) => TcpListener::bind(("127.0.0.1", port)),
            Err(_) => TcpListener::bind(address),
        };
        let monitor = bound.and_then(|socket| {
            let (address, socket) = (socket.local_addr()?, Async::new(socket)?);
            Ok(Self { socket, address })
        });
        monitor.map_err(|error| {
            let message = format!("cannot serve --metrics on {}: {error}", printable(address));
            match error.kind() {
                io::ErrorKind::InvalidInput => Fatal::usage(message),
                _ => Fatal::failure(message),
            }
        })
    }

    pub(super) fn address(&self) -> SocketAddr {
        self.address
    }

    /// It ends only when it is dropped, or the grace of an interrupt is over.
    pub(super) async fn serve(&self, cx: &Cx, worker: &Worker) -> stepclock::Result<Infallible> {
        let mut group = TaskGroup::<(), Interrupt>::new()
            .on_failure(OnFailure::Continue)
            .forget_submitted();
        let (connections, mut recent) = (group.handle(), VecDeque::new());
        let accept = async move {
            loop {
                let Ok((socket, _)) = cx.io(self.socket.accept()).await? else {
                    cx.sleep(Duration::from_millis(100)).await?;
                    continue;
                };
                let connection = async move {
                    let _ = cx.timeout(TIMEOUT, answer(cx, socket, worker)).await;
                    Ok(())
                };
                recent.extend(connections.submit("probe", connection).map(|one| one.id()));
                if recent.len() > MAX_CONNECTIONS {
                    recent
                        .pop_front()
                        .into_iter()
                        .for_each(|id| connections.cancel(id));
                }
            }
        };
        cx.shield(async { zip(accept, group.run(cx)).await.0 })
            .await
    }
}

async fn answer(cx: &Cx, mut socket: Async<TcpStream>, worker: &Worker) -> io::Result<()> {
    let (mut head, mut buffer) = (Vec::new(), [0; 1024]);
    while !head.ends_with(b"\n\r\n") && !head.ends_with(b"\n\n") {
        let length = cx.io(socket.read(&mut buffer)).await??;
        if length == 0 || head.len() > MAX_HEAD_BYTES {
            return Ok(());
        }
        head.extend(&buffer[..length]);
    }
    let head = String::from_utf8_lossy(&head);
    let mut words = head.split([' ', '?']);
    let (method, metrics) = (words.next(), worker.metrics(cx));
    let (status, body) = match words.next() {
        _ if !matches!(method, Some("GET" | "HEAD")) => ("405 Method Not Allowed", String::new()),
        Some("/metrics") => ("200 OK", exposition(&metrics)),
        Some("/healthz") if metrics.is_draining => ("503 Service Unavailable", "draining\n".into()),
        Some("/healthz") if metrics.is_connected => ("200 OK", "ok\n".into()),
        Some("/healthz") => ("503 Service Unavailable", "the database is away\n".into()),
        _ => ("404 Not Found", "there are /healthz and /metrics\n".into()),
    };
    let response = format!(
        "HTTP/1.1 {status}\r\nallow: GET, HEAD\r\nconnection: close\r\ncontent-length: {}\r\n\
         content-type: text/plain; version=0.0.4; charset=utf-8\r\n\r\n{}",
        body.len(),
        if method == Some("HEAD") { "" } else { &body }
    );
    cx.io(socket.write_all(response.as_bytes())).await?
}

/// Prometheus's text format.
fn exposition(now: &WorkerMetrics) -> String {
    let series = [
        (
            "connected",
            now.is_connected.into(),
            "Whether the leases are being renewed.",
        ),
        (
            "draining",
            now.is_draining.into(),
            "Whether the worker is handing its stacks over.",
        ),
        ("stacks", now.stacks as u64, "Stacks that the worker holds."),
        (
            "max_stacks",
            now.max_stacks as u64,
            "Stacks that it may hold.",
        ),
        ("stacks_taken_total", now.taken, "Stacks leased."),
        (
            "stacks_succeeded_total",
            now.succeeded,
            "Stacks that ended as asked.",
        ),
        (
            "stacks_failed_total",
            now.failed,
            "Stacks that failed or could not be run.",
        ),
        (
            "stacks_handed_over_total",
            now.handed_over,
            "Stacks left to other workers.",
        ),
        (
            "stacks_lost_total",
            now.lost,
            "Stacks whose lease was taken away.",
        ),
        ("signals_total", now.signals, "Signals stored."),
        (
            "refusals_total",
            now.refusals,
            "Requests turned away on the signal port.",
        ),
        (
            "outages_total",
            now.outages,
            "Times that the database was lost.",
        ),
    ];
    let lines = series.map(|(name, value, help)| {
        let kind = if name.ends_with("_total") {
            "counter"
        } else {
            "gauge"
        };
        let name = format!("stepclock_{name}");
        format!("# HELP {name} {help}\n# TYPE {name} {kind}\n{name} {value}\n")
    });
    lines.concat()
}
