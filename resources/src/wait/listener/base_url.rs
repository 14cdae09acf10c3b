//! The URL that a listener advertises.

use std::fmt;
use std::str::FromStr;

use hyper::Uri;

use super::is_local;

/// `http[s]://HOST[:PORT][/PATH]`, with no slash at the end and nothing that a shell would read.
#[derive(Debug)]
pub(super) struct BaseUrl {
    text: String,
    host: String,
}

impl BaseUrl {
    pub(super) fn is_local(&self) -> bool {
        let host = self.host.trim_matches(['[', ']']).trim_end_matches('.');
        host == "localhost" || host.ends_with(".localhost") || host.parse().is_ok_and(is_local)
    }
}

impl FromStr for BaseUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let scheme = text
            .split_once("://")
            .map(|(scheme, _)| scheme.to_ascii_lowercase());
        if !matches!(scheme.as_deref(), Some("http" | "https")) {
            return Err("it must start with http:// or https://");
        }
        if text.contains(['?', '#', '@']) {
            return Err("it may have no query, fragment or password");
        }
        if !text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-._~:/[]%".contains(c))
        {
            return Err("it has a space or another character that needs a percent escape");
        }
        let uri: Uri = text
            .parse()
            .map_err(|_| "its host is missing or malformed")?;
        let authority = uri
            .authority()
            .filter(|authority| !authority.host().is_empty());
        let authority = authority.ok_or("it has no host")?;
        if authority.as_str() != authority.host() && authority.port_u16().is_none_or(|p| p == 0) {
            return Err("its port must be a number from 1 to 65535");
        }
        Ok(Self {
            text: text.trim_end_matches('/').to_owned(),
            host: authority.host().to_ascii_lowercase(),
        })
    }
}

impl fmt::Display for BaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
