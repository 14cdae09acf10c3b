//! Reads the variables that say how to reach a server. It blocks while it reads certificates.

use crate::http::{Address, Client, Header};
use crate::render::Variables;
use crate::render::warnings::Warnings;

pub(in crate::render) struct Settings {
    pub(in crate::render) variables: Variables,
    pub(in crate::render) warnings: Warnings,
}

/// The names of one server's variables for TLS.
#[cfg_attr(
    not(feature = "tls"),
    expect(dead_code, reason = "an HTTPS request fails anyway")
)]
pub(in crate::render) struct TlsVariables {
    pub(in crate::render) ca_file: &'static str,
    pub(in crate::render) ca_folder: &'static str,
    pub(in crate::render) certificate: &'static str,
    pub(in crate::render) key: &'static str,
    pub(in crate::render) server_name: &'static str,
}

impl Settings {
    /// An empty variable counts as not set.
    pub(in crate::render) fn text(&self, name: &str) -> Option<String> {
        let value = (self.variables)(name)?.trim().to_owned();
        (!value.is_empty()).then_some(value)
    }

    pub(in crate::render) fn truth(&self, name: &str) -> Result<Option<bool>, String> {
        match self.text(name).map(|it| it.to_lowercase()).as_deref() {
            None => Ok(None),
            Some("1" | "t" | "true") => Ok(Some(true)),
            Some("0" | "f" | "false") => Ok(Some(false)),
            Some(_) => Err(format!("{name} must be true or false")),
        }
    }

    pub(in crate::render) fn header(
        &self,
        name: &str,
        header: &str,
    ) -> Result<Option<Header>, String> {
        let header = self
            .text(name)
            .map(|value| Header::new(header, &value))
            .transpose();
        header.map_err(|why| format!("cannot use {name}: {why}"))
    }

    /// These would change where requests go, or how they are protected.
    pub(in crate::render) fn refuse(&self, names: &[&str]) -> Result<(), String> {
        let is_on = |name: &&&str| self.text(name).is_some() && self.truth(name) != Ok(Some(false));
        match names.iter().find(is_on) {
            Some(name) => Err(format!("{name} is set, and is not supported")),
            None => Ok(()),
        }
    }

    pub(in crate::render) fn warn_of(&self, names: &[&str]) {
        for name in names.iter().filter(|name| self.text(name).is_some()) {
            self.warnings
                .warn(&format!("{name} is set, and has no effect"));
        }
    }

    /// `name` is the variable that has given the URL.
    pub(in crate::render) fn address(name: &str, url: &str) -> Result<Address, String> {
        if url.starts_with("unix:") {
            return Err(format!("cannot use {name}: a Unix socket is not supported"));
        }
        Address::parse(url).map_err(|why| format!("cannot use {name}: {why}"))
    }

    #[cfg_attr(
        not(feature = "tls"),
        expect(unused_variables, reason = "an HTTPS request fails anyway")
    )]
    pub(in crate::render) fn client(
        &self,
        address: &Address,
        names: &TlsVariables,
        skips_verification: bool,
    ) -> Result<Client, String> {
        let client = Client::new().proxy_variables(&*self.variables);
        #[cfg(feature = "tls")]
        if address.is_https() {
            let path = |name| self.text(name).map(Into::into);
            return client.with_tls(&crate::http::TlsSettings {
                ca_file: path(names.ca_file),
                ca_folder: path(names.ca_folder),
                certificate: path(names.certificate),
                key: path(names.key),
                server_name: self.text(names.server_name),
                skips_verification,
            });
        }
        Ok(client)
    }
}
