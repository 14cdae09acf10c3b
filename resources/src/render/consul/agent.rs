//! Consul's agent, and the connections to it.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value as Json;
use stepclock::{Cx, Semaphore};

use super::slots::{PLAIN_READS, Slots};
use crate::http::Header;
use crate::net::Fault;
use crate::render::server::{
    Call, HttpServer, Method, Reply, Server, Settings, TlsVariables, Token,
};

const DEFAULT_ADDRESS: &str = "127.0.0.1:8500";
const PLAIN_TIMEOUT: Duration = Duration::from_secs(10);

const TLS: TlsVariables = TlsVariables {
    ca_file: "CONSUL_CACERT",
    ca_folder: "CONSUL_CAPATH",
    certificate: "CONSUL_CLIENT_CERT",
    key: "CONSUL_CLIENT_KEY",
    server_name: "CONSUL_TLS_SERVER_NAME",
};

pub(super) struct Agent {
    server: Arc<dyn Server>,
    token: Token,
    pub(super) slots: Slots,
    plain_requests: Semaphore,
}

/// Why a request has no usable reply.
#[derive(Clone, Debug)]
pub(super) struct Failure {
    pub(super) reason: String,
    pub(super) is_forbidden: bool,
}

impl Agent {
    pub(super) fn new(server: Arc<dyn Server>, token: Token) -> Self {
        Self {
            server,
            token,
            slots: Slots::default(),
            plain_requests: Semaphore::new(PLAIN_READS),
        }
    }

    /// Reads the variables that Consul's own command line does.
    pub(super) fn find(settings: &Settings) -> Result<Self, String> {
        settings.warn_of(&[
            "CONSUL_GRPC_ADDR",
            "CONSUL_GRPC_CACERT",
            "CONSUL_GRPC_CAPATH",
        ]);
        // Consul too goes on with the default.
        let truth = |name| {
            let truth = settings.truth(name);
            truth
                .inspect_err(|why| settings.warnings.warn(why))
                .unwrap_or_default()
        };
        let given = settings
            .text("CONSUL_HTTP_ADDR")
            .unwrap_or_else(|| DEFAULT_ADDRESS.into());
        let wants_tls = truth("CONSUL_HTTP_SSL") == Some(true);
        let url = match given.strip_prefix("http://") {
            Some(rest) if wants_tls => format!("https://{rest}"),
            _ if given.contains("://") => given,
            _ => format!("{}://{given}", if wants_tls { "https" } else { "http" }),
        };
        let address = Settings::address("CONSUL_HTTP_ADDR", &url)?;
        let login = settings.text("CONSUL_HTTP_AUTH").and_then(|mut login| {
            if !login.contains(':') {
                login.push(':');
            }
            Header::new(
                "authorization",
                &format!("Basic {}", BASE64_STANDARD.encode(login)),
            )
            .ok()
        });
        let headers = [
            login,
            settings.header("CONSUL_NAMESPACE", "x-consul-namespace")?,
            settings.header("CONSUL_PARTITION", "x-consul-partition")?,
        ];
        let server = HttpServer {
            client: settings.client(
                &address,
                &TLS,
                truth("CONSUL_HTTP_SSL_VERIFY") == Some(false),
            )?,
            address,
            headers: headers.into_iter().flatten().collect(),
            token_header: "x-consul-token",
        };
        Ok(Self::new(Arc::new(server), token(settings)?))
    }

    /// Makes a request that does not block. A status other than 200 or 404 is a failure.
    pub(super) async fn ask(
        &self,
        cx: &Cx,
        method: Method,
        path: String,
        json: Option<Json>,
    ) -> stepclock::Result<Result<Reply, Failure>> {
        let _turn = self.plain_requests.acquire(cx).await?;
        self.send(cx, method, path, json, PLAIN_TIMEOUT).await
    }

    /// As [`ask`](Self::ask), for one that has a slot.
    pub(super) async fn send(
        &self,
        cx: &Cx,
        method: Method,
        path: String,
        json: Option<Json>,
        timeout: Duration,
    ) -> stepclock::Result<Result<Reply, Failure>> {
        let exchange = async {
            let token = self.token.current(cx).await?;
            self.server
                .send(
                    cx,
                    Call {
                        method,
                        path,
                        token,
                        json,
                    },
                )
                .await
        };
        let reply: Result<Reply, Fault> = cx.timeout(timeout, exchange).await;
        cx.check_interrupt()?;
        Ok(match reply {
            Ok(reply) if matches!(reply.status, 200 | 404) => Ok(reply),
            Ok(reply) => Err(Failure {
                is_forbidden: reply.status == 403,
                ..self.failure(reply.refusal(&String::from_utf8_lossy(&reply.body)))
            }),
            Err(fault) => Err(self.failure(fault)),
        })
    }

    pub(super) fn failure(&self, why: impl std::fmt::Display) -> Failure {
        Failure {
            reason: format!("Consul at {}: {why}", self.server.origin()),
            is_forbidden: false,
        }
    }
}

/// The names with no `HTTP` are those of consul-template.
fn token(settings: &Settings) -> Result<Token, String> {
    for prefix in ["CONSUL_HTTP_TOKEN", "CONSUL_TOKEN"] {
        if let Some(path) = settings.text(&format!("{prefix}_FILE")) {
            return Ok(Token::File(path.into()));
        }
        settings.header(prefix, "x-consul-token")?;
        if let Some(token) = settings.text(prefix) {
            return Ok(Token::Given(token));
        }
    }
    Ok(Token::None)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn origin(address: &'static str, ssl: &'static str) -> Result<String, String> {
        let variables = Arc::new(move |name: &str| match name {
            "CONSUL_HTTP_ADDR" => Some(address.to_owned()),
            "CONSUL_HTTP_SSL" => Some(ssl.to_owned()),
            _ => None,
        });
        let settings = Settings {
            variables,
            warnings: Default::default(),
        };
        Agent::find(&settings).map(|agent| agent.server.origin())
    }

    #[test]
    fn the_address_is_read_as_consul_reads_it() {
        for (address, ssl, expected) in [
            ("", "", "http://127.0.0.1:8500"),
            ("consul.invalid:1\r\n", "false", "http://consul.invalid:1"),
            ("[::1]:1", "TRUE", "https://[::1]:1"),
            ("http://localhost:1/", "1", "https://localhost:1"),
            ("https://u:p@localhost:1", "", "https://localhost:1"),
        ] {
            assert_eq!(origin(address, ssl).unwrap(), expected);
        }
        assert_eq!(
            origin("unix:///consul.sock", "").unwrap_err(),
            "cannot use CONSUL_HTTP_ADDR: a Unix socket is not supported"
        );
    }
}
