//! `make_url`.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use stepclock_resources::resource::Value;

use super::argument::{Argument, Stop};
use super::strings::concatenated;
use crate::stack::budget::Budget;

const KEYS: &[&str] = &[
    "scheme", "username", "password", "host", "port", "path", "query", "fragment",
];

/// The schemes after which Python writes `//` even if there is no host.
const SCHEMES_WITH_HOST: &[&str] = &[
    "file", "ftp", "git", "git+ssh", "gopher", "http", "https", "imap", "mms", "nfs", "nntp",
    "prospero", "rsync", "rtsp", "rtsps", "rtspu", "sftp", "shttp", "snews", "svn", "svn+ssh",
    "telnet", "wais", "ws", "wss",
];

const IN_LOGIN: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');
const IN_HOST: &AsciiSet = &IN_LOGIN.remove(b':');
const IN_PATH: &AsciiSet = &IN_LOGIN.remove(b'/');

pub(super) fn make_url(all: Argument<'_>, budget: &mut Budget) -> Result<Value, Stop> {
    let [] = all.named([], KEYS)?;
    let scheme = part(all, "scheme")?;
    if let Some(given) = all.get("scheme").filter(|_| scheme.contains(':')) {
        return Err(given.bad("the scheme cannot hold a colon".to_owned()));
    }
    let authority = authority(all)?;
    let path = escaped(part(all, "path")?, IN_PATH);
    let query = all.get("query").map(query).transpose()?.unwrap_or_default();
    let fragment = escaped(part(all, "fragment")?, IN_PATH);

    let mut pieces = Vec::new();
    if !scheme.is_empty() {
        pieces.extend([scheme, ":"]);
    }
    if !authority.is_empty() || (SCHEMES_WITH_HOST.contains(&scheme) && !path.starts_with("//")) {
        pieces.extend(["//", &authority]);
        if !path.is_empty() && !path.starts_with('/') {
            pieces.push("/");
        }
    }
    pieces.push(&path);
    for (mark, text) in [("?", &query), ("#", &fragment)] {
        if !text.is_empty() {
            pieces.extend([mark, text]);
        }
    }
    concatenated(&pieces, budget)
}

fn part<'a>(all: Argument<'a>, key: &'static str) -> Result<&'a str, Stop> {
    all.get(key).map_or(Ok(""), Argument::string)
}

fn escaped(text: &str, set: &'static AsciiSet) -> String {
    utf8_percent_encode(text, set).to_string()
}

/// `USER:PASSWORD@HOST:PORT`, as far as those are given.
fn authority(all: Argument<'_>) -> Result<String, Stop> {
    let port = all.get("port").map(port).transpose()?;
    let mut authority = escaped(part(all, "username")?, IN_LOGIN);
    let password = part(all, "password")?;
    if !password.is_empty() {
        authority += &format!(":{}", escaped(password, IN_LOGIN));
    }
    if !authority.is_empty() {
        authority.push('@');
    }
    let host = part(all, "host")?;
    let bare = host.strip_prefix('[').and_then(|it| it.strip_suffix(']'));
    let host = escaped(bare.unwrap_or(host), IN_HOST);
    if host.contains(':') {
        authority += &format!("[{host}]");
    } else {
        authority += &host;
    }
    if let Some(port) = port {
        authority += &format!(":{port}");
    }
    Ok(authority)
}

fn port(given: Argument<'_>) -> Result<u64, Stop> {
    let written = || given.value.as_str()?.parse().ok();
    let port = given.value.as_u64().or_else(written);
    port.filter(|port| (1..=65_535).contains(port))
        .ok_or_else(|| given.expected("a port from 1 to 65535"))
}

fn query(given: Argument<'_>) -> Result<String, Stop> {
    let form = |text: &str| escaped(text, IN_PATH).replace("%20", "+");
    let mut pairs = Vec::new();
    for (key, value) in given.map()?.iter() {
        pairs.push(format!(
            "{}={}",
            form(key),
            form(&given.part(value).text()?)
        ));
    }
    Ok(pairs.join("&"))
}
