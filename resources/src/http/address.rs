//! An HTTP or HTTPS URL that shows without its secrets.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use url::{Position, Url};

use crate::net::Endpoint;
use crate::text::{is_invisible, masked};

const MAX_BYTES: usize = 16 * 1024;

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Address {
    url: Url,
    endpoint: Endpoint,
}

impl Address {
    /// Parses what a user typed. A browser's parser mends mistakes, and so would hide them.
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        if text.contains(|c| is_invisible(c) || c == ' ' || c == '\\') {
            return Err("it has a space, a backslash or an invisible character in it".into());
        }
        let Some((_, rest)) = text.split_once("://") else {
            return Err("it must begin with http:// or https://".into());
        };
        let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
        if authority.is_empty() || authority.starts_with(':') && !authority.contains('@') {
            return Err("the host is missing".into());
        }
        if authority.ends_with(':') {
            return Err("the port is missing".into());
        }
        Self::new(Url::parse(text).map_err(|error| error.to_string())?)
    }

    fn new(url: Url) -> Result<Self, String> {
        let endpoint = Endpoint::of(&url).filter(|_| matches!(url.scheme(), "http" | "https"));
        match endpoint {
            None => Err("it must begin with http:// or https://".into()),
            Some(_) if url.as_str().len() > MAX_BYTES => Err("it is longer than 16 KiB".into()),
            Some(endpoint) if endpoint.port == 0 => Err("the port must be from 1 to 65535".into()),
            Some(endpoint) if !endpoint.has_plausible_name() => Err("that is no host name".into()),
            Some(endpoint) => Ok(Self { url, endpoint }),
        }
    }

    /// Resolves a redirect's `Location`. Credentials go along within the origin, and no further.
    pub(crate) fn join(&self, location: &str) -> Result<Self, String> {
        let joined = self.url.join(location).map_err(|error| error.to_string());
        let mut next = joined
            .and_then(Self::new)
            .map_err(|why| format!("cannot follow the redirect: {why}"))?;
        if next.shares_origin(self) && next.credentials().is_none() {
            // These fail only for a URL with no host.
            let _ = next.url.set_username(self.url.username());
            let _ = next.url.set_password(self.url.password());
        }
        Ok(next)
    }

    pub(super) fn shares_origin(&self, other: &Self) -> bool {
        self.endpoint == other.endpoint && self.is_https() == other.is_https()
    }

    pub(crate) fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    pub(crate) fn is_https(&self) -> bool {
        self.url.scheme() == "https"
    }

    /// The scheme, the host and any port.
    pub(crate) fn origin(&self) -> String {
        format!("{}://{}", self.url.scheme(), self.authority())
    }

    pub(super) fn authority(&self) -> &str {
        &self.url[Position::BeforeHost..Position::AfterPort]
    }

    pub(crate) fn path_and_query(&self) -> &str {
        &self.url[Position::BeforePath..Position::AfterQuery]
    }

    #[cfg(feature = "sender")]
    pub(crate) fn has_parameter(&self, name: &str) -> bool {
        self.url.query_pairs().any(|(key, _)| key == name)
    }

    /// The user and password, as the value of an authorization header.
    pub(super) fn credentials(&self) -> Option<String> {
        let (user, password) = (self.url.username(), self.url.password());
        if user.is_empty() && password.is_none() {
            return None;
        }
        let pair: Vec<u8> =
            percent_decode_str(&format!("{user}:{}", password.unwrap_or_default())).collect();
        Some(format!("Basic {}", BASE64_STANDARD.encode(pair)))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&masked(self.url.as_str()))
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
