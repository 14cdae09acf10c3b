//! The fleet behind a real HTTP server on loopback, and a client for it.

use std::net::{SocketAddr, TcpListener};

use axum::Router;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::post;

use crate::fleet::{Api, Fleet};

#[derive(Clone)]
pub(crate) struct Client {
    http: reqwest::Client,
    server: SocketAddr,
}

/// Serves the fleet until the runtime ends.
pub(crate) fn serve(fleet: Fleet) -> anyhow::Result<Client> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    listener.set_nonblocking(true)?;
    let server = listener.local_addr()?;
    let listener = tokio::net::TcpListener::from_std(listener)?;
    let routes = Router::new().route("/{host}/{action}", post(answer));
    tokio::spawn(axum::serve(listener, routes.with_state(fleet)).into_future());
    let http = reqwest::Client::builder().no_proxy().build()?;
    Ok(Client { http, server })
}

async fn answer(
    State(fleet): State<Fleet>,
    Path((host, action)): Path<(String, String)>,
) -> (StatusCode, String) {
    match fleet.call(&host, &action).await {
        Ok(health) => (StatusCode::OK, health),
        Err(error) => (StatusCode::CONFLICT, error.to_string()),
    }
}

impl Api for Client {
    async fn call(&self, host: &str, action: &str) -> anyhow::Result<String> {
        let url = format!("http://{}/{host}/{action}", self.server);
        let response = self.http.post(url).send().await?;
        let status = response.status();
        let body = response.text().await?;
        anyhow::ensure!(status.is_success(), "{action}: {status}: {body}");
        Ok(body)
    }
}
