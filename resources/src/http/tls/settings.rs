//! The TLS settings that the clients of Consul and Vault have. Everything here blocks.

use std::fs;
use std::path::{Path, PathBuf};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::sign::CertifiedKey;

use super::ca_file;
use crate::net::describe;

pub(crate) struct TlsSettings {
    /// With this or a folder, the system's certificates are not trusted.
    pub(crate) ca_file: Option<PathBuf>,
    /// It counts only if there is no file.
    pub(crate) ca_folder: Option<PathBuf>,
    pub(crate) certificate: Option<PathBuf>,
    pub(crate) key: Option<PathBuf>,
    pub(crate) server_name: Option<String>,
    pub(crate) skips_verification: bool,
}

impl TlsSettings {
    pub(super) fn authorities(&self) -> Result<Vec<CertificateDer<'static>>, String> {
        let folder = match (&self.ca_file, &self.ca_folder) {
            (Some(file), _) => return certificates(file),
            (None, Some(folder)) => folder,
            (None, None) => return Ok(Vec::new()),
        };
        let mut found = Vec::new();
        for entry in fs::read_dir(folder).map_err(|error| unusable(folder, &describe(&error)))? {
            let path = entry
                .map_err(|error| unusable(folder, &describe(&error)))?
                .path();
            if path.is_file() {
                found.extend(certificates(&path)?);
            }
        }
        if found.is_empty() {
            return Err(unusable(folder, "it has no certificate"));
        }
        Ok(found)
    }

    pub(super) fn identity(&self) -> Result<Option<CertifiedKey>, String> {
        let (certificate, path) = match (&self.certificate, &self.key) {
            (Some(certificate), Some(key)) => (certificate, key),
            (None, None) => return Ok(None),
            _ => return Err("a client certificate and its key must be given together".into()),
        };
        let bytes = fs::read(path).map_err(|error| unusable(path, &describe(&error)))?;
        let key = PrivateKeyDer::from_pem_slice(&ca_file::plain_lines(&bytes));
        let key = key.map_err(|_| unusable(path, "it has no private key"))?;
        let provider = rustls::crypto::aws_lc_rs::default_provider();
        let identity = CertifiedKey::from_der(certificates(certificate)?, key, &provider);
        identity
            .map(Some)
            .map_err(|error| unusable(path, &error.to_string()))
    }

    pub(super) fn server_name(&self) -> Result<Option<ServerName<'static>>, String> {
        let name = self
            .server_name
            .clone()
            .map(ServerName::try_from)
            .transpose();
        name.map_err(|_| "the TLS server name is no host name".into())
    }
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    ca_file::read(path).map_err(|why| unusable(path, &why))
}

fn unusable(path: &Path, why: &str) -> String {
    format!("cannot use \"{}\": {why}", path.display())
}
