//! One request and its answer, on a connection of their own.

use std::error::Error;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use futures_lite::{AsyncRead, AsyncWrite, FutureExt, future};
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::client::conn::http1;
use hyper::header::{CONTENT_ENCODING, TRANSFER_ENCODING};
use smol_hyper::rt::FuturesIo;
use stepclock::Cx;

use super::Address;
use crate::net::{Fault, Stage, describe};
use crate::text::printable;

const MAX_HEADERS: usize = 1000;
const MAX_HEAD_BYTES: usize = 256 * 1024;

pub(super) trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

pub(super) type Transport = Box<dyn Duplex>;

/// An answer whose body has yet to be read. Dropping it closes the connection.
pub(crate) struct Response {
    message: hyper::Response<Incoming>,
    connection: Connection,
    pub(super) redirected_to: Option<Address>,
}

/// hyper's half of the connection, which moves bytes only while it is polled. `None` once closed.
struct Connection(Option<future::Boxed<hyper::Result<()>>>);

pub(super) async fn begin(
    cx: &Cx,
    transport: Transport,
    request: hyper::Request<Full<Bytes>>,
) -> Result<Response, Fault> {
    let exchange = async {
        let transport = AskFirst {
            transport,
            has_asked: false,
            reader: None,
        };
        let (mut sender, connection) = http1::Builder::new()
            .title_case_headers(true)
            .max_headers(MAX_HEADERS)
            .max_buf_size(MAX_HEAD_BYTES)
            .ignore_invalid_headers_in_responses(true)
            .handshake(FuturesIo::new(transport))
            .await?;
        let mut connection = Connection(Some(connection.boxed()));
        let message = connection.during(sender.send_request(request)).await?;
        Ok(Response {
            message,
            connection,
            redirected_to: None,
        })
    };
    Stage::Answer.io(cx, exchange).await?.map_err(fault)
}

impl Response {
    pub(crate) fn status(&self) -> u16 {
        self.message.status().as_u16()
    }

    /// Such as "HTTP 503 Service Unavailable", and where redirects led.
    pub(crate) fn summary(&self) -> String {
        let mut summary = format!("HTTP {}", self.status());
        if let Some(reason) = self.message.status().canonical_reason() {
            summary = format!("{summary} {reason}");
        }
        match &self.redirected_to {
            Some(address) => format!("{summary} from {address}"),
            None => summary,
        }
    }

    pub(crate) fn header(&self, name: &str) -> Option<String> {
        let value = self.message.headers().get(name)?;
        Some(String::from_utf8_lossy(value.as_bytes()).into_owned())
    }

    /// The compression or other coding of the body, if it has one.
    fn coding(&self) -> Option<String> {
        let headers = self.message.headers();
        let values = [CONTENT_ENCODING, TRANSFER_ENCODING].map(|name| headers.get_all(name));
        let lists = values
            .iter()
            .flatten()
            .map(|it| String::from_utf8_lossy(it.as_bytes()));
        let all = Vec::from_iter(lists).join(",").to_lowercase();
        let mut codings = all.split(',').map(str::trim);
        codings
            .find(|it| !matches!(*it, "" | "identity" | "chunked"))
            .map(str::to_owned)
    }

    /// The next piece of the body, or `None` at its end.
    pub(crate) async fn piece(&mut self, cx: &Cx) -> Result<Option<Bytes>, Fault> {
        if let Some(coding) = self.coding() {
            let reason = format!(
                "the body is encoded as {}, which cannot be read",
                printable(&coding)
            );
            return Err(Fault::Unclear(format!("{}, but {reason}", self.summary())));
        }
        let frame = self.connection.during(self.message.body_mut().frame());
        let frame = Stage::Body
            .io(cx, frame)
            .await?
            .transpose()
            .map_err(fault)?;
        Ok(frame.and_then(|frame| frame.into_data().ok()))
    }
}

impl Connection {
    async fn during<T>(&mut self, work: impl Future<Output = T>) -> T {
        let drive = future::poll_fn(|context| {
            // A failure also reaches `work`, at the latest when the connection is dropped.
            if self
                .0
                .as_mut()
                .is_some_and(|connection| connection.poll(context).is_ready())
            {
                self.0 = None;
            }
            Poll::Pending
        });
        drive.or(work).await
    }
}

fn fault(error: hyper::Error) -> Fault {
    let cause = error
        .source()
        .and_then(|cause| cause.downcast_ref::<io::Error>());
    let is_cut_short = cause.is_some_and(|cause| cause.kind() == io::ErrorKind::UnexpectedEof);
    Fault::Unclear(match cause {
        _ if error.is_incomplete_message() || error.is_canceled() || is_cut_short => {
            "the connection closed before a complete answer".into()
        }
        Some(cause) => describe(cause),
        None if error.is_parse() => format!("the answer is not usable HTTP/1: {error}"),
        None => error.to_string(),
    })
}

/// Holds back the answer until the request is on its way.
///
/// A stand-in such as `nc -l < reply` answers as soon as it accepts, which hyper takes for an error.
struct AskFirst {
    transport: Transport,
    has_asked: bool,
    reader: Option<Waker>,
}

impl AsyncRead for AskFirst {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        if !self.has_asked {
            self.reader = Some(context.waker().clone());
            return Poll::Pending;
        }
        Pin::new(&mut self.transport).poll_read(context, buffer)
    }
}

impl AsyncWrite for AskFirst {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.has_asked = true;
        if let Some(reader) = self.reader.take() {
            reader.wake();
        }
        Pin::new(&mut self.transport).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.transport).poll_flush(context)
    }

    fn poll_close(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.transport).poll_close(context)
    }
}
