//! The options. Most stand for a setting of the config file, and are turned into that.

use std::ffi::OsString;

use clap::{Arg, ArgAction, ArgMatches, Command};

use super::hcl::{Setting, Value};
use crate::exit::Fatal;

/// Those that `--help` shows: each with the name of its value, or none if it is true or false.
const SHOWN: [(&str, Option<&str>, &str); 11] = [
    (
        "template",
        Some("IN:OUT[:COMMAND]"),
        "Render the Go template IN to OUT, and run COMMAND after each write; may be repeated",
    ),
    (
        "config",
        Some("PATH"),
        "Read this HCL or JSON file, or each file in this folder; may be repeated",
    ),
    ("once", None, "Render each template once, and exit"),
    (
        "dry",
        None,
        "Print what would be written, secrets too, and run no command",
    ),
    (
        "wait",
        Some("MIN[:MAX]"),
        "Write once the inputs have been still for MIN, or MAX after a change",
    ),
    (
        "exec",
        Some("COMMAND"),
        "Run this once all is rendered, start it again after a change, and exit when it does",
    ),
    (
        "dedup",
        None,
        "Have one of the hosts with the same template read Consul for all",
    ),
    (
        "consul-addr",
        Some("ADDRESS"),
        "Where Consul is [default: CONSUL_HTTP_ADDR]",
    ),
    (
        "vault-addr",
        Some("URL"),
        "Where Vault is [default: VAULT_ADDR]",
    ),
    (
        "parse-only",
        None,
        "Check the config and the templates, and exit",
    ),
    (
        "print-stack",
        None,
        "Print the stack file that does the same, and exit",
    ),
];

/// The other options of consul-template that are true or false.
const SWITCHES: [&str; 14] = [
    "consul-retry",
    "consul-ssl",
    "consul-ssl-verify",
    "consul-transport-disable-keep-alives",
    "exec-env-pristine",
    "syslog",
    "template-error-fatal",
    "vault-renew-token",
    "vault-retry",
    "vault-ssl",
    "vault-ssl-verify",
    "vault-transport-disable-keep-alives",
    "vault-unwrap-token",
    "err-on-failed-lookup",
];

/// Those that take a value.
const VALUED: &str = "consul-auth consul-retry-attempts consul-retry-backoff consul-retry-max-backoff consul-ssl-ca-cert \
    consul-ssl-ca-path consul-ssl-cert consul-ssl-key consul-ssl-server-name consul-token consul-token-file \
    consul-transport-dial-keep-alive consul-transport-dial-timeout consul-transport-max-idle-conns-per-host \
    consul-transport-tls-handshake-timeout default-left-delimiter default-right-delimiter exec-env-allowlist \
    exec-env-custom exec-env-denylist exec-kill-signal exec-kill-timeout exec-reload-signal exec-splay kill-signal \
    log-file log-level log-rotate-bytes log-rotate-duration log-rotate-max-files max-stale pid-file reload-signal retry \
    syslog-facility syslog-name vault-agent-token-file vault-default-lease-duration vault-retry-attempts \
    vault-retry-backoff vault-retry-max-backoff vault-ssl-ca-cert vault-ssl-ca-path vault-ssl-cert vault-ssl-key \
    vault-ssl-server-name vault-token vault-transport-dial-keep-alive vault-transport-dial-timeout \
    vault-transport-max-conns-per-host vault-transport-max-idle-conns-per-host vault-transport-tls-handshake-timeout";

/// Those that are no setting.
const OWN: [&str; 5] = ["config", "dry", "once", "parse-only", "print-stack"];

/// The blocks of a config, each as the options that belong to it begin. The longer come first.
const BLOCKS: [&str; 6] = [
    "consul-ssl-",
    "vault-ssl-",
    "exec-env-",
    "consul-",
    "vault-",
    "exec-",
];

/// Each option with its value, in the order given.
pub(crate) struct RenderArgs(Vec<(&'static str, String)>);

/// Leaves out the values, which may be secret.
impl std::fmt::Debug for RenderArgs {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list()
            .entries(self.0.iter().map(|(name, _)| name))
            .finish()
    }
}

/// Each name, with whether it takes a value.
fn options() -> impl Iterator<Item = (&'static str, bool)> {
    let shown = SHOWN
        .into_iter()
        .map(|(name, value, _)| (name, value.is_some()));
    shown
        .chain(SWITCHES.map(|name| (name, false)))
        .chain(VALUED.split(' ').map(|name| (name, true)))
}

/// Gives the options of `render` the second dash that the parser needs.
pub(crate) fn with_two_dashes(mut words: Vec<OsString>) -> Vec<OsString> {
    if words.get(1).is_none_or(|it| it != "render") {
        return words;
    }
    let mut is_value = false;
    for word in &mut words[2..] {
        let option = word
            .to_str()
            .filter(|it| !is_value && it.starts_with('-') && it.len() > 2);
        let name = option.map(|it| it.trim_start_matches('-').to_owned());
        is_value = options().any(|(known, has_value)| has_value && Some(known) == name.as_deref());
        if let Some(name) = name {
            *word = format!("--{name}").into();
        }
    }
    words
}

impl clap::Args for RenderArgs {
    fn augment_args(command: Command) -> Command {
        command.args(options().map(|(name, has_value)| {
            let shown = SHOWN.iter().find(|it| it.0 == name);
            let option = Arg::new(name).long(name).action(ArgAction::Append);
            let option = match shown {
                Some((_, value, help)) => option.help(help).value_name(value.unwrap_or("BOOL")),
                None => option.hide(true),
            };
            if has_value {
                return option.allow_hyphen_values(true);
            }
            option
                .num_args(0..=1)
                .require_equals(true)
                .default_missing_value("true")
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for RenderArgs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut given = Vec::new();
        for (name, _) in options() {
            let values = matches.get_many::<String>(name).into_iter().flatten();
            let places = matches.indices_of(name).into_iter().flatten();
            given.extend(
                places
                    .zip(values)
                    .map(|(place, value)| (place, (name, value.clone()))),
            );
        }
        given.sort();
        Ok(Self(given.into_iter().map(|(_, option)| option).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

impl RenderArgs {
    fn values(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0
            .iter()
            .filter(move |it| it.0 == name)
            .map(|it| it.1.as_str())
    }

    pub(super) fn configs(&self) -> impl Iterator<Item = &str> {
        self.values("config")
    }

    pub(super) fn is_set(&self, name: &str) -> Result<bool, Fatal> {
        let last = self
            .values(name)
            .last()
            .map(|value| setting(name, "", value).truth());
        last.unwrap_or(Ok(false)).map_err(Fatal::usage)
    }

    pub(super) fn settings(&self) -> Vec<Setting> {
        let given = self.0.iter().filter(|(name, _)| !OWN.contains(name));
        given.map(|(name, value)| as_setting(name, value)).collect()
    }
}

fn setting(option: &str, name: &str, value: &str) -> Setting {
    Setting {
        name: name.to_owned(),
        place: format!("-{option}"),
        value: Value::Text(value.to_owned()),
    }
}

fn as_setting(option: &str, value: &str) -> Setting {
    let name = match option {
        "template" => {
            let parts = ["source", "destination", "command"]
                .into_iter()
                .zip(value.splitn(3, ':'));
            let parts = parts
                .filter(|(_, part)| !part.is_empty())
                .map(|(name, part)| setting(option, name, part));
            return Setting {
                value: Value::Block(parts.collect()),
                ..setting(option, option, "")
            };
        }
        "consul-addr" => "consul.address".into(),
        "vault-addr" => "vault.address".into(),
        "consul-ssl" => "consul.ssl.enabled".into(),
        "vault-ssl" => "vault.ssl.enabled".into(),
        "vault-agent-token-file" => "vault.vault_agent_token_file".into(),
        "dedup" => "deduplicate.enabled".into(),
        "default-left-delimiter" => "default_delimiters.left".into(),
        "default-right-delimiter" => "default_delimiters.right".into(),
        "exec" => "exec.command".into(),
        _ => {
            let block = BLOCKS
                .into_iter()
                .find(|it| option.starts_with(it))
                .unwrap_or_default();
            block.replace('-', ".") + &option[block.len()..].replace('-', "_")
        }
    };
    setting(option, &name, value)
}
