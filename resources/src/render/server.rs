//! One request to Consul or to Vault.

mod settings;
mod token;

use std::pin::Pin;

pub(super) use hyper::Method;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value as Json;
use stepclock::Cx;

pub(super) use self::settings::{Settings, TlsVariables};
pub(super) use self::token::Token;
use crate::http::{Address, Client, Header, Request};
use crate::net::Fault;
use crate::text::{printable, shortened};

const MAX_BODY_BYTES: usize = 64 << 20;
const MAX_NAME_BYTES: usize = 2048;
const MAX_QUOTED_CHARS: usize = 200;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'/')
    .remove(b'_');

pub(super) struct Call {
    pub(super) method: Method,
    /// With its query.
    pub(super) path: String,
    pub(super) token: Option<String>,
    pub(super) json: Option<Json>,
}

#[derive(Default)]
pub(super) struct Reply {
    pub(super) status: u16,
    /// Consul's index.
    pub(super) index: Option<u64>,
    /// Whether Consul says that ACLs have left something out.
    pub(super) is_cut: bool,
    pub(super) body: Vec<u8>,
}

pub(super) type Replying<'a> = Pin<Box<dyn Future<Output = Result<Reply, Fault>> + Send + 'a>>;

pub(super) trait Server: Send + Sync {
    fn send<'a>(&'a self, cx: &'a Cx, call: Call) -> Replying<'a>;

    /// Where it is, with no secret.
    fn origin(&self) -> String;
}

pub(super) struct HttpServer {
    pub(super) client: Client,
    pub(super) address: Address,
    pub(super) headers: Vec<Header>,
    pub(super) token_header: &'static str,
}

impl Server for HttpServer {
    fn send<'a>(&'a self, cx: &'a Cx, call: Call) -> Replying<'a> {
        Box::pin(self.exchange(cx, call))
    }

    fn origin(&self) -> String {
        self.address.origin()
    }
}

impl HttpServer {
    async fn exchange(&self, cx: &Cx, call: Call) -> Result<Reply, Fault> {
        let base = self.address.path_and_query().trim_end_matches('/');
        let token = call
            .token
            .map(|token| Header::new(self.token_header, &token))
            .transpose();
        let token = token.map_err(|why| Fault::Hopeless(format!("cannot use the token: {why}")))?;
        let request = Request {
            method: call.method,
            address: self
                .address
                .join(&format!("{base}{}", call.path))
                .map_err(Fault::Hopeless)?,
            headers: self.headers.iter().cloned().chain(token).collect(),
            json: call.json.map(|json| json.to_string().into()),
            follow_except: None,
        };
        let mut response = self.client.send(cx, request).await?;
        let mut body = Vec::new();
        while let Some(piece) = response.piece(cx).await? {
            if body.len() + piece.len() > MAX_BODY_BYTES {
                return Err(Fault::Unclear(format!(
                    "the answer is over {} MiB",
                    MAX_BODY_BYTES >> 20
                )));
            }
            body.extend_from_slice(&piece);
        }
        Ok(Reply {
            status: response.status(),
            index: response
                .header("x-consul-index")
                .and_then(|index| index.parse().ok()),
            is_cut: response
                .header("x-consul-results-filtered-by-acls")
                .is_some_and(|it| it == "true"),
            body,
        })
    }
}

impl Reply {
    /// Its status, and the start of the server's explanation.
    pub(super) fn refusal(&self, explanation: &str) -> String {
        let status = hyper::StatusCode::from_u16(self.status).ok();
        let words = status
            .and_then(|it| it.canonical_reason())
            .unwrap_or_default();
        let summary = format!("HTTP {} {words}", self.status);
        match explanation.trim().lines().next() {
            Some(first) => format!(
                "{}: {}",
                summary.trim_end(),
                printable(&shortened(first, MAX_QUOTED_CHARS))
            ),
            None => summary.trim_end().to_owned(),
        }
    }
}

pub(super) fn escaped(name: &str) -> String {
    utf8_percent_encode(name, ESCAPED).to_string()
}

/// Refuses a name that cannot be the end of a URL's path.
pub(crate) fn check_name(name: &str) -> Result<(), String> {
    if name.is_empty() {
        return Err("the name is empty".into());
    }
    if name.len() > MAX_NAME_BYTES {
        return Err(format!("the name is over {MAX_NAME_BYTES} bytes"));
    }
    // In a URL these would lead to another name, or to another part of the API.
    let stem = name.strip_suffix('/').unwrap_or(name);
    if stem.split('/').any(|part| matches!(part, "" | "." | "..")) {
        return Err("no part of the name can be empty, \".\" or \"..\"".into());
    }
    Ok(())
}
