//! The life of a plugin's process: its handshake, its one connection, and its end.

mod grpc;
mod tls;

use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{env, io};

use async_executor::Executor;
use async_io::Async;
use async_signal::{Signal, Signals};
use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use futures_rustls::TlsAcceptor;
use futures_rustls::server::TlsStream;
use stepclock::{Cx, TaskRunner};

use crate::provider::Provider;

/// By this the host tells a plugin that it is no person who has started it.
const COOKIE_NAME: &str = "TF_PLUGIN_MAGIC_COOKIE";
const COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";
const PROTOCOL: &str = "5";

/// A host that has not connected by then is taken to have died.
const HOST_TIMEOUT: Duration = Duration::from_secs(60);
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) fn is_started_by_host() -> bool {
    env::var(COOKIE_NAME).is_ok_and(|it| it == COOKIE)
}

/// Serves the host until its connection closes, as it does when the host is killed.
pub(crate) fn serve() -> Result<(), String> {
    let versions = env::var("PLUGIN_PROTOCOL_VERSIONS").unwrap_or_default();
    if !versions.split(',').any(|it| it == PROTOCOL) {
        return Err(format!(
            "the host does not speak version {PROTOCOL} of the protocol"
        ));
    }
    let host = env::var("PLUGIN_CLIENT_CERT")
        .map_err(|_| "the host has given no certificate; unset TF_DISABLE_PLUGIN_TLS")?;
    let (acceptor, certificate) = tls::acceptor(&host)?;
    // These reach the host as well, which then asks for a stop, and still needs an answer.
    let _ignored = Signals::new([Signal::Int, Signal::Term]).map_err(|error| error.to_string())?;

    let parent = env::var_os("PLUGIN_UNIX_SOCKET_DIR").map_or_else(env::temp_dir, PathBuf::from);
    let cannot =
        |error: io::Error| format!("cannot make a socket in {}: {error}", parent.display());
    let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    let folder = tempfile::Builder::new()
        .prefix("stepclock")
        .permissions(private)
        .tempdir_in(&parent)
        .map_err(cannot)?;
    let path = folder.path().join("s");
    let socket = Async::<UnixListener>::bind(&path).map_err(cannot)?;
    println!(
        "1|{PROTOCOL}|unix|{}|grpc|{}",
        path.display(),
        BASE64_STANDARD_NO_PAD.encode(certificate)
    );

    let accepted = TaskRunner::new(async |cx| accept_host(cx, &socket, &acceptor).await)
        .timeout(HOST_TIMEOUT)
        .run();
    let connection = accepted.map_err(|_| "the host has not connected")?;
    drop((socket, folder));

    let executor = Arc::new(Executor::new());
    let provider = Arc::new(Provider::new(&executor));
    async_io::block_on(executor.run(grpc::serve(connection, &executor, &provider)));
    provider.finish()
}

/// Turns away every client that lacks the host's certificate.
async fn accept_host(
    cx: &Cx,
    socket: &Async<UnixListener>,
    acceptor: &TlsAcceptor,
) -> stepclock::Result<TlsStream<Async<UnixStream>>> {
    loop {
        let Ok((stream, _)) = cx.io(socket.accept()).await? else {
            cx.tick().await?;
            continue;
        };
        if let Ok(Ok(connection)) = cx
            .timeout(HANDSHAKE_TIMEOUT, cx.io(acceptor.accept(stream)))
            .await
        {
            return Ok(connection);
        }
    }
}
