//! Verifies a server as `sslmode=verify-ca` does, and says what is wrong with a certificate.

use std::error::Error as StdError;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};

/// Trusts the certificates in `root` and no others, for any name. It blocks.
pub(super) fn config(
    root: &Path,
    identity: Option<(PathBuf, PathBuf)>,
) -> Result<ClientConfig, Box<dyn StdError + Send + Sync>> {
    let read = |keyword: &str, path: &Path| {
        let found =
            CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        match found {
            Ok(found) if found.is_empty() => Err(format!("{keyword} holds no PEM certificate")),
            found => found.map_err(|error| format!("cannot read {keyword}: {error}")),
        }
    };
    let roots = read("sslrootcert", root)?;
    let mut store = RootCertStore::empty();
    for certificate in &roots {
        store.add(certificate.clone())?;
    }
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let chain =
        WebPkiServerVerifier::builder_with_provider(store.into(), provider.clone()).build()?;
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(AnyName { chain, roots }));
    let Some((certificate, key)) = identity else {
        return Ok(builder.with_no_client_auth());
    };
    let key = PrivateKeyDer::from_pem_file(key)
        .map_err(|error| format!("cannot read sslkey: {error}"))?;
    Ok(builder.with_client_auth_cert(read("sslcert", &certificate)?, key)?)
}

#[derive(Debug)]
struct AnyName {
    chain: Arc<WebPkiServerVerifier>,
    roots: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for AnyName {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let verdict = self
            .chain
            .verify_server_cert(certificate, intermediates, name, ocsp, now);
        let Err(Error::InvalidCertificate(why)) = &verdict else {
            return verdict;
        };
        // The name is checked last. A self-signed one has its dates checked before it is refused.
        let is_named_root = cause(why) == Some(&webpki::Error::CaUsedAsEndEntity)
            && self.roots.contains(certificate);
        if is_for_another_name(why) || is_named_root {
            return Ok(ServerCertVerified::assertion());
        }
        verdict
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chain
            .verify_tls12_signature(message, certificate, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chain
            .verify_tls13_signature(message, certificate, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chain.supported_verify_schemes()
    }
}

fn is_for_another_name(why: &CertificateError) -> bool {
    matches!(
        why,
        CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. }
    )
}

fn cause(why: &CertificateError) -> Option<&webpki::Error> {
    match why {
        CertificateError::Other(other) => other.0.downcast_ref(),
        _ => None,
    }
}

/// What is wrong with the server's certificate, if that is what the error is about.
pub(super) fn explain(error: &sqlx::Error) -> Option<String> {
    let error = match error {
        sqlx::Error::Io(error) => error.get_ref()?.downcast_ref(),
        sqlx::Error::Tls(error) => error.downcast_ref(),
        _ => None,
    };
    let Some(Error::InvalidCertificate(why)) = error else {
        return None;
    };
    let fault = match (why, cause(why)) {
        (_, Some(webpki::Error::UnsupportedCertVersion)) => {
            "is of version 1; sign it again with an extension, such as subjectAltName".into()
        }
        (_, Some(webpki::Error::CaUsedAsEndEntity)) => {
            "is marked as an authority's (CA:TRUE); make it with basicConstraints=CA:FALSE, \
             or give that very certificate as sslrootcert with sslmode=verify-ca"
                .into()
        }
        (CertificateError::UnknownIssuer | CertificateError::BadSignature, _) => {
            "is not signed by a trusted authority; give the right one as sslrootcert".into()
        }
        _ if is_for_another_name(why) => format!(
            "is refused: {why}; the host must be in its subjectAltName, since its common name does not count"
        ),
        _ => format!("is refused: {why}"),
    };
    Some(format!("the server's certificate {fault}"))
}
