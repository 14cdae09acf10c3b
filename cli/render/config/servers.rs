//! The settings for Consul and Vault, as the variables that mean the same.

use std::collections::BTreeMap;

use super::{only, unsupported};
use crate::render::hcl::Setting;

const PLAIN: [(&str, &str); 15] = [
    ("consul.address", "CONSUL_HTTP_ADDR"),
    ("consul.namespace", "CONSUL_NAMESPACE"),
    ("consul.ssl.ca_cert", "CONSUL_CACERT"),
    ("consul.ssl.ca_path", "CONSUL_CAPATH"),
    ("consul.ssl.cert", "CONSUL_CLIENT_CERT"),
    ("consul.ssl.key", "CONSUL_CLIENT_KEY"),
    ("consul.ssl.server_name", "CONSUL_TLS_SERVER_NAME"),
    ("consul.token_file", "CONSUL_HTTP_TOKEN_FILE"),
    ("vault.namespace", "VAULT_NAMESPACE"),
    ("vault.ssl.ca_cert", "VAULT_CACERT"),
    ("vault.ssl.ca_path", "VAULT_CAPATH"),
    ("vault.ssl.cert", "VAULT_CLIENT_CERT"),
    ("vault.ssl.key", "VAULT_CLIENT_KEY"),
    ("vault.ssl.server_name", "VAULT_TLS_SERVER_NAME"),
    ("vault.vault_agent_token_file", "VAULT_TOKEN_FILE"),
];

/// Each with a variable that would win over it, and is therefore emptied.
const OVERRIDING: [(&str, &str, &str); 3] = [
    (
        "consul.token",
        "CONSUL_HTTP_TOKEN",
        "CONSUL_HTTP_TOKEN_FILE",
    ),
    ("vault.address", "VAULT_ADDR", "VAULT_AGENT_ADDR"),
    ("vault.token", "VAULT_TOKEN", "VAULT_TOKEN_FILE"),
];

#[derive(Clone, Default)]
pub(in crate::render) struct Variables {
    given: BTreeMap<&'static str, String>,
    /// What other settings imply, unless one says otherwise.
    implied: BTreeMap<&'static str, String>,
    login: Login,
}

#[derive(Clone, Default)]
struct Login {
    is_enabled: Option<bool>,
    user: String,
    password: String,
}

impl Variables {
    pub(super) fn set(&mut self, setting: &Setting) -> Result<(), String> {
        let name = setting.name.as_str();
        if let Some((_, variable)) = PLAIN.iter().find(|it| it.0 == name) {
            return self.set_text(variable, setting).map(drop);
        }
        if let Some((_, variable, rival)) = OVERRIDING.iter().find(|it| it.0 == name) {
            if self.set_text(variable, setting)? {
                self.implied.insert(rival, String::new());
            }
            return Ok(());
        }
        match name {
            "consul.auth" => {
                let text = setting.text()?;
                let (user, password) = text.split_once(':').unwrap_or((&text, ""));
                self.login = Login {
                    is_enabled: Some(true),
                    user: user.into(),
                    password: password.into(),
                };
            }
            "consul.auth.enabled" => self.login.is_enabled = Some(setting.truth()?),
            "consul.auth.username" => self.login.user = setting.text()?,
            "consul.auth.password" => self.login.password = setting.text()?,
            "consul.ssl.enabled" => self.set_truth("CONSUL_HTTP_SSL", setting.truth()?),
            "consul.ssl.verify" => {
                self.set_truth("CONSUL_HTTP_SSL_VERIFY", setting.truth()?);
                self.implied.insert("CONSUL_HTTP_SSL", true.to_string());
            }
            "vault.enabled" => only(setting, true)?,
            "vault.renew_token" => self.set_truth("VAULT_RENEW_TOKEN", setting.truth()?),
            // The address says whether it is HTTPS.
            "vault.ssl.enabled" => drop(setting.truth()?),
            "vault.ssl.verify" => self.set_truth("VAULT_SKIP_VERIFY", !setting.truth()?),
            "vault.unwrap_token" => only(setting, false)?,
            _ => return Err(unsupported(setting)),
        }
        Ok(())
    }

    /// An empty text counts as not set. Says whether it is set.
    fn set_text(&mut self, variable: &'static str, setting: &Setting) -> Result<bool, String> {
        let text = setting.text()?;
        if text.is_empty() {
            return Ok(false);
        }
        self.given.insert(variable, text);
        if setting.name.starts_with("consul.ssl.") {
            self.implied.insert("CONSUL_HTTP_SSL", true.to_string());
        } else if variable == "VAULT_TOKEN_FILE" {
            // The agent that writes the file renews the token.
            self.implied.insert("VAULT_RENEW_TOKEN", false.to_string());
        }
        Ok(true)
    }

    fn set_truth(&mut self, variable: &'static str, truth: bool) {
        self.given.insert(variable, truth.to_string());
    }

    pub(in crate::render) fn is_secret(name: &str) -> bool {
        ["CONSUL_HTTP_AUTH", "CONSUL_HTTP_TOKEN", "VAULT_TOKEN"].contains(&name)
    }

    pub(in crate::render) fn all(&self) -> BTreeMap<&'static str, String> {
        let mut all = self.implied.clone();
        all.extend(self.given.clone());
        let Login {
            is_enabled,
            user,
            password,
        } = &self.login;
        if is_enabled.unwrap_or(!user.is_empty()) {
            all.insert("CONSUL_HTTP_AUTH", format!("{user}:{password}"));
        }
        all
    }
}
