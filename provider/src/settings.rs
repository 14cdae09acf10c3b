//! The provider's own block: where it listens, and what its URLs begin with.

use std::net::IpAddr;

use stepclock_resources::wait::{Listener, TlsIdentity, Token};

use crate::object::Object;
use crate::protocol::{Attribute, Diagnostic, Schema, TEXT};

pub(crate) const SIGNAL_PATH: &str = "/v1/signal/";

#[derive(Clone)]
pub(crate) struct Settings {
    listen: String,
    advertise: Option<String>,
    identity: Option<TlsIdentity>,
    /// What comes before the path, in a handle's URL.
    base: String,
}

pub(crate) fn schema() -> Schema {
    Schema::new(
        "Holds an apply until new machines report in.",
        vec![
            Attribute::required(
                "listen",
                TEXT,
                "HOST:PORT to take signals on, such as 0.0.0.0:17070.",
            ),
            Attribute::optional(
                "advertise",
                TEXT,
                "The base of the URL by which the machines reach that.",
            ),
            Attribute::optional(
                "tls_cert",
                TEXT,
                "The path of a PEM certificate chain, to serve HTTPS with.",
            ),
            Attribute::optional("tls_key", TEXT, "The path of its private key."),
        ],
    )
}

/// The token in a handle's URL.
pub(crate) fn token_of(url: &str) -> Option<Token> {
    url.rsplit_once(SIGNAL_PATH)?.1.parse().ok()
}

/// Checks what is known of it, and reads no file.
pub(crate) fn validate(config: &Object) -> Result<(), Diagnostic> {
    config.text("listen").map(own_authority).transpose()?;
    config.text("advertise").map(advertised_base).transpose()?;
    for (given, other) in [("tls_cert", "tls_key"), ("tls_key", "tls_cert")] {
        if config.text(given).is_some() && config.get(other).is_nil() {
            return Err(Diagnostic::invalid(given, format!("It needs {other} too.")));
        }
    }
    Ok(())
}

/// `HOST:PORT` as a sender on this machine would write it.
fn own_authority(listen: &str) -> Result<String, Diagnostic> {
    let wrong = || {
        let detail = "Write HOST:PORT, such as 0.0.0.0:17070. The port cannot be 0, since the URL is kept in the state.";
        Diagnostic::invalid("listen", detail)
    };
    let (host, port) = listen.rsplit_once(':').ok_or_else(wrong)?;
    let port = port
        .parse::<u16>()
        .ok()
        .filter(|&it| it != 0)
        .ok_or_else(wrong)?;
    let is_name = !host.is_empty()
        && host
            .chars()
            .all(|it| it.is_ascii_alphanumeric() || "-._".contains(it));
    let bracketed = host.strip_prefix('[').and_then(|it| it.strip_suffix(']'));
    let host = match bracketed.unwrap_or(host).parse() {
        Ok(IpAddr::V4(ip)) if ip.is_unspecified() => "127.0.0.1",
        Ok(IpAddr::V6(ip)) if bracketed.is_some() && ip.is_unspecified() => "[::1]",
        Ok(IpAddr::V6(_)) if bracketed.is_some() => host,
        _ if is_name => host,
        _ => return Err(wrong()),
    };
    Ok(format!("{host}:{port}"))
}

fn advertised_base(advertise: &str) -> Result<String, Diagnostic> {
    let checked = Listener::loopback().and_then(|it| it.advertise(advertise));
    checked.map_err(|error| Diagnostic::invalid("advertise", sentence(&error)))?;
    Ok(advertise.trim_end_matches('/').to_owned())
}

/// The library's messages are in lower case, with no full stop.
pub(crate) fn sentence(message: &impl ToString) -> String {
    let mut text = message.to_string();
    if let Some(first) = text.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    text + "."
}

impl Settings {
    /// None while one of them is not known.
    pub(crate) fn read(config: &Object) -> Result<Option<Self>, Diagnostic> {
        validate(config)?;
        if !config.is_known() {
            return Ok(None);
        }
        let listen = config.text("listen").unwrap_or_default();
        let files = config.text("tls_cert").zip(config.text("tls_key"));
        let identity = files
            .map(|(chain, key)| TlsIdentity::from_pem_files(chain, key))
            .transpose();
        let identity = identity
            .map_err(|error| Diagnostic::error("Invalid tls_cert or tls_key", sentence(&error)))?;
        let scheme = if identity.is_some() { "https" } else { "http" };
        let own = format!("{scheme}://{}", own_authority(listen)?);
        let advertise = config.text("advertise").map(advertised_base).transpose()?;
        Ok(Some(Self {
            listen: listen.to_owned(),
            base: advertise.clone().unwrap_or(own),
            advertise,
            identity,
        }))
    }

    pub(crate) fn url(&self, token: &Token) -> String {
        format!("{}{SIGNAL_PATH}{}", self.base, token.reveal())
    }

    pub(crate) fn bind(&self) -> Result<Listener, String> {
        let mut listener = Listener::bind(&self.listen).map_err(|error| sentence(&error))?;
        if let Some(base) = &self.advertise {
            listener = listener.advertise(base).map_err(|error| sentence(&error))?;
        }
        Ok(self.identity.iter().cloned().fold(listener, Listener::tls))
    }
}
