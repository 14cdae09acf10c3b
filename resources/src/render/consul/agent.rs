//! Finding Consul's agent, and making one request of it.

use stepclock::Cx;

use crate::http::{Address, Client, Header, Request};
use crate::net::Fault;
use crate::text::{printable, shortened};

const DEFAULT_ADDRESS: &str = "127.0.0.1:8500";
const MAX_BODY_BYTES: usize = 64 << 20;
const MAX_QUOTED_CHARS: usize = 200;

pub(super) struct Reply {
    pub(super) index: u64,
    /// JSON; or nothing, if there is no such key.
    pub(super) body: Option<Vec<u8>>,
}

pub(super) trait Agent: Sync {
    fn get(&self, cx: &Cx, path: &str) -> impl Future<Output = Result<Reply, Fault>> + Send;

    /// Where it is, with no secret.
    fn origin(&self) -> String;
}

pub(super) struct HttpAgent {
    client: Client,
    address: Address,
    token: Option<Header>,
}

impl HttpAgent {
    /// Reads the variables that Consul's own command line does.
    pub(super) fn find(variable: &impl Fn(&str) -> Option<String>) -> Result<Self, String> {
        let setting = |name| {
            let value = variable(name)?.trim().to_owned();
            (!value.is_empty()).then_some(value)
        };
        let given = setting("CONSUL_HTTP_ADDR").unwrap_or_else(|| DEFAULT_ADDRESS.into());
        let wants_tls = setting("CONSUL_HTTP_SSL")
            .is_some_and(|value| matches!(&*value.to_lowercase(), "1" | "t" | "true"));
        let url = match given.strip_prefix("http://") {
            Some(rest) if wants_tls => format!("https://{rest}"),
            _ if given.contains("://") => given,
            _ => format!("{}://{given}", if wants_tls { "https" } else { "http" }),
        };
        let address = match url.starts_with("unix:") {
            true => Err("a Unix socket is not supported".into()),
            false => Address::parse(&url),
        };
        let address = address.map_err(|why| format!("cannot use CONSUL_HTTP_ADDR: {why}"))?;
        let token = setting("CONSUL_HTTP_TOKEN").map(|token| Header::new("x-consul-token", &token));
        let token = token.transpose();
        Ok(Self {
            client: Client::new().proxy_variables(variable),
            address,
            token: token.map_err(|why| format!("cannot use CONSUL_HTTP_TOKEN: {why}"))?,
        })
    }
}

impl Agent for HttpAgent {
    async fn get(&self, cx: &Cx, path: &str) -> Result<Reply, Fault> {
        let base = self.address.path_and_query().trim_end_matches('/');
        let address = self.address.join(&format!("{base}{path}"));
        let request = Request {
            address: address.map_err(Fault::Hopeless)?,
            headers: self.token.iter().cloned().collect(),
            json: None,
            follow_except: None,
        };
        let (mut response, mut body) = (self.client.send(cx, request).await?, Vec::new());
        while let Some(piece) = response.piece(cx).await? {
            if body.len() + piece.len() > MAX_BODY_BYTES {
                let mebibytes = MAX_BODY_BYTES >> 20;
                return Err(Fault::Unclear(format!(
                    "the answer is over {mebibytes} MiB"
                )));
            }
            body.extend_from_slice(&piece);
        }
        let index = response.header("x-consul-index");
        let index = index.and_then(|index| index.parse().ok());
        let (index, body) = match (response.status(), index) {
            (200, Some(index)) => (index, Some(body)),
            (404, Some(index)) => (index, None),
            (200 | 404, None) => {
                let summary = response.summary();
                let why = format!("{summary} with no X-Consul-Index; is that Consul?");
                return Err(Fault::Unclear(why));
            }
            _ => return Err(refusal(response.summary(), &body)),
        };
        Ok(Reply { index, body })
    }

    fn origin(&self) -> String {
        self.address.origin()
    }
}

fn refusal(summary: String, body: &[u8]) -> Fault {
    let body = String::from_utf8_lossy(body);
    let first = body.trim().lines().next().unwrap_or_default();
    let quoted = shortened(first, MAX_QUOTED_CHARS);
    Fault::Unclear(match quoted.is_empty() {
        true => summary,
        false => format!("{summary}: {}", printable(&quoted)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn origin(address: &str, ssl: &str) -> Result<String, String> {
        let variable = |name: &str| match name {
            "CONSUL_HTTP_ADDR" => Some(address.to_owned()),
            "CONSUL_HTTP_SSL" => Some(ssl.to_owned()),
            _ => None,
        };
        HttpAgent::find(&variable).map(|agent| agent.origin())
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
