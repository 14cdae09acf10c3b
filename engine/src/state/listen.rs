//! Where a stack takes its signals.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use stepclock_resources::wait::{ListenError, Listener, TlsIdentity};

/// The options of a stack's listener. By default it takes a free loopback port, and keeps it.
#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Listen {
    /// `HOST:PORT`, or a port on loopback.
    pub address: Option<String>,
    /// The base of its URLs, for senders that know it by another name.
    pub advertise: Option<String>,
    /// The PEM files of a certificate chain and its key, to serve HTTPS.
    pub tls: Option<(PathBuf, PathBuf)>,
}

impl Listen {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the address.
    #[must_use]
    pub fn address(mut self, address: impl Into<String>) -> Self {
        self.address = Some(address.into());
        self
    }

    /// Sets the base URL.
    #[must_use]
    pub fn advertise(mut self, base: impl Into<String>) -> Self {
        self.advertise = Some(base.into());
        self
    }

    /// Sets the certificate chain and the key.
    #[must_use]
    pub fn tls(mut self, chain: impl Into<PathBuf>, key: impl Into<PathBuf>) -> Self {
        self.tls = Some((chain.into(), key.into()));
        self
    }

    /// Makes the listener. It blocks.
    ///
    /// # Errors
    ///
    /// If the address cannot be bound, or the URL or the certificate is unusable.
    pub fn bind(&self) -> Result<Listener, ListenError> {
        let mut listener = match self.address.as_deref().map(str::trim) {
            None => Listener::loopback()?,
            Some(address) => match address.strip_prefix(':').unwrap_or(address).parse::<u16>() {
                Ok(port) => Listener::bind(format!("127.0.0.1:{port}"))?,
                Err(_) => Listener::bind(address)?,
            },
        };
        if let Some(base) = &self.advertise {
            listener = listener.advertise(base.trim())?;
        }
        if let Some((chain, key)) = &self.tls {
            listener = listener.tls(TlsIdentity::from_pem_files(chain, key)?);
        }
        Ok(listener)
    }
}
