//! Makes connections: to the first host that will do, with the protection that is asked for.

use std::io;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use sqlx::postgres::{PgConnectOptions, PgSslMode};
use sqlx::{AssertSqlSafe, ConnectOptions, PgConnection, query_as, query_scalar, raw_sql};
use stepclock::TaskRunner;
use url::Url;

use super::migrate::Schema;
use super::settings::{Host, Settings, Wanted};
use super::tunnel::Tunnel;
use super::{certificates, code};
use crate::error::StoreError;
use crate::store::sql::Fault;
use crate::sync::lock;

/// Planning one of our statements costs more than running it, so each is planned once. That may be
/// while its table is small, and must not then settle for reading all of it. The locks that keep
/// things in order count on each statement seeing what was committed before it.
const SESSION: &str = "SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off;
    SET jit = off; SET default_transaction_isolation = 'read committed'";

/// The code with which `pg_hba.conf` turns a connection away.
const NOT_AUTHORISED: &str = "28000";

pub(super) struct Connector {
    settings: Settings,
    /// Set once the tables have been found. Every later connection must lead to the same ones.
    schema: OnceLock<Schema>,
    /// The host and the mode of the latest connection.
    latest: Mutex<(usize, PgSslMode)>,
}

/// What the driver needs to make one connection. Keep it until that is made.
pub(super) struct Route {
    pub(super) options: PgConnectOptions,
    _tunnel: Option<Tunnel>,
}

impl Connector {
    pub(super) fn new(settings: Settings) -> Self {
        Self {
            latest: Mutex::new((0, settings.ssl_mode)),
            settings,
            schema: OnceLock::new(),
        }
    }

    pub(super) fn pin(&self, schema: Schema) {
        self.schema.get_or_init(|| schema);
    }

    /// As libpq does, it goes on to the next host only if one is away or is not of the wanted kind.
    pub(super) async fn connect(&self) -> Result<PgConnection, Fault> {
        let mut reasons = Vec::new();
        for (index, host) in self.settings.hosts.iter().enumerate() {
            let reason = match within(self.settings.timeout, self.connect_to(index)).await {
                Ok(connection) => return self.prepare(connection).await,
                Err(error) => match (certificates::explain(&error), error) {
                    (Some(detail), _) => return Err(self.unusable(detail)),
                    (None, sqlx::Error::Io(error)) => error.to_string(),
                    (None, sqlx::Error::Database(error))
                        if error.code().is_some_and(|it| it == "57P03") =>
                    {
                        error.message().to_owned()
                    }
                    (None, error) => return Err(error.into()),
                },
            };
            reasons.push(match self.settings.hosts.len() {
                1 => reason,
                _ => format!("{host}: {reason}"),
            });
        }
        Err(sqlx::Error::Io(io::Error::other(reasons.join("; "))).into())
    }

    /// Leads to the server of the latest connection.
    pub(super) async fn latest_route(&self) -> sqlx::Result<Route> {
        let (index, mode) = *lock(&self.latest);
        self.route(&self.settings.hosts[index], mode).await
    }

    async fn connect_to(&self, index: usize) -> sqlx::Result<PgConnection> {
        let host = &self.settings.hosts[index];
        let (mut mode, fallback) = match self.settings.ssl_mode {
            _ if host.is_socket() => (PgSslMode::Disable, None),
            PgSslMode::Allow => (PgSslMode::Disable, Some(PgSslMode::Prefer)),
            PgSslMode::Prefer => (PgSslMode::Prefer, Some(PgSslMode::Disable)),
            mode => (mode, None),
        };
        let attempt = async |mode| self.route(host, mode).await?.options.connect().await;
        let mut connection = match (attempt(mode).await, fallback) {
            (Err(error), Some(fallback)) if code(&error) == NOT_AUTHORISED => {
                mode = fallback;
                attempt(mode).await?
            }
            (connected, _) => connected?,
        };
        if self.settings.wanted != Wanted::Any {
            let sql = "SELECT pg_is_in_recovery(), current_setting('transaction_read_only') = 'on'";
            let (is_standby, is_read_only): (bool, bool) =
                query_as(sql).fetch_one(&mut connection).await?;
            if is_standby || (is_read_only && self.settings.wanted == Wanted::ReadWrite) {
                return Err(io::Error::other("it is read-only").into());
            }
        }
        *lock(&self.latest) = (index, mode);
        Ok(connection)
    }

    async fn route(&self, host: &Host, mode: PgSslMode) -> sqlx::Result<Route> {
        let settings = &self.settings;
        // The driver takes options as they are only from a URL.
        let mut url = Url::parse("postgres:///").map_err(io::Error::other)?;
        if let Some(options) = &settings.options {
            url.query_pairs_mut().append_pair("options", options);
        }
        let mut options = PgConnectOptions::from_url(&url)?
            .host(&host.name)
            .port(host.port)
            .username(&settings.user)
            .password(&host.password)
            .database(&settings.database)
            .application_name(&settings.application)
            .ssl_mode(mode)
            // PgBouncer refuses it.
            .extra_float_digits(None)
            .statement_cache_capacity(200)
            .disable_statement_logging();
        if let Some(address) = host.address {
            options = options.hostaddr(address);
        }
        if let Some((certificate, key)) = &settings.identity {
            options = options.ssl_client_cert(certificate).ssl_client_key(key);
        }
        let mut tunnel = None;
        match (&settings.root, mode) {
            (Some(root), PgSslMode::Require | PgSslMode::VerifyCa) => {
                let opened =
                    tunnel.insert(Tunnel::open(host, root, settings.identity.clone()).await?);
                options = options.socket(opened.folder()).ssl_mode(PgSslMode::Disable);
            }
            (Some(root), _) => options = options.ssl_root_cert(root),
            // Otherwise it would take `PGSSLROOTCERT=system` for a file.
            (None, _) => options = options.ssl_root_cert_from_pem(Vec::new()),
        }
        Ok(Route {
            options,
            _tunnel: tunnel,
        })
    }

    async fn prepare(&self, mut connection: PgConnection) -> Result<PgConnection, Fault> {
        let Some(schema) = self.schema.get() else {
            raw_sql(SESSION).execute(&mut connection).await?;
            return Ok(connection);
        };
        let session = format!("{SESSION}; {}", schema.selection());
        raw_sql(AssertSqlSafe(session))
            .execute(&mut connection)
            .await?;
        let identity: String = query_scalar("SELECT id FROM identity")
            .fetch_one(&mut connection)
            .await?;
        if identity != schema.identity {
            return Err(self.unusable("it now leads to another state than it did".into()));
        }
        Ok(connection)
    }

    fn unusable(&self, detail: String) -> Fault {
        let place = self.settings.to_string();
        StoreError::Unusable { place, detail }.into()
    }
}

/// The store has no task's clock at hand, and a real server answers by the real one.
async fn within<T: Send>(
    limit: Option<Duration>,
    work: impl Future<Output = sqlx::Result<T>> + Send,
) -> sqlx::Result<T> {
    let Some(limit) = limit else {
        return work.await;
    };
    let runner = TaskRunner::new(async move |cx| cx.io(work).await).timeout(limit);
    let timed_out = |_| {
        io::Error::other(format!(
            "no answer in {}",
            humantime::format_duration(limit)
        ))
    };
    runner.await.map_err(timed_out)?
}
