//! Deciding whether to accept a server's certificate.

use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

#[derive(Debug)]
pub(super) struct Verifier {
    policy: Policy,
    algorithms: WebPkiSupportedAlgorithms,
}

#[derive(Debug)]
enum Policy {
    Anyone,
    Verify {
        chains: Arc<dyn ServerCertVerifier>,
        extra: Arc<[CertificateDer<'static>]>,
    },
}

impl Verifier {
    pub(super) fn new(
        provider: &Arc<CryptoProvider>,
        extra: Arc<[CertificateDer<'static>]>,
    ) -> Result<Self, Error> {
        let platform = rustls_platform_verifier::Verifier::new_with_extra_roots(
            extra.iter().cloned(),
            provider.clone(),
        )?;
        Ok(Self {
            policy: Policy::Verify {
                chains: Arc::new(platform),
                extra,
            },
            algorithms: provider.signature_verification_algorithms,
        })
    }

    pub(super) fn trusting_only(
        provider: &Arc<CryptoProvider>,
        extra: Arc<[CertificateDer<'static>]>,
    ) -> Result<Self, Error> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(extra.iter().cloned());
        let chains =
            WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone()).build();
        let chains = chains.map_err(|error| Error::General(error.to_string()))?;
        Ok(Self {
            policy: Policy::Verify { chains, extra },
            algorithms: provider.signature_verification_algorithms,
        })
    }

    pub(super) fn accepting_anyone(provider: &CryptoProvider) -> Self {
        Self {
            policy: Policy::Anyone,
            algorithms: provider.signature_verification_algorithms,
        }
    }
}

/// Whether the server showed an authority's certificate as its own. `openssl req -x509` makes such.
pub(super) fn is_authority_as_server(error: &CertificateError) -> bool {
    matches!(error, CertificateError::Other(other)
        if matches!(other.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity)))
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Policy::Verify { chains, extra } = &self.policy else {
            return Ok(ServerCertVerified::assertion());
        };
        match chains.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            // The user named this very certificate, and curl would accept it. Its dates are checked
            // before this error is given; its name is not.
            Err(Error::InvalidCertificate(why))
                if is_authority_as_server(&why)
                    && extra.iter().any(|named| named == certificate) =>
            {
                rustls::client::verify_server_name(
                    &ParsedCertificate::try_from(certificate)?,
                    name,
                )?;
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.check(|algorithms| {
            crypto::verify_tls12_signature(message, certificate, signed, algorithms)
        })
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.check(|algorithms| {
            crypto::verify_tls13_signature(message, certificate, signed, algorithms)
        })
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

impl Verifier {
    /// A signature by anyone's key proves nothing, and checking it would refuse version 1
    /// certificates, which `openssl x509 -req` makes.
    fn check(
        &self,
        verify: impl FnOnce(&WebPkiSupportedAlgorithms) -> Result<HandshakeSignatureValid, Error>,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.policy {
            Policy::Anyone => Ok(HandshakeSignatureValid::assertion()),
            Policy::Verify { .. } => verify(&self.algorithms),
        }
    }
}
