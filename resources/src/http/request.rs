//! A request, and how a redirect changes it.

use http_body_util::Full;
use hyper::body::Bytes;
use hyper::header::{
    ACCEPT, ACCEPT_ENCODING, AUTHORIZATION, CONNECTION, CONTENT_TYPE, HOST, PROXY_AUTHORIZATION,
    USER_AGENT,
};
use hyper::{HeaderMap, Method};

use super::{Address, Header, Statuses};
use crate::net::Fault;

#[derive(Clone)]
pub(crate) struct Request {
    pub(crate) address: Address,
    /// They replace the client's own headers of the same name.
    pub(crate) headers: Vec<Header>,
    pub(crate) method: Method,
    pub(crate) json: Option<Bytes>,
    /// Redirects are followed, except with these statuses. `None` follows none.
    pub(crate) follow_except: Option<Statuses>,
}

impl Request {
    pub(super) fn follows(&self, status: u16) -> bool {
        matches!(status, 301..=303 | 307 | 308)
            && self
                .follow_except
                .as_ref()
                .is_some_and(|wanted| !wanted.contains(status))
    }

    /// Any header may be a credential, so none goes to another origin, or comes back from one.
    pub(super) fn redirect(&mut self, next: Address) {
        if !next.shares_origin(&self.address) {
            self.headers.clear();
        }
        self.address = next;
    }

    /// Builds the message for the server itself, or for a proxy that is to forward it.
    pub(super) fn to_wire(
        &self,
        proxy: Option<&Address>,
    ) -> Result<hyper::Request<Full<Bytes>>, Fault> {
        let origin = proxy.map(|_| self.address.origin()).unwrap_or_default();
        let mut message = hyper::Request::builder()
            .method(self.method.clone())
            .uri(origin + self.address.path_and_query())
            .header(HOST, self.address.authority())
            .header(USER_AGENT, concat!("stepclock/", env!("CARGO_PKG_VERSION")))
            .header(ACCEPT, "*/*")
            // With no such header, a server may choose any coding.
            .header(ACCEPT_ENCODING, "identity")
            .header(CONNECTION, "close");
        if self.json.is_some() {
            message = message.header(CONTENT_TYPE, "application/json");
        }
        if let Some(credentials) = self.address.credentials() {
            message = message.header(AUTHORIZATION, credentials);
        }
        if let Some(credentials) = proxy.and_then(Address::credentials) {
            message = message.header(PROXY_AUTHORIZATION, credentials);
        }
        let invalid = |error: &dyn std::error::Error| {
            Fault::Unclear(format!("cannot form the request: {error}"))
        };
        let body = Full::new(self.json.clone().unwrap_or_default());
        let mut message = message.body(body).map_err(|error| invalid(&error))?;

        let headers: &mut HeaderMap = message.headers_mut();
        for header in &self.headers {
            headers.remove(&header.name);
        }
        for header in &self.headers {
            headers
                .try_append(&header.name, header.value.clone())
                .map_err(|error| invalid(&error))?;
        }
        Ok(message)
    }
}
