//! A TLS connection that trusts only the user's root certificates.
//!
//! The driver always trusts the system's as well. Where the host's name is not checked, that would
//! accept anyone who has a public certificate. So the handshake is made here, and the driver
//! connects to a private Unix socket whose bytes are passed on.

use std::fs::Permissions;
use std::io;
use std::net::{TcpStream, ToSocketAddrs};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

use async_io::Async;
use blocking::unblock;
use event_listener::Event;
use futures_lite::future::or;
use futures_lite::{AsyncReadExt, AsyncWriteExt};
use futures_rustls::TlsConnector;
use futures_rustls::client::TlsStream;
use rustls::pki_types::ServerName;
use tempfile::TempDir;

use super::certificates;
use super::settings::Host;

/// The protocol's `SSLRequest`: its length, and the code 80877103.
const SSL_REQUEST: [u8; 8] = [0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x2f];

/// It takes one connection, which outlasts it.
pub(super) struct Tunnel {
    folder: TempDir,
    dropped: Event,
}

impl Tunnel {
    pub(super) async fn open(
        host: &Host,
        root: &Path,
        identity: Option<(PathBuf, PathBuf)>,
    ) -> sqlx::Result<Self> {
        let root = root.to_owned();
        let config = unblock(move || certificates::config(&root, identity)).await;
        let config = config.map_err(sqlx::Error::Tls)?;
        let name =
            ServerName::try_from(host.name.clone()).map_err(|it| sqlx::Error::Tls(it.into()))?;

        let mut stream = connect(host).await?;
        let mut answer = [0];
        stream.write_all(&SSL_REQUEST).await?;
        stream.read_exact(&mut answer).await?;
        if answer != *b"S" {
            return Err(sqlx::Error::Tls("server does not support TLS".into()));
        }
        let server = TlsConnector::from(Arc::new(config))
            .connect(name, stream)
            .await?;

        let mut builder = tempfile::Builder::new();
        let tunnel = Self {
            folder: builder
                .permissions(Permissions::from_mode(0o700))
                .tempdir()?,
            dropped: Event::new(),
        };
        let socket = tunnel.folder().join(format!(".s.PGSQL.{}", host.port));
        let listener = Async::<UnixListener>::bind(socket)?;
        let dropped = tunnel.dropped.listen();
        let relay = move || {
            if let Err(error) = async_io::block_on(relay(listener, dropped, server)) {
                tracing::debug!(%error, "a connection to the database has ended");
            }
        };
        thread::Builder::new()
            .name("stepclock-tls".into())
            .spawn(relay)?;
        Ok(tunnel)
    }

    pub(super) fn folder(&self) -> &Path {
        self.folder.path()
    }
}

impl Drop for Tunnel {
    fn drop(&mut self) {
        self.dropped.notify(1);
    }
}

async fn connect(host: &Host) -> io::Result<Async<TcpStream>> {
    let name = host.address.map_or(host.name.clone(), |it| it.to_string());
    let port = host.port;
    let mut failure = io::Error::other("its name has no address");
    for address in unblock(move || (name, port).to_socket_addrs()).await? {
        match Async::<TcpStream>::connect(address).await {
            Ok(stream) => return stream.get_ref().set_nodelay(true).map(|()| stream),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}

/// Passes bytes on until either side closes.
async fn relay(
    listener: Async<UnixListener>,
    dropped: impl Future<Output = ()>,
    server: TlsStream<Async<TcpStream>>,
) -> io::Result<()> {
    let unused = async {
        dropped.await;
        Err(io::Error::other("it was never used"))
    };
    let (driver, _) = or(listener.accept(), unused).await?;
    drop(listener);
    let (from_server, mut to_server) = futures_lite::io::split(server);
    let send = async {
        let mut buffer = vec![0; 16 << 10];
        while let length @ 1.. = (&driver).read(&mut buffer).await? {
            to_server.write_all(&buffer[..length]).await?;
            to_server.flush().await?;
        }
        to_server.close().await
    };
    let receive = async { futures_lite::io::copy(from_server, &driver).await.map(drop) };
    or(send, receive).await
}
