//! Reading certificates from a file, as people save it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::net::describe;

const MAX_BYTES: usize = 16 << 20;

pub(super) fn read(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| describe(&error))?;
    if bytes.len() > MAX_BYTES {
        return Err("it is larger than 16 MiB".into());
    }

    let is_usable =
        |certificate: &CertificateDer<'_>| webpki::anchor_from_trusted_cert(certificate).is_ok();
    let certificates: Vec<_> = CertificateDer::pem_slice_iter(&plain_lines(&bytes))
        .collect::<Result<_, _>>()
        .map_err(|_| "its PEM text is damaged or cut short")?;
    if certificates.is_empty() {
        let der = Some(CertificateDer::from(bytes)).filter(is_usable);
        return der
            .map(|der| vec![der])
            .ok_or_else(|| "it has no certificate".into());
    }
    match certificates
        .iter()
        .position(|certificate| !is_usable(certificate))
    {
        Some(index) => Err(format!("certificate {} in it is damaged", index + 1)),
        None => Ok(certificates),
    }
}

/// The text of a PEM file without its indentation, which the parser would refuse.
pub(super) fn plain_lines(bytes: &[u8]) -> Vec<u8> {
    let (text, _, _) = encoding_rs::UTF_8.decode(bytes);
    // Files that were joined with `cat` may each have a byte order mark.
    let lines = text.split(['\r', '\n', '\u{feff}']).map(str::trim);
    Vec::from_iter(lines).join("\n").into_bytes()
}
