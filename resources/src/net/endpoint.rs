//! A host and a port.

use std::fmt;
use std::net::IpAddr;

use url::{Host, Url};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Endpoint {
    pub(crate) host: Host,
    pub(crate) port: u16,
}

impl Endpoint {
    pub(crate) fn of(url: &Url) -> Option<Self> {
        Some(Self {
            host: url.host()?.to_owned(),
            port: url.port_or_known_default()?,
        })
    }

    pub(crate) fn ip(&self) -> Option<IpAddr> {
        match self.host {
            Host::Domain(_) => None,
            Host::Ipv4(address) => Some(address.into()),
            Host::Ipv6(address) => Some(address.to_canonical()),
        }
    }

    /// Whether this is known, without a lookup, to be this machine (RFC 6761).
    pub(crate) fn is_loopback(&self) -> bool {
        match &self.host {
            Host::Domain(name) => {
                name.trim_end_matches('.').rsplit('.').next() == Some("localhost")
            }
            _ => self
                .ip()
                .is_some_and(|ip| ip.is_loopback() || ip.is_unspecified()),
        }
    }

    /// Refuses names that URLs allow but no host has, such as an unexpanded `$HOST`.
    pub(crate) fn has_plausible_name(&self) -> bool {
        let Host::Domain(name) = &self.host else {
            return true;
        };
        let is_label = |label: &str| {
            (1..=63).contains(&label.len())
                && label
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        };
        let name = name.strip_suffix('.').unwrap_or(name);
        name.len() <= 253 && name.split('.').all(is_label)
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}
