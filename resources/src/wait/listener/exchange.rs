//! hyper's callback, turned into calls: take a request, give a response.
//!
//! This way a connection is plain sequential code, and its timeouts and shields are ordinary
//! scopes. Nothing here wakes anything: each method polls the connection after its own change.

use std::convert::Infallible;
use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, ready};

use futures_lite::{AsyncRead, AsyncWrite};
use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::rt::{self, ReadBufCursor};
use hyper::server::conn::http1;
use hyper::service::Service;

use crate::sync::lock;

const MAX_HEAD_BYTES: usize = 32 << 10;
const READ_BYTES: usize = 8 << 10;

pub(super) type Request = hyper::Request<Incoming>;
pub(super) type Response = hyper::Response<Full<Bytes>>;

/// One HTTP/1 connection.
pub(super) struct Exchange<S: AsyncRead + AsyncWrite + Unpin> {
    /// `None` once it has ended.
    connection: Option<http1::Connection<ObservedStream<S>, Handoff>>,
    error: Option<hyper::Error>,
    handoff: Handoff,
}

/// Where hyper and the caller leave things for each other.
#[derive(Clone, Default)]
struct Handoff(Arc<Mutex<Slots>>);

#[derive(Default)]
struct Slots {
    request: Option<Request>,
    response: Option<Response>,
    /// hyper has taken the response, and the stream has not been flushed since.
    unflushed: bool,
    /// The last bytes read, the latest last.
    tail: [u8; 3],
}

impl<S: AsyncRead + AsyncWrite + Unpin> Exchange<S> {
    pub(super) fn new(stream: S) -> Self {
        let handoff = Handoff::default();
        let observed = ObservedStream {
            stream,
            handoff: handoff.clone(),
        };
        let connection = http1::Builder::new()
            // Both would read the system's time.
            .header_read_timeout(None)
            .auto_date_header(false)
            // `nc` closes its side as soon as it has sent the request.
            .half_close(true)
            .max_header_size(MAX_HEAD_BYTES)
            .max_buf_size(2 * MAX_HEAD_BYTES)
            .serve_connection(observed, handoff.clone());
        Self {
            connection: Some(connection),
            error: None,
            handoff,
        }
    }

    /// The head of the next request, or `None` if the connection has ended well.
    pub(super) async fn next_request(&mut self) -> hyper::Result<Option<Request>> {
        poll_fn(|context| {
            self.poll_connection(context);
            match self.handoff.lock().request.take() {
                None if self.connection.is_some() => Poll::Pending,
                None => Poll::Ready(self.error.take().map_or(Ok(None), Err)),
                request => Poll::Ready(Ok(request)),
            }
        })
        .await
    }

    /// Awaits a future that reads a request's body, which only comes while hyper is polled.
    pub(super) async fn feed<F: Future>(&mut self, reader: F) -> F::Output {
        let mut reader = pin!(reader);
        poll_fn(|context| {
            let output = reader.as_mut().poll(context);
            if output.is_pending() {
                self.poll_connection(context);
            }
            output
        })
        .await
    }

    /// Sends the response to the latest request, all the way to the socket.
    pub(super) async fn respond(&mut self, response: Response) {
        self.handoff.lock().response = Some(response);
        poll_fn(|context| {
            self.poll_connection(context);
            let slots = self.handoff.lock();
            let unsent = slots.response.is_some() || slots.unflushed;
            if unsent && self.connection.is_some() {
                Poll::Pending
            } else {
                Poll::Ready(())
            }
        })
        .await;
    }

    /// Whether nothing has been read beyond the blank line that ends a request's head.
    pub(super) fn is_at_end_of_head(&self) -> bool {
        matches!(
            self.handoff.lock().tail,
            [b'\n', b'\r', b'\n'] | [_, b'\n', b'\n']
        )
    }

    fn poll_connection(&mut self, context: &mut Context<'_>) {
        if let Some(connection) = &mut self.connection
            && let Poll::Ready(result) = Pin::new(connection).poll(context)
        {
            self.connection = None;
            self.error = result.err();
        }
    }
}

impl Handoff {
    fn lock(&self) -> MutexGuard<'_, Slots> {
        lock(&self.0)
    }
}

impl Service<Request> for Handoff {
    type Response = Response;
    type Error = Infallible;
    type Future = Self;

    fn call(&self, request: Request) -> Self {
        self.lock().request = Some(request);
        self.clone()
    }
}

impl Future for Handoff {
    type Output = Result<Response, Infallible>;

    fn poll(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Self::Output> {
        let mut slots = self.lock();
        let Some(response) = slots.response.take() else {
            return Poll::Pending;
        };
        slots.unflushed = true;
        Poll::Ready(Ok(response))
    }
}

/// A stream that tells the handoff what hyper does not: what it read last, and when it has flushed.
struct ObservedStream<S> {
    stream: S,
    handoff: Handoff,
}

impl<S: AsyncRead + Unpin> rt::Read for ObservedStream<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        mut cursor: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        // Zeroing hyper's own buffer would touch all of it, in every connection and at every poll.
        let buffer = &mut [0; READ_BYTES][..cursor.remaining().min(READ_BYTES)];
        let len = ready!(Pin::new(&mut self.stream).poll_read(context, buffer))?;
        cursor.put_slice(&buffer[..len]);
        let tail = &mut self.handoff.lock().tail;
        for &byte in &buffer[len.saturating_sub(tail.len())..len] {
            *tail = [tail[1], tail[2], byte];
        }
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncWrite + Unpin> rt::Write for ObservedStream<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(Pin::new(&mut self.stream).poll_flush(context))?;
        self.handoff.lock().unflushed = false;
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_close(context)
    }
}
