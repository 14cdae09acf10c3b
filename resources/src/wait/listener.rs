//! The HTTP server that turns requests into signals.

mod accept;
mod answer;
mod base_url;
mod connection;
mod exchange;
mod socket;
#[cfg(feature = "tls")]
mod tls;

use std::convert::Infallible;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, ToSocketAddrs};
use std::num::NonZeroUsize;
use std::{fmt, io};

use async_io::Async;
use stepclock::{Cx, Interrupt};

use self::base_url::BaseUrl;
#[cfg(feature = "tls")]
pub use self::tls::TlsIdentity;
use super::{Inbox, Token};
use crate::text::printable;

const SIGNAL_PATH: &str = "/v1/signal/";
const MAX_CONNECTIONS: NonZeroUsize = NonZeroUsize::new(4096).unwrap();

/// The standard library's 128 would make most of a fleet that reports at once wait and retry.
const BACKLOG: i32 = 4096;

/// An HTTP server that feeds signals to an [`Inbox`].
///
/// Senders can connect as soon as it is bound. They are answered while it is served, which needs
/// no thread or executor beyond the task's own runner.
///
/// ```
/// use std::io::{Read, Write};
/// use stepclock::TaskRunner;
/// use stepclock_resources::wait::{Listener, MemoryHandle, MemoryInbox, Token, WaitCondition};
///
/// let (handle, inbox, token) = (MemoryHandle::new(), MemoryInbox::new(), Token::random()?);
/// inbox.insert(token.clone(), handle.clone());
/// let listener = Listener::loopback()?;
///
/// // What `curl -X POST` sends to `listener.url(&token)`.
/// let mut sender = std::net::TcpStream::connect(listener.local_addr())?;
/// write!(sender, "POST /v1/signal/{}?id=web HTTP/1.1\r\n\r\n", token.reveal())?;
///
/// let condition = WaitCondition::new(handle);
/// let signals =
///     TaskRunner::new(async |cx| listener.serve_while(cx, &inbox, condition.wait(cx)).await).run()?;
/// assert!(signals.has_succeeded("web"));
///
/// let mut answer = String::new();
/// sender.read_to_string(&mut answer)?;
/// assert!(answer.starts_with("HTTP/1.1 200 OK"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Listener {
    socket: Async<TcpListener>,
    address: SocketAddr,
    advertised: Option<BaseUrl>,
    max_connections: NonZeroUsize,
    #[cfg(feature = "tls")]
    tls: Option<TlsIdentity>,
}

/// A listener could not be set up. The message names the cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ListenError {
    /// The address could not be resolved or bound.
    #[error("cannot listen on {address}: {error}")]
    #[non_exhaustive]
    Bind {
        /// The address, as it was given.
        address: String,
        /// What the system said.
        error: io::Error,
    },
    /// The URL to advertise is no base URL.
    #[error("cannot advertise that URL: {0}")]
    Advertise(&'static str),
    /// The certificate or the key is unusable.
    #[error("cannot serve TLS: {0}")]
    Tls(String),
}

impl Listener {
    /// Binds a free port that only this machine can reach.
    ///
    /// # Errors
    ///
    /// If the system has no socket to give.
    pub fn loopback() -> Result<Self, ListenError> {
        Self::bind(SocketAddr::from((Ipv4Addr::LOCALHOST, 0)))
    }

    /// Binds an address such as `0.0.0.0:7070`. A host name is looked up first, which blocks.
    ///
    /// # Errors
    ///
    /// If the address is malformed, taken, or not this machine's.
    pub fn bind(address: impl ToSocketAddrs + fmt::Display) -> Result<Self, ListenError> {
        let bound = TcpListener::bind(&address).and_then(|socket| {
            rustix::net::listen(&socket, BACKLOG)?;
            Ok(Self {
                address: socket.local_addr()?,
                socket: Async::new(socket)?,
                advertised: None,
                max_connections: MAX_CONNECTIONS,
                #[cfg(feature = "tls")]
                tls: None,
            })
        });
        bound.map_err(|error| ListenError::Bind {
            address: printable(&address.to_string()).into_owned(),
            error,
        })
    }

    /// Starts its URLs with `base`, such as `https://signals.example.com`, for senders that reach
    /// it by another name or through a proxy. A path in `base` may be passed on or stripped.
    ///
    /// # Errors
    ///
    /// If `base` is not `http[s]://HOST[:PORT][/PATH]`.
    pub fn advertise(mut self, base: &str) -> Result<Self, ListenError> {
        self.advertised = Some(base.parse().map_err(ListenError::Advertise)?);
        Ok(self)
    }

    /// Serves HTTPS, and no plain HTTP.
    #[cfg(feature = "tls")]
    #[must_use]
    pub fn tls(mut self, identity: TlsIdentity) -> Self {
        self.tls = Some(identity);
        self
    }

    /// Keeps at most this many connections open; the default is 4,096. At the limit, a new
    /// connection closes the one that has been silent longest, so silent clients keep nobody out.
    ///
    /// # Panics
    ///
    /// If `limit` is zero.
    #[must_use]
    #[track_caller]
    pub fn max_connections(mut self, limit: usize) -> Self {
        self.max_connections = NonZeroUsize::new(limit).expect("a listener needs 1 connection");
        self
    }

    /// The address that it is bound to.
    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }

    /// The URL of the handle with this token: `http://HOST:PORT/v1/signal/<token>`. It is as
    /// secret as the token.
    pub fn url(&self, token: &Token) -> String {
        let token = token.reveal();
        match &self.advertised {
            Some(base) => format!("{base}{SIGNAL_PATH}{token}"),
            None => format!(
                "{}://{}{SIGNAL_PATH}{token}",
                self.scheme(),
                self.own_address()
            ),
        }
    }

    /// Returns a warning if the bound address and the URL disagree about who can reach the
    /// listener.
    pub fn reachability_warning(&self) -> Option<String> {
        let address = self.address;
        let url_is_local = match &self.advertised {
            Some(base) => base.is_local(),
            None => is_local(address.ip()),
        };
        match (address.ip().to_canonical().is_loopback(), url_is_local) {
            (false, true) => Some(format!(
                "listening on {address}, but the URL works only on this machine; \
                 advertise one that the senders can reach"
            )),
            (true, false) => Some(format!(
                "the URL is for other machines, but the listener is on {address}, \
                 which they can reach only through a proxy or a tunnel"
            )),
            _ => None,
        }
    }

    /// Serves until it is interrupted. A signal that is being stored is still answered.
    ///
    /// # Errors
    ///
    /// Only the interrupt. No client and no shortage of sockets ends it.
    pub async fn serve(&self, cx: &Cx, inbox: &impl Inbox) -> stepclock::Result<Infallible> {
        Err(accept::serve(cx, self, inbox).await)
    }

    /// Serves for as long as `task` runs, and gives the task's result.
    ///
    /// The sender whose signal ends the task gets its answer before this returns. The port stays
    /// bound until the listener is dropped.
    ///
    /// # Errors
    ///
    /// Those of `task`.
    pub async fn serve_while<T, E: From<Interrupt>>(
        &self,
        cx: &Cx,
        inbox: &impl Inbox,
        task: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        // An interrupt ends both sides, and the race would drop the task's own account of it.
        let mut result = None;
        let run_task = async {
            result = Some(task.await);
            Ok(())
        };
        let serve = async { self.serve(cx, inbox).await.map(|never| match never {}) };
        let raced = cx.race(run_task, serve).await;
        match (result, raced) {
            (Some(result), _) => result,
            (None, Err(interrupt)) => Err(interrupt.into()),
            (None, Ok(())) => unreachable!("only the task ends the race well"),
        }
    }

    fn scheme(&self) -> &'static str {
        #[cfg(feature = "tls")]
        if self.tls.is_some() {
            return "https";
        }
        "http"
    }

    /// Nobody can connect to "every address", so the URL names one that is sure to work.
    fn own_address(&self) -> SocketAddr {
        let ip = match self.address.ip() {
            IpAddr::V4(ip) if ip.is_unspecified() => Ipv4Addr::LOCALHOST.into(),
            IpAddr::V6(ip) if ip.is_unspecified() => Ipv6Addr::LOCALHOST.into(),
            ip => ip,
        };
        SocketAddr::new(ip, self.address.port())
    }
}

/// Whether connecting to this address can only ever reach the connecting machine.
fn is_local(ip: IpAddr) -> bool {
    ip.to_canonical().is_loopback() || ip.is_unspecified()
}
