//! Choosing a proxy from the usual variables, and tunnelling through it.

use std::net::IpAddr;

use futures_lite::{AsyncReadExt, AsyncWriteExt};
use stepclock::Cx;

use super::Address;
use super::exchange::Transport;
use crate::net::{Endpoint, Fault, Stage, describe};

const MAX_REPLY_BYTES: usize = 16 * 1024;

/// A proxy, or why its variable is of no use. That matters only to a request that needs it.
type Setting = Result<Address, String>;

#[derive(Debug)]
pub(super) struct Proxies {
    http: Option<Setting>,
    https: Option<Setting>,
    exempt: Vec<String>,
}

impl Proxies {
    pub(super) fn read(variable: impl Fn(&str) -> Option<String>) -> Self {
        // Under CGI, a request's `Proxy` header arrives as `HTTP_PROXY`.
        let is_cgi = variable("REQUEST_METHOD").is_some();
        let first = |names: &[&'static str]| {
            let mut names = names
                .iter()
                .filter(|name| !(is_cgi && **name == "HTTP_PROXY"));
            names.find_map(|name| {
                Some((
                    *name,
                    variable(name).filter(|value| !value.trim().is_empty())?,
                ))
            })
        };
        let proxy = |lower, upper| {
            let (name, value) = first(&[lower, upper, "all_proxy", "ALL_PROXY"])?;
            let scheme = if value.contains("://") { "" } else { "http://" };
            let address = Address::parse(&format!("{scheme}{}", value.trim()));
            Some(address.map_err(|why| format!("cannot use the proxy in {name}: {why}")))
        };
        let (_, exempt) = first(&["no_proxy", "NO_PROXY"]).unwrap_or_default();
        let exempt = exempt
            .split(|c: char| c == ',' || c.is_whitespace())
            .filter(|rule| !rule.is_empty());
        Self {
            http: proxy("http_proxy", "HTTP_PROXY"),
            https: proxy("https_proxy", "HTTPS_PROXY"),
            exempt: exempt.map(str::to_ascii_lowercase).collect(),
        }
    }

    pub(super) fn choose(&self, address: &Address) -> Result<Option<&Address>, Fault> {
        let endpoint = address.endpoint();
        if endpoint.is_loopback() || self.exempt.iter().any(|rule| exempts(rule, endpoint)) {
            return Ok(None);
        }
        let setting = if address.is_https() {
            &self.https
        } else {
            &self.http
        };
        setting
            .as_ref()
            .map(Result::as_ref)
            .transpose()
            .map_err(|why| Fault::Hopeless(why.clone()))
    }
}

/// A rule is `*`, a network, or an address or a domain with an optional port.
fn exempts(rule: &str, endpoint: &Endpoint) -> bool {
    if let Some((network, bits)) = rule.split_once('/') {
        return is_in_network(endpoint, network, bits).unwrap_or(false);
    }
    let is_bare_address = rule.parse::<IpAddr>().is_ok();
    let port = format!(":{}", endpoint.port);
    let host = rule
        .strip_suffix(&port)
        .filter(|_| !is_bare_address)
        .unwrap_or(rule);
    if host == "*" {
        return true;
    }
    if let Some(ip) = endpoint.ip() {
        return host.trim_matches(['[', ']']).parse() == Ok(ip);
    }
    let domain = host.trim_start_matches('*').trim_matches('.');
    let name = endpoint.host.to_string();
    let below = name.trim_end_matches('.').strip_suffix(domain);
    below.is_some_and(|below| below.is_empty() || below.ends_with('.'))
}

fn is_in_network(endpoint: &Endpoint, network: &str, bits: &str) -> Option<bool> {
    let (difference, width) = match (
        endpoint.ip()?,
        network.trim_matches(['[', ']']).parse().ok()?,
    ) {
        (IpAddr::V4(a), IpAddr::V4(b)) => (u128::from(a.to_bits() ^ b.to_bits()), 32),
        (IpAddr::V6(a), IpAddr::V6(b)) => (a.to_bits() ^ b.to_bits(), 128),
        _ => return None,
    };
    let host_bits = u32::checked_sub(width, bits.parse().ok()?)?;
    Some(difference.checked_shr(host_bits).unwrap_or(0) == 0)
}

/// Asks the proxy at the other end of `transport` to connect it to `target`.
pub(super) async fn tunnel(
    cx: &Cx,
    transport: &mut Transport,
    proxy: &Address,
    target: &Endpoint,
) -> Result<(), Fault> {
    let credentials = proxy
        .credentials()
        .map(|value| format!("Proxy-Authorization: {value}\r\n"));
    let request = format!(
        "CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{}\r\n",
        credentials.unwrap_or_default()
    );
    let exchange = async {
        transport.write_all(request.as_bytes()).await?;
        transport.flush().await?;
        // Byte by byte: whatever follows the blank line is the target's.
        let (mut reply, mut byte) = (Vec::new(), [0]);
        while !(reply.ends_with(b"\n\r\n") || reply.ends_with(b"\n\n")) {
            if reply.len() == MAX_REPLY_BYTES {
                return Err(std::io::Error::other("its answer is longer than 16 KiB"));
            }
            transport.read_exact(&mut byte).await?;
            reply.extend(byte);
        }
        Ok(reply)
    };
    let reply = Stage::Proxy
        .io(cx, exchange)
        .await?
        .map_err(|error| Fault::Unclear(describe(&error)))?;
    let status = reply
        .strip_prefix(b"HTTP/1.")
        .and_then(|rest| str::from_utf8(rest.get(2..5)?).ok()?.parse::<u16>().ok());
    match status {
        Some(200..=299) => Ok(()),
        Some(status) => Err(Fault::Unclear(format!(
            "it refused the tunnel with HTTP {status}"
        ))),
        None => Err(Fault::Unclear("its answer is not HTTP".into())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choice(variables: &[(&str, &str)], url: &str) -> Result<Option<String>, Fault> {
        let proxies = Proxies::read(|name| {
            variables
                .iter()
                .find(|(key, _)| *key == name)
                .map(|(_, value)| (*value).to_owned())
        });
        Ok(proxies
            .choose(&Address::parse(url).unwrap())?
            .map(|proxy| proxy.endpoint().to_string()))
    }

    fn is_direct(no_proxy: &str, url: &str) -> bool {
        choice(&[("ALL_PROXY", "proxy:3128"), ("NO_PROXY", no_proxy)], url)
            .unwrap()
            .is_none()
    }

    #[test]
    fn the_scheme_picks_the_variable_and_lower_case_wins() {
        let variables = [
            ("http_proxy", "a:1"),
            ("HTTP_PROXY", "b:2"),
            ("https_proxy", ""),
            ("all_proxy", "c:3"),
        ];
        assert_eq!(choice(&variables, "http://x/").unwrap().unwrap(), "a:1");
        assert_eq!(choice(&variables, "https://x/").unwrap().unwrap(), "c:3");
    }

    #[test]
    fn a_cgi_request_cannot_choose_the_proxy() {
        assert_eq!(
            choice(
                &[("HTTP_PROXY", "b:2"), ("REQUEST_METHOD", "GET")],
                "http://x/"
            )
            .unwrap(),
            None
        );
    }

    #[test]
    fn loopback_is_never_proxied() {
        for host in [
            "localhost",
            "LOCALHOST.",
            "app.localhost",
            "127.9.9.9",
            "[::1]",
            "0.0.0.0",
            "[::ffff:127.0.0.1]",
        ] {
            assert!(is_direct("", &format!("http://{host}/")), "{host}");
        }
        assert!(!is_direct("", "http://notlocalhost/"));
    }

    #[test]
    fn no_proxy_takes_domains_ports_addresses_and_networks() {
        for (rule, exempt, other) in [
            ("example.test", "a.example.test", "badexample.test"),
            ("x, .Example.test", "example.test", "example.test.org"),
            ("*.example.test", "a.b.example.test.", "test"),
            ("db:8080", "db:8080", "db:80"),
            ("192.0.2.1", "192.0.2.1", "192.0.2.11"),
            ("192.0.2.0/25", "192.0.2.127", "192.0.2.128"),
            ("2001:db8::80", "[2001:db8::80]", "[2001:db8::81]"),
            ("[2001:db8::1]:81", "[2001:db8::1]:81", "[2001:db8::1]"),
            ("::/0", "[2001:db8::1]", "192.0.2.1"),
        ] {
            assert!(
                is_direct(rule, &format!("http://{exempt}/")),
                "{rule} {exempt}"
            );
            assert!(
                !is_direct(rule, &format!("http://{other}/")),
                "{rule} {other}"
            );
        }
        assert!(is_direct("*", "https://anything/"));
    }

    #[test]
    fn an_unusable_proxy_is_named_but_only_when_it_is_needed() {
        let variables = [("ALL_PROXY", "socks5://me:hunter2@proxy:1080")];
        assert_eq!(choice(&variables, "http://localhost/").unwrap(), None);
        assert_eq!(
            choice(&variables, "http://x/").unwrap_err().to_string(),
            "cannot use the proxy in ALL_PROXY: it must begin with http:// or https://",
        );
    }
}
