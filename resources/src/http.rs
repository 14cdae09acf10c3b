//! The settings of the HTTP client that probes and the sender use. It comes with the `probe` or
//! the `sender` feature, and needs `tls` for HTTPS.

mod address;
mod exchange;
mod header;
mod proxy;
mod request;
mod statuses;
#[cfg(feature = "tls")]
mod tls;

use std::sync::Arc;

use stepclock::Cx;

pub(crate) use self::address::Address;
pub(crate) use self::exchange::Response;
use self::exchange::Transport;
pub use self::header::Header;
use self::proxy::Proxies;
pub(crate) use self::request::Request;
pub use self::statuses::Statuses;
#[cfg(all(feature = "render", feature = "tls"))]
pub(crate) use self::tls::settings::TlsSettings;
use crate::net::{self, Fault, Stage};
use crate::text::printable;

const MAX_REDIRECTS: usize = 10;

/// A URL, header, status list or certificate file that cannot be used. It shows no secret.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", printable(.0))]
pub struct ConfigError(pub(crate) String);

/// How to reach HTTP servers: through which proxies, and trusting which certificates.
///
/// It speaks HTTP/1.1, and opens a connection for each request. Clones share their certificates,
/// which are loaded once, when the first HTTPS request needs them.
#[derive(Clone, Debug)]
#[must_use]
pub struct Client {
    proxies: Arc<Proxies>,
    #[cfg(feature = "tls")]
    trust: tls::Trust,
}

impl Client {
    /// A client that trusts the system's certificates and honours the proxy variables.
    ///
    /// Those are `http_proxy`, `https_proxy`, `all_proxy` and `no_proxy`, in either letter case.
    /// Loopback is never reached through a proxy.
    pub fn new() -> Self {
        Self {
            proxies: Arc::new(Proxies::read(|name| std::env::var(name).ok())),
            #[cfg(feature = "tls")]
            trust: tls::Trust::default(),
        }
    }

    /// Takes the proxy variables from `variable` instead of this process's environment.
    ///
    /// `|_| None` turns proxies off.
    pub fn proxy_variables(mut self, variable: impl Fn(&str) -> Option<String>) -> Self {
        self.proxies = Arc::new(Proxies::read(variable));
        self
    }

    /// Also trusts the certificates in this PEM or DER file. It blocks while it reads the file.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, is over 16 MiB, or has no certificate.
    #[cfg(feature = "tls")]
    pub fn ca_file(mut self, path: impl AsRef<std::path::Path>) -> Result<Self, ConfigError> {
        self.trust = self.trust.with_file(path.as_ref())?;
        Ok(self)
    }

    /// Accepts any certificate, so anyone on the path can pose as the server.
    #[cfg(feature = "tls")]
    pub fn insecure(mut self) -> Self {
        self.trust = tls::Trust::anyone();
        self
    }

    /// It blocks while it reads the files.
    #[cfg(all(feature = "render", feature = "tls"))]
    pub(crate) fn with_tls(mut self, settings: &TlsSettings) -> Result<Self, String> {
        self.trust = tls::Trust::of(settings)?;
        Ok(self)
    }

    /// Sends `request`, following redirects if it says so, and reads up to the answer's body.
    pub(crate) async fn send(&self, cx: &Cx, mut request: Request) -> Result<Response, Fault> {
        let mut redirects = 0;
        loop {
            let mut response = match self.send_once(cx, &request).await {
                Ok(response) => response,
                Err(fault) if redirects == 0 => return Err(fault),
                Err(fault) => {
                    // The server that redirected is there, whatever it points to.
                    let fault = if let Fault::Absent(why) = fault {
                        Fault::Unclear(why)
                    } else {
                        fault
                    };
                    return Err(
                        fault.map(|why| format!("redirected to {}: {why}", request.address))
                    );
                }
            };
            let Some(location) = response
                .header("location")
                .filter(|_| request.follows(response.status()))
            else {
                response.redirected_to = (redirects > 0).then_some(request.address);
                return Ok(response);
            };
            let next = request.address.join(&location).map_err(Fault::Unclear)?;
            if redirects == MAX_REDIRECTS {
                return Err(Fault::Unclear(format!(
                    "more than {MAX_REDIRECTS} redirects, the last to {next}"
                )));
            }
            request.redirect(next);
            redirects += 1;
        }
    }

    async fn send_once(&self, cx: &Cx, request: &Request) -> Result<Response, Fault> {
        let address = &request.address;
        let Some(proxy) = self.proxies.choose(address)? else {
            let transport = self.open(cx, address).await?;
            return exchange::begin(cx, transport, request.to_wire(None)?).await;
        };

        // A proxy that is down says nothing about the target.
        let blame_proxy = |fault| {
            match fault {
                Fault::Stuck(_, interrupt) => Fault::Stuck(Stage::Proxy, interrupt),
                Fault::Absent(why) => Fault::Unclear(why),
                other => other,
            }
            .map(|why| format!("proxy {}: {why}", proxy.endpoint()))
        };
        let mut transport = self.open(cx, proxy).await.map_err(blame_proxy)?;
        if !address.is_https() {
            let response = exchange::begin(cx, transport, request.to_wire(Some(proxy))?).await?;
            return match response.status() {
                407 => Err(blame_proxy(Fault::Unclear(
                    "it refused the request with HTTP 407".into(),
                ))),
                _ => Ok(response),
            };
        }
        proxy::tunnel(cx, &mut transport, proxy, address.endpoint())
            .await
            .map_err(blame_proxy)?;
        let transport = self.secure(cx, transport, address).await?;
        exchange::begin(cx, transport, request.to_wire(None)?).await
    }

    async fn open(&self, cx: &Cx, address: &Address) -> Result<Transport, Fault> {
        let stream = net::connect(cx, address.endpoint()).await?;
        // Only speed depends on it: a request may follow the handshake's last packet at once.
        let _ = stream.get_ref().set_nodelay(true);
        if address.is_https() {
            self.secure(cx, Box::new(stream), address).await
        } else {
            Ok(Box::new(stream))
        }
    }

    #[cfg(feature = "tls")]
    async fn secure(
        &self,
        cx: &Cx,
        plain: Transport,
        address: &Address,
    ) -> Result<Transport, Fault> {
        self.trust.handshake(cx, plain, address.endpoint()).await
    }

    #[cfg(not(feature = "tls"))]
    async fn secure(&self, _: &Cx, _: Transport, _: &Address) -> Result<Transport, Fault> {
        Err(Fault::Hopeless(
            "HTTPS needs the \"tls\" feature of stepclock-resources".into(),
        ))
    }
}

impl Default for Client {
    fn default() -> Self {
        Self::new()
    }
}
