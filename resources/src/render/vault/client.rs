//! Finding Vault, and making one request of it.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value as Json;
use stepclock::{Cx, Interrupt, Semaphore};

use crate::http::Header;
use crate::net::Fault;
use crate::render::server::{
    Call, HttpServer, Method, Reply, Server, Settings, TlsVariables, Token, escaped,
};

const DEFAULT_ADDRESS: &str = "https://127.0.0.1:8200";
const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_REQUESTS: usize = 8;

const TLS: TlsVariables = TlsVariables {
    ca_file: "VAULT_CACERT",
    ca_folder: "VAULT_CAPATH",
    certificate: "VAULT_CLIENT_CERT",
    key: "VAULT_CLIENT_KEY",
    server_name: "VAULT_TLS_SERVER_NAME",
};

const REFUSED: [&str; 9] = [
    "VAULT_CACERT_BYTES",
    "VAULT_CONFIG_PATH",
    "VAULT_HEADERS",
    "VAULT_HTTP_PROXY",
    "VAULT_MFA",
    "VAULT_PROXY_ADDR",
    "VAULT_SRV_LOOKUP",
    "VAULT_UNWRAP_TOKEN",
    "VAULT_WRAP_TTL",
];

const IGNORED: [&str; 9] = [
    "VAULT_CLIENT_TIMEOUT",
    "VAULT_CLI_NO_COLOR",
    "VAULT_CLUSTER_ADDR",
    "VAULT_DETAILED",
    "VAULT_FORMAT",
    "VAULT_LOG_FORMAT",
    "VAULT_LOG_LEVEL",
    "VAULT_MAX_RETRIES",
    "VAULT_RATE_LIMIT",
];

pub(super) struct Client {
    server: Arc<dyn Server>,
    pub(super) token: Token,
    pub(super) renews_token: bool,
    /// With a slash at its end, or empty.
    pub(super) namespace: String,
    requests: Semaphore,
}

pub(super) enum Failure {
    Interrupted(Interrupt),
    /// Vault has understood, and said no.
    Refused(String),
    /// A later try may do better.
    Unavailable(String),
}

impl From<Interrupt> for Failure {
    fn from(interrupt: Interrupt) -> Self {
        Self::Interrupted(interrupt)
    }
}

impl Client {
    pub(super) fn new(server: Arc<dyn Server>, token: Token) -> Self {
        Self {
            server,
            token,
            renews_token: true,
            namespace: String::new(),
            requests: Semaphore::new(MAX_REQUESTS),
        }
    }

    /// Reads the variables that Vault's own command line does.
    pub(super) fn find(settings: &Settings) -> Result<Self, String> {
        settings.refuse(&REFUSED)?;
        settings.warn_of(&IGNORED);
        let name = if settings.text("VAULT_AGENT_ADDR").is_some() {
            "VAULT_AGENT_ADDR"
        } else {
            "VAULT_ADDR"
        };
        let address = Settings::address(
            name,
            settings.text(name).as_deref().unwrap_or(DEFAULT_ADDRESS),
        )?;
        let headers = [
            settings.header("VAULT_NAMESPACE", "x-vault-namespace")?,
            // An agent may be set to refuse a request without it.
            Header::new("x-vault-request", "true").ok(),
        ];
        let server = HttpServer {
            client: settings.client(
                &address,
                &TLS,
                settings.truth("VAULT_SKIP_VERIFY")? == Some(true),
            )?,
            address,
            headers: headers.into_iter().flatten().collect(),
            token_header: "x-vault-token",
        };
        let token = match ["VAULT_TOKEN_FILE", "VAULT_TOKEN", "HOME"]
            .map(|name| settings.text(name))
        {
            [Some(path), _, _] => Token::File(path.into()),
            [None, Some(token), _] => Token::Given(token),
            [None, None, Some(home)] => Token::OptionalFile(Path::new(&home).join(".vault-token")),
            [None, None, None] => Token::None,
        };
        Ok(Self {
            renews_token: settings.truth("VAULT_RENEW_TOKEN")? != Some(false),
            namespace: settings
                .text("VAULT_NAMESPACE")
                .map(|it| format!("{}/", it.trim_matches('/')))
                .unwrap_or_default(),
            ..Self::new(Arc::new(server), token)
        })
    }

    pub(super) fn explain(&self, failure: &Failure) -> String {
        let reason = match failure {
            Failure::Interrupted(interrupt) => &interrupt.to_string(),
            Failure::Refused(reason) | Failure::Unavailable(reason) => reason,
        };
        format!("Vault at {}: {reason}", self.server.origin())
    }

    pub(super) async fn current_token(&self, cx: &Cx) -> Result<Option<String>, Failure> {
        let token = self.token.current(cx).await;
        cx.check_interrupt()?;
        token.map_err(|fault| Failure::Unavailable(fault.to_string()))
    }

    /// Gives the response, which is an object; or none if there is nothing at the path.
    pub(super) async fn ask(
        &self,
        cx: &Cx,
        method: Method,
        path: &str,
        json: Option<Json>,
    ) -> Result<Option<Json>, Failure> {
        let token = self.current_token(cx).await?;
        self.ask_with(cx, token, method, path, json).await
    }

    pub(super) async fn ask_with(
        &self,
        cx: &Cx,
        token: Option<String>,
        method: Method,
        path: &str,
        json: Option<Json>,
    ) -> Result<Option<Json>, Failure> {
        let _turn = self.requests.acquire(cx).await?;
        let call = Call {
            method,
            path: url_path(path),
            token,
            json,
        };
        let reply: Result<Reply, Fault> = cx.timeout(TIMEOUT, self.server.send(cx, call)).await;
        cx.check_interrupt()?;
        let reply = reply.map_err(|fault| Failure::Unavailable(fault.to_string()))?;
        let response = serde_json::from_slice::<Json>(&reply.body)
            .ok()
            .filter(Json::is_object);
        match (reply.status, response) {
            (200, Some(response)) => Ok(Some(response)),
            (204, _) => Ok(Some(Json::Object(Default::default()))),
            (404, Some(_)) => Ok(None),
            (400..=405, Some(response)) => Err(Failure::Refused(reply.refusal(&errors(&response)))),
            (_, Some(response)) => Err(Failure::Unavailable(reply.refusal(&errors(&response)))),
            (300..=399, None) => Err(Failure::Unavailable(
                reply.refusal("a redirect is not followed; give the address of the active server"),
            )),
            (_, None) => Err(Failure::Unavailable(
                reply.refusal("the answer is not JSON; is that Vault?"),
            )),
        }
    }
}

/// A path may have a query, such as `?version=2`.
fn url_path(path: &str) -> String {
    let (path, query) = path.split_once('?').unwrap_or((path, ""));
    let mut encoded = url::form_urlencoded::Serializer::new(String::new());
    let query = encoded
        .extend_pairs(url::form_urlencoded::parse(query.as_bytes()))
        .finish();
    let mark = if query.is_empty() { "" } else { "?" };
    format!("/v1/{}{mark}{query}", escaped(path))
}

/// On one line, less the heading that Vault gives a list of errors.
fn errors(response: &Json) -> String {
    let all = response["errors"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Json::as_str);
    let lines = all
        .flat_map(str::lines)
        .map(|line| line.trim().trim_start_matches("* "));
    Vec::from_iter(lines.filter(|line| !line.is_empty() && !line.ends_with("occurred:"))).join("; ")
}
