//! What a request asks for, and what it is told.

use std::pin::pin;
use std::time::{SystemTime, UNIX_EPOCH};

use http_body_util::{BodyExt, Full};
use hyper::body::{Body, Bytes, Incoming};
use hyper::header::{self, HeaderValue};
use hyper::{Method, StatusCode};

use super::SIGNAL_PATH;
use super::exchange::{Request, Response};
use crate::wait::{BodyError, InboxError, Token};

const MAX_BODY_BYTES: usize = 1 << 20;

/// In seconds since 1970.
const YEAR_10000: u64 = 253_402_300_800;

/// Why a request is turned away. The message goes to the sender, and to the inbox.
#[derive(Debug, thiserror::Error)]
pub(super) enum Rejection {
    #[error("not a signal URL; the path is {SIGNAL_PATH}<token>")]
    NoSuchPath,
    #[error("only POST and PUT send a signal (with curl, add -X POST)")]
    Method,
    #[error(transparent)]
    Inbox(#[from] InboxError),
    #[error(transparent)]
    Body(#[from] BodyError),
    #[error("the body is larger than 1 MiB")]
    TooLarge,
    #[error("the body took too long to arrive")]
    TooSlow,
    #[error("the body was cut short, or its chunks are malformed")]
    Broken,
    #[error("the request has a body but no Content-Length")]
    Unframed,
    #[error("the body is compressed; send it as it is")]
    Encoded,
    #[error("the body is only a part, by its Content-Range")]
    Partial,
}

impl Rejection {
    fn status(&self) -> StatusCode {
        match self {
            Self::NoSuchPath => StatusCode::NOT_FOUND,
            Self::Method => StatusCode::METHOD_NOT_ALLOWED,
            Self::Inbox(InboxError::UnknownToken) => StatusCode::FORBIDDEN,
            Self::Inbox(InboxError::Deleted) => StatusCode::GONE,
            Self::Inbox(InboxError::Full(_)) => StatusCode::TOO_MANY_REQUESTS,
            Self::Inbox(InboxError::Unavailable) => StatusCode::SERVICE_UNAVAILABLE,
            Self::Encoded => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            Self::Body(_) | Self::Broken | Self::Partial => StatusCode::BAD_REQUEST,
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::TooSlow => StatusCode::REQUEST_TIMEOUT,
            Self::Unframed => StatusCode::LENGTH_REQUIRED,
        }
    }

    /// It closes the connection, since what is left of the body must not be read as a request.
    pub(super) fn response(&self) -> Response {
        let mut response = plain_text(format!("{self}\n").into());
        *response.status_mut() = self.status();
        let headers = response.headers_mut();
        headers.insert(header::CONNECTION, HeaderValue::from_static("close"));
        if let Self::Method = self {
            headers.insert(header::ALLOW, HeaderValue::from_static("POST, PUT"));
        }
        if let Self::Encoded = self {
            headers.insert(
                header::ACCEPT_ENCODING,
                HeaderValue::from_static("identity"),
            );
        }
        response
    }
}

pub(super) fn accepted() -> Response {
    plain_text(Bytes::from_static(b"accepted\n"))
}

fn plain_text(text: Bytes) -> Response {
    let mut response = Response::new(Full::new(text));
    let content_type = HeaderValue::from_static("text/plain; charset=utf-8");
    response
        .headers_mut()
        .insert(header::CONTENT_TYPE, content_type);
    response
}

/// The token in the path. What comes before the fixed part is a proxy's prefix.
pub(super) fn token_of(request: &Request) -> Result<Token, Rejection> {
    let path = request.uri().path();
    let (_, token) = path.rsplit_once(SIGNAL_PATH).ok_or(Rejection::NoSuchPath)?;
    let token = token.trim_end_matches('/').parse();
    token.map_err(|_| InboxError::UnknownToken.into())
}

pub(super) fn check_method(request: &Request) -> Result<(), Rejection> {
    match *request.method() {
        Method::POST | Method::PUT => Ok(()),
        _ => Err(Rejection::Method),
    }
}

/// Refuses a body that is not the signal as it stands.
pub(super) fn check_body(request: &Request) -> Result<(), Rejection> {
    let headers = request.headers();
    // Some clients put the name of a character set there.
    let is_compression = |value: &HeaderValue| {
        let codings = value.to_str().unwrap_or_default().to_lowercase();
        ["gzip", "deflate", "compress", "br", "zstd"]
            .iter()
            .any(|it| codings.contains(it))
    };
    if headers
        .get_all(header::CONTENT_ENCODING)
        .iter()
        .any(is_compression)
    {
        return Err(Rejection::Encoded);
    }
    if headers.contains_key(header::CONTENT_RANGE) {
        return Err(Rejection::Partial);
    }
    Ok(())
}

/// A fake clock may show a time that HTTP has no date for.
pub(super) fn set_date(response: &mut Response, now: SystemTime) {
    if now
        .duration_since(UNIX_EPOCH)
        .is_ok_and(|since| since.as_secs() < YEAR_10000)
        && let Ok(date) = httpdate::fmt_http_date(now).try_into()
    {
        response.headers_mut().insert(header::DATE, date);
    }
}

/// Whether the request says how long its body is. If not, HTTP takes it to have none.
pub(super) fn is_framed(request: &Request) -> bool {
    let headers = request.headers();
    headers.contains_key(header::CONTENT_LENGTH) || headers.contains_key(header::TRANSFER_ENCODING)
}

pub(super) async fn read_body(body: Incoming) -> Result<Vec<u8>, Rejection> {
    if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
        return Err(Rejection::TooLarge);
    }
    let mut body = pin!(body);
    let mut bytes = Vec::new();
    // With a known length, waiting to be told of the end would cost every request another step.
    while !body.is_end_stream()
        && let Some(frame) = body.frame().await
    {
        if let Some(data) = frame.map_err(|_| Rejection::Broken)?.data_ref() {
            if bytes.len() + data.len() > MAX_BODY_BYTES {
                return Err(Rejection::TooLarge);
            }
            bytes.extend_from_slice(data);
        }
    }
    Ok(bytes)
}
