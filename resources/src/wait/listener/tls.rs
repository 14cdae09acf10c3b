//! The certificate that a listener serves.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use futures_rustls::TlsAcceptor;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{InconsistentKeys, ServerConfig};

use super::ListenError;
use crate::text::decode;
use crate::wait::files::{read_small, shown};

/// A certificate chain and its private key, for [`Listener::tls`](super::Listener::tls).
#[derive(Clone)]
pub struct TlsIdentity(pub(super) TlsAcceptor);

impl TlsIdentity {
    /// Reads PEM text: a chain with the server's own certificate first, and its key.
    ///
    /// # Errors
    ///
    /// If either is missing or malformed, the key is encrypted, or they do not belong together.
    pub fn from_pem(chain: &[u8], key: &[u8]) -> Result<Self, ListenError> {
        Self::new((chain, "the certificate"), (key, "the key")).map_err(ListenError::Tls)
    }

    /// Reads the same from two files, which may be one and the same. This blocks.
    ///
    /// # Errors
    ///
    /// As [`from_pem`](Self::from_pem), and if a file cannot be read.
    pub fn from_pem_files(
        chain: impl AsRef<Path>,
        key: impl AsRef<Path>,
    ) -> Result<Self, ListenError> {
        let read = |path| {
            read_small(path)
                .map_err(|error| ListenError::Tls(format!("cannot read {}: {error}", shown(path))))
        };
        let (chain, key) = (chain.as_ref(), key.as_ref());
        Self::new((&read(chain)?, &shown(chain)), (&read(key)?, &shown(key)))
            .map_err(ListenError::Tls)
    }

    fn new(
        (chain, chain_name): (&[u8], &str),
        (key, key_name): (&[u8], &str),
    ) -> Result<Self, String> {
        let chain = CertificateDer::pem_slice_iter(unindented(chain, chain_name)?.as_bytes())
            .collect::<Result<Vec<_>, _>>()
            .map_err(|_| format!("{chain_name} is malformed PEM"))?;
        if chain.is_empty() {
            return Err(format!("{chain_name} holds no PEM certificate"));
        }

        let key = unindented(key, key_name)?;
        // The library's own messages quote the line at fault, which here is part of a secret.
        let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).map_err(|error| match error {
            _ if key.contains("ENCRYPTED") => {
                format!("{key_name} is encrypted; decrypt it with `openssl pkey`")
            }
            pem::Error::NoItemsFound => format!("{key_name} holds no PEM private key"),
            _ => format!("{key_name} is malformed PEM"),
        })?;

        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .and_then(|config| config.with_no_client_auth().with_single_cert(chain, key))
            .map_err(|error| match error {
                rustls::Error::InconsistentKeys(InconsistentKeys::KeyMismatch) => {
                    format!("{key_name} is not the key of the first entry in {chain_name}")
                }
                error => format!("{chain_name} and {key_name} are unusable: {error}"),
            })?;
        Ok(Self(TlsAcceptor::from(Arc::new(config))))
    }
}

/// PEM as it comes out of an editor or a YAML block, made plain.
fn unindented(pem: &[u8], name: &str) -> Result<String, String> {
    let text = decode(pem).map_err(|error| format!("{name} is not PEM text: {error}"))?;
    Ok(text.lines().flat_map(|line| [line.trim(), "\n"]).collect())
}

impl fmt::Debug for TlsIdentity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TlsIdentity").finish_non_exhaustive()
    }
}
