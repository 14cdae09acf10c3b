//! Asks which secrets engine a path is in, and finds a secret's place in that.

use stepclock::Cx;

use super::client::{Client, Failure};
use crate::render::server::Method;

pub(super) enum Mount {
    /// Version 1 of the key-value store, or a cubbyhole.
    Store,
    /// Version 2, at this path, which ends with a slash.
    VersionedStore(String),
    Other,
    /// Vault will not say, for this reason. A login still works, since it needs no token.
    Hidden(String),
}

impl Mount {
    pub(super) async fn of(cx: &Cx, client: &Client, path: &str) -> Result<Self, Failure> {
        let path = path.split('?').next().unwrap_or_default();
        let response = match client
            .ask(
                cx,
                Method::GET,
                &format!("sys/internal/ui/mounts/{path}"),
                None,
            )
            .await
        {
            Ok(Some(response)) => response,
            Ok(None) => return Ok(Self::Other),
            Err(Failure::Refused(reason)) => return Ok(Self::Hidden(reason)),
            Err(failure) => return Err(failure),
        };
        let mount = &response["data"];
        let place = mount["path"].as_str().unwrap_or_default();
        let place = place
            .strip_prefix(&client.namespace)
            .filter(|it| !it.is_empty() && !path.starts_with(place))
            .unwrap_or(place);
        Ok(match mount["type"].as_str() {
            Some("kv") if mount["options"]["version"] == "2" => {
                Self::VersionedStore(place.to_owned())
            }
            Some("kv" | "generic" | "cubbyhole" | "ns_cubbyhole") => Self::Store,
            _ => Self::Other,
        })
    }

    pub(super) fn is_store(&self) -> bool {
        matches!(self, Self::Store | Self::VersionedStore(_))
    }

    /// Whether the path is that of a secret in version 2, and not of its metadata.
    pub(super) fn is_data(&self, path: &str) -> bool {
        matches!(self, Self::VersionedStore(place) if self.for_data(path).starts_with(&format!("{place}data/")))
    }

    pub(super) fn for_data(&self, path: &str) -> String {
        self.with_section(path, "data", &["data/", "metadata/", "subkeys/"])
    }

    pub(super) fn for_listing(&self, path: &str) -> String {
        self.with_section(&format!("{path}/"), "metadata", &["metadata/"])
    }

    /// Version 2 has a section after the mount's path. It is added unless one of `known` is there.
    fn with_section(&self, path: &str, section: &str, known: &[&str]) -> String {
        let Self::VersionedStore(place) = self else {
            return path.to_owned();
        };
        match path.strip_prefix(place) {
            Some(rest) if !known.iter().any(|it| rest.starts_with(it)) => {
                format!("{place}{section}/{rest}")
            }
            _ => path.to_owned(),
        }
    }
}
