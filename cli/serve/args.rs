//! The arguments of `serve`, and their help.

use std::path::PathBuf;
use std::time::Duration;

use stepclock_engine::Listen;

use crate::duration;

#[derive(Debug, clap::Args)]
pub(crate) struct ServeArgs {
    /// The database, as postgres://USER@HOST/DATABASE
    #[arg(
        long,
        value_name = "URL",
        env = "STEPCLOCK_STATE",
        hide_env_values = true
    )]
    pub(super) state: PathBuf,

    /// Take signals for any stack on HOST:PORT; a PORT alone is on loopback
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7070")]
    listen: String,

    /// Start the handles' URLs with this base, by which the senders reach the workers
    #[arg(long, value_name = "URL")]
    advertise: Option<String>,

    /// Take signals over HTTPS, with this PEM certificate chain
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,

    /// The PEM private key of --tls-cert
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,

    /// Serve /healthz and /metrics on HOST:PORT; a PORT alone is on loopback
    #[arg(long, value_name = "ADDR")]
    pub(super) metrics: Option<String>,

    /// How long after this worker has died others take its stacks, from 1s to 1h
    #[arg(long, value_name = "TIME", value_parser = parse_lease, default_value = "15s")]
    pub(super) lease: Duration,

    /// Hold at most this many stacks at once; with 0 it only takes signals
    #[arg(long, value_name = "N", default_value_t = 10_000)]
    pub(super) max_stacks: usize,

    /// How long interrupted steps get to clean up
    #[arg(long, value_name = "TIME", value_parser = duration::parse, default_value = "30s")]
    pub(super) grace: Duration,

    /// Leave each resource's changes out of the log, unless it has fallen short
    #[arg(short, long)]
    pub(super) quiet: bool,
}

impl ServeArgs {
    pub(super) fn listen(&self) -> Listen {
        let mut listen = Listen::new().address(&self.listen);
        listen.advertise.clone_from(&self.advertise);
        listen.tls = self.tls_cert.clone().zip(self.tls_key.clone());
        listen
    }
}

fn parse_lease(text: &str) -> Result<Duration, String> {
    let lease = duration::parse(text).map_err(|error| error.to_string())?;
    if (Duration::from_secs(1)..=Duration::from_hours(1)).contains(&lease) {
        Ok(lease)
    } else {
        Err("a lease lasts from 1s to 1h".into())
    }
}
