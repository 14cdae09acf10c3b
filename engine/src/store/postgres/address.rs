//! Reads a database's URL as libpq does.
//!
//! No error quotes any of it, since a password that is not escaped may have ended up in any part.

use std::collections::HashMap;

use percent_encoding::percent_decode_str;

use super::keywords;

const ESCAPE: &str = "in a password, write / ? # @ % as %2F %3F %23 %40 %25";

/// The settings that a URL gives, by libpq's keywords.
pub(super) fn parse(url: &str) -> Result<HashMap<&'static str, String>, String> {
    let mut schemes = ["postgres://", "postgresql://"].into_iter();
    let Some(rest) = schemes.find_map(|scheme| url.trim().strip_prefix(scheme)) else {
        return Err("it must start with postgres:// or postgresql://".into());
    };
    let (credentials, rest) = split_credentials(rest);
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (hosts, database) = rest.split_once('/').unwrap_or((rest, ""));
    if database.contains('@') {
        return Err(format!("it has a stray @; {ESCAPE}"));
    }
    let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
    let (hosts, ports): (Vec<_>, Vec<_>) = hosts.split(',').map(split_port).unzip();

    let mut settings = HashMap::new();
    for (keyword, value) in [
        ("user", user),
        ("password", password),
        ("host", &hosts.join(",")),
        ("port", &ports.join(",")),
        ("dbname", database),
    ] {
        if !value.is_empty() {
            settings.insert(keyword, decoded(value)?);
        }
    }
    for parameter in query.split('&').filter(|it| !it.is_empty()) {
        let (name, value) = parameter.split_once('=').ok_or_else(unknown_parameter)?;
        let (keyword, value) = match (&*decoded(name)?, value) {
            // Java's and old programs' ways to ask for it.
            ("ssl", "true") | ("requiressl", "1") => ("sslmode", "require"),
            ("requiressl", _) => ("sslmode", "prefer"),
            (name, _) => (keywords::find(name).ok_or_else(unknown_parameter)?, value),
        };
        settings.insert(keyword, decoded(value)?);
    }
    Ok(settings)
}

fn unknown_parameter() -> String {
    format!("it has a parameter that is not one of libpq's, such as sslmode=require; {ESCAPE}")
}

/// The credentials end at the last `@` before the path or the parameters.
fn split_credentials(text: &str) -> (&str, &str) {
    let begins_query = |&(at, _): &(usize, &str)| {
        let name = text[at + 1..].split_once('=').map(|(name, _)| name);
        name.and_then(keywords::find).is_some()
    };
    let query = text.match_indices('?').find(begins_query).map(|(at, _)| at);
    let end = text.find('/').into_iter().chain(query).min();
    match text[..end.unwrap_or(text.len())].rfind('@') {
        Some(at) => (&text[..at], &text[at + 1..]),
        None => ("", text),
    }
}

fn split_port(host: &str) -> (&str, &str) {
    match host.strip_prefix('[').and_then(|it| it.split_once(']')) {
        Some((address, port)) => (address, port.strip_prefix(':').unwrap_or(port)),
        None => host.split_once(':').unwrap_or((host, "")),
    }
}

fn decoded(text: &str) -> Result<String, String> {
    match percent_decode_str(text).decode_utf8() {
        Ok(text) if !text.contains('\0') => Ok(text.into_owned()),
        _ => Err(format!("it has an escape that is not text; {ESCAPE}")),
    }
}
