//! As much of gRPC as a provider needs: calls with one request and one response.

use std::convert::Infallible;
use std::sync::Arc;

use async_executor::Executor;
use futures_lite::{AsyncRead, AsyncWrite};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Empty, Full, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http2;
use hyper::service::service_fn;
use hyper::{HeaderMap, Request, Response};
use smol_hyper::rt::FuturesIo;

use crate::provider::{CallError, Provider};

const MAX_REQUEST_BYTES: usize = 256 << 20;

/// A message comes after a flag for compression, and its length.
const PREFIX_BYTES: usize = 5;

const OK: u16 = 0;
const INVALID_ARGUMENT: u16 = 3;
const UNIMPLEMENTED: u16 = 12;

#[derive(Clone)]
struct Spawner(Arc<Executor<'static>>);

impl<F: Future<Output = ()> + Send + 'static> hyper::rt::Executor<F> for Spawner {
    fn execute(&self, future: F) {
        self.0.spawn(future).detach();
    }
}

/// Ends when the connection does, however that comes about.
pub(super) async fn serve(
    connection: impl AsyncRead + AsyncWrite + Unpin,
    executor: &Arc<Executor<'static>>,
    provider: &Arc<Provider>,
) {
    let service = service_fn(|request| {
        let provider = provider.clone();
        async move { Ok::<_, Infallible>(response(answer(&provider, request).await)) }
    });
    let server = http2::Builder::new(Spawner(executor.clone()));
    if let Err(error) = server
        .serve_connection(FuturesIo::new(connection), service)
        .await
    {
        crate::progress::log(&format!("the host's connection has ended: {error}"));
    }
}

async fn answer(provider: &Provider, request: Request<Incoming>) -> Result<Vec<u8>, CallError> {
    let path = request.uri().path().to_owned();
    if path == "/plugin.GRPCController/Shutdown" {
        return Ok(Vec::new());
    }
    // The other services have streams whose requests never end.
    let method = path
        .strip_prefix("/tfplugin5.Provider/")
        .ok_or(CallError::NoSuchMethod)?;
    let body = Limited::new(request.into_body(), MAX_REQUEST_BYTES)
        .collect()
        .await;
    let body = body.map_err(|_| CallError::Malformed)?.to_bytes();
    match body.split_at_checked(PREFIX_BYTES) {
        Some(([0, ..], message)) => provider.call(method, message).await,
        _ => Err(CallError::Malformed),
    }
}

fn response(answer: Result<Vec<u8>, CallError>) -> Response<BoxBody<Bytes, Infallible>> {
    let mut status = HeaderMap::new();
    let code = match answer {
        Ok(_) => OK,
        Err(CallError::Malformed) => INVALID_ARGUMENT,
        Err(CallError::NoSuchMethod) => UNIMPLEMENTED,
    };
    status.insert("grpc-status", code.into());
    let mut response = Response::new(Empty::new().boxed());
    match answer {
        Ok(message) => {
            let framed = [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat();
            *response.body_mut() = Full::from(framed)
                .with_trailers(std::future::ready(Some(Ok(status))))
                .boxed();
        }
        Err(_) => *response.headers_mut() = status,
    }
    response
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
    response
}
