//! The client's side of TLS.

mod ca_file;
#[cfg(feature = "render")]
pub(super) mod settings;
mod verifier;

use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::{fmt, io};

use futures_rustls::TlsConnector;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, ClientConfig};
use stepclock::Cx;

use self::verifier::{Verifier, is_authority_as_server};
use super::ConfigError;
use super::exchange::Transport;
use crate::net::{Endpoint, Fault, Stage, describe};

/// Whose certificates are accepted.
#[derive(Clone, Default)]
pub(super) struct Trust {
    anyone: bool,
    extra: Arc<[CertificateDer<'static>]>,
    /// Whether only the `extra` certificates are trusted, and not the system's.
    is_exclusive: bool,
    /// What the client shows of itself.
    identity: Option<Arc<CertifiedKey>>,
    /// The name that the server's certificate must have, in place of its host's.
    server_name: Option<ServerName<'static>>,
    /// Reading the system's certificates takes longer than a whole local probe, so it is put off.
    config: Arc<OnceLock<Result<Arc<ClientConfig>, rustls::Error>>>,
}

impl Trust {
    pub(super) fn anyone() -> Self {
        Self {
            anyone: true,
            ..Self::default()
        }
    }

    pub(super) fn with_file(&self, path: &Path) -> Result<Self, ConfigError> {
        let added = ca_file::read(path).map_err(|why| {
            ConfigError(format!(
                "cannot use the CA file \"{}\": {why}",
                path.display()
            ))
        })?;
        let extra = self.extra.iter().cloned().chain(added).collect();
        Ok(Self {
            extra,
            config: Arc::default(),
            ..self.clone()
        })
    }

    /// It blocks while it reads the files.
    #[cfg(feature = "render")]
    pub(super) fn of(settings: &settings::TlsSettings) -> Result<Self, String> {
        let authorities = settings.authorities()?;
        Ok(Self {
            anyone: settings.skips_verification,
            is_exclusive: !authorities.is_empty(),
            extra: authorities.into(),
            identity: settings.identity()?.map(Arc::new),
            server_name: settings.server_name()?,
            config: Arc::default(),
        })
    }

    pub(super) async fn handshake(
        &self,
        cx: &Cx,
        plain: Transport,
        server: &Endpoint,
    ) -> Result<Transport, Fault> {
        let trust = self.clone();
        let load =
            blocking::unblock(move || trust.config.get_or_init(|| trust.configure()).clone());
        let config = Stage::Handshake.io(cx, load).await?;
        let config = config
            .map_err(|error| Fault::Hopeless(format!("cannot verify certificates: {error}")))?;
        let name = match (&self.server_name, server.ip()) {
            (Some(name), _) => name.clone(),
            (None, Some(ip)) => ServerName::from(ip),
            (None, None) => ServerName::try_from(server.host.to_string()).map_err(|_| {
                Fault::Untrusted("no certificate can be valid for this host name".into())
            })?,
        };
        let stream = Stage::Handshake
            .io(cx, TlsConnector::from(config).connect(name, plain))
            .await?;
        Ok(Box::new(stream.map_err(|error| fault(&error))?))
    }

    fn configure(&self) -> Result<Arc<ClientConfig>, rustls::Error> {
        // Named here, so that the process-wide default is neither needed nor set.
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let verifier = if self.anyone {
            Verifier::accepting_anyone(&provider)
        } else if self.is_exclusive {
            Verifier::trusting_only(&provider, self.extra.clone())?
        } else {
            Verifier::new(&provider, self.extra.clone())?
        };
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match &self.identity {
            Some(identity) => builder
                .with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity.clone()))),
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        // A resumed session would skip the certificate, which may be what has changed.
        config.resumption = rustls::client::Resumption::disabled();
        Ok(Arc::new(config))
    }
}

fn fault(error: &io::Error) -> Fault {
    match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(why)) => Fault::Untrusted(match why {
            CertificateError::UnknownIssuer => {
                "the certificate is self-signed or from an unknown authority".into()
            }
            why if is_authority_as_server(why) => {
                "the certificate is self-signed and not trusted".into()
            }
            why => format!("invalid certificate: {why}"),
        }),
        Some(rustls::Error::InvalidMessage(_)) => {
            Fault::Unclear("the server does not speak TLS; is it http://?".into())
        }
        _ => Fault::Unclear(format!("the TLS handshake failed: {}", describe(error))),
    }
}

impl fmt::Debug for Trust {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Trust")
            .field("anyone", &self.anyone)
            .field("extra", &self.extra.len())
            .finish()
    }
}
