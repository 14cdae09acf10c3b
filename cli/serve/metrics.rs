//! `/healthz` and `/metrics`: one short answer to each connection.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::error::Error;
use std::future::ready;
use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::time::Duration;

use async_io::Async;
use futures_lite::future::zip;
use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::header::{ALLOW, CONTENT_TYPE};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode, http};
use smol_hyper::rt::FuturesIo;
use stepclock::{Cx, Interrupt, OnFailure, TaskGroup};
use stepclock_engine::{Worker, WorkerMetrics};
use stepclock_resources::text::printable;

use crate::exit::Fatal;

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_HEAD_BYTES: usize = 16 << 10;

/// One more closes the oldest, so silent clients keep nobody out.
const MAX_CONNECTIONS: usize = 64;

pub(super) struct MetricsServer {
    socket: Async<TcpListener>,
    address: SocketAddr,
}

impl MetricsServer {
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
        let connections = group.handle();
        let mut recent = VecDeque::new();
        let accept = async move {
            loop {
                let Ok((socket, _)) = cx.io(self.socket.accept()).await? else {
                    cx.sleep(Duration::from_millis(100)).await?;
                    continue;
                };
                let connection = async move {
                    if let Err(error) = cx.timeout(TIMEOUT, answer(cx, socket, worker)).await {
                        tracing::debug!(%error, "a request for metrics was not answered");
                    }
                    Ok(())
                };
                recent.extend(connections.submit("probe", connection).map(|one| one.id()));
                if recent.len() > MAX_CONNECTIONS
                    && let Some(oldest) = recent.pop_front()
                {
                    connections.cancel(oldest);
                }
            }
        };
        cx.shield(async { zip(accept, group.run(cx)).await.0 })
            .await
    }
}

/// Answers one request, and closes the connection.
async fn answer(
    cx: &Cx,
    socket: Async<TcpStream>,
    worker: &Worker,
) -> Result<(), Box<dyn Error + Send + Sync>> {
    let service = service_fn(|request| ready(respond(&request, &worker.metrics(cx))));
    let connection = http1::Builder::new()
        // The task has a timeout of its own.
        .header_read_timeout(None)
        .half_close(true)
        .keep_alive(false)
        .max_header_size(MAX_HEAD_BYTES)
        .serve_connection(FuturesIo::new(socket), service);
    Ok(cx.io(connection).await??)
}

fn respond(
    request: &Request<Incoming>,
    metrics: &WorkerMetrics,
) -> http::Result<Response<Full<Bytes>>> {
    let is_read = matches!(*request.method(), Method::GET | Method::HEAD);
    let (status, body) = match request.uri().path() {
        _ if !is_read => (StatusCode::METHOD_NOT_ALLOWED, String::new()),
        "/metrics" => (StatusCode::OK, exposition(metrics)),
        "/healthz" if metrics.is_draining => (StatusCode::SERVICE_UNAVAILABLE, "draining\n".into()),
        "/healthz" if metrics.is_connected => (StatusCode::OK, "ok\n".into()),
        "/healthz" => (
            StatusCode::SERVICE_UNAVAILABLE,
            "the database is away\n".into(),
        ),
        _ => (
            StatusCode::NOT_FOUND,
            "there are /healthz and /metrics\n".into(),
        ),
    };
    Response::builder()
        .status(status)
        .header(ALLOW, "GET, HEAD")
        .header(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")
        .body(body.into())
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
            "The most stacks that it will hold.",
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
