//! What a probe looks at, and how that is written.

use std::fmt;
use std::net::Ipv4Addr;
use std::os::unix::net::SocketAddr;
use std::path::PathBuf;
use std::str::FromStr;

use url::Host;

use super::database::Database;
use crate::http::Address;
use crate::net::Endpoint;
use crate::text::{is_invisible, mask_credentials, masked, printable};

const FORMS: &str = "write host:port, :port, http://..., https://..., postgres://..., redis://..., unix:///path, \
    file:path or cmd:LINE";

/// Something to wait for. It is shown as it was written, with passwords masked.
///
/// | Target | Ready when |
/// |---|---|
/// | `host:port`, `[::1]:port`, `:port`, `tcp://host:port`, `tcp:host:port` | a connection opens |
/// | `http://…`, `https://…` | a GET gives 2xx |
/// | `postgres://…`, `redis://…` | the server says that it accepts work |
/// | `unix:///path` | a connection opens |
/// | `file:path` | it exists |
/// | `cmd:SHELL LINE` | it exits 0 |
///
/// ```
/// use stepclock_resources::probe::Target;
///
/// let target: Target = "https://admin:hunter2@db/health".parse()?;
/// assert_eq!(target.to_string(), "https://admin:***@db/health");
/// assert!("db".parse::<Target>().is_err());
/// # Ok::<(), stepclock_resources::probe::TargetError>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Target {
    pub(super) kind: Kind,
    shown: String,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Kind {
    Tcp(Endpoint),
    Http(Address),
    Unix(PathBuf),
    File(PathBuf),
    Command(String),
    Database(Database),
    /// The file that a keeper makes once its command has printed a text.
    #[cfg(feature = "local")]
    Printed(PathBuf),
}

/// A text that is none of the forms of a [`Target`].
#[derive(Clone, Debug, thiserror::Error)]
#[error("invalid target \"{shown}\": {reason}")]
pub struct TargetError {
    shown: String,
    reason: String,
}

impl Target {
    /// Whether it is an HTTP or HTTPS URL.
    pub fn is_http(&self) -> bool {
        matches!(self.kind, Kind::Http(_))
    }

    /// Whether it is a `file:`.
    pub fn is_file(&self) -> bool {
        matches!(self.kind, Kind::File(_))
    }

    #[cfg(feature = "local")]
    pub(crate) fn is_command(&self) -> bool {
        matches!(self.kind, Kind::Command(_))
    }

    /// The text of a `log:` target, which only a service can have. `log:514` is a host and a port.
    pub(crate) fn log_text(target: &str) -> Option<&str> {
        target
            .strip_prefix("log:")
            .filter(|text| text.parse::<u16>().is_err())
    }

    /// A `log:` target. It is ready once `flag` exists.
    #[cfg(feature = "local")]
    pub(crate) fn printed(text: &str, flag: PathBuf) -> Self {
        Self {
            kind: Kind::Printed(flag),
            shown: format!("log:{}", printable(&masked(text))),
        }
    }
}

impl FromStr for Target {
    type Err = TargetError;

    fn from_str(text: &str) -> Result<Self, TargetError> {
        match parse(text) {
            Ok(kind) => Ok(Self {
                kind,
                shown: printable(&masked(text)).into_owned(),
            }),
            Err(reason) => Err(TargetError {
                shown: printable(&mask_unparsed(text)).into_owned(),
                reason,
            }),
        }
    }
}

/// Where a password ends in a text that does not parse is not known, so all up to the last `@` goes.
fn mask_unparsed(text: &str) -> String {
    let Some((before, after)) = text.rsplit_once('@') else {
        return masked(text).into_owned();
    };
    let scheme = before
        .find("://")
        .filter(|end| !before[..*end].contains(':'));
    let (scheme, credentials) = before.split_at(scheme.map_or(0, |end| end + 3));
    masked(&format!(
        "{scheme}{}@{after}",
        mask_credentials(credentials)
    ))
    .into_owned()
}

fn parse(text: &str) -> Result<Kind, String> {
    let (scheme, rest) = text.split_once(':').unwrap_or((text, ""));
    let scheme = scheme.to_ascii_lowercase();
    if text.ends_with('\r') {
        return Err(
            "it ends in a carriage return; does it come from a file with CRLF line endings?".into(),
        );
    }
    // A shell line may span lines and hold any text, but a CR before a line feed breaks it.
    let is_stray = |c| {
        if scheme == "cmd" {
            matches!(c, '\0' | '\r')
        } else {
            is_invisible(c)
        }
    };
    if text.contains(is_stray) {
        return Err("it has an invisible character in it".into());
    }
    match scheme.as_str() {
        _ if !text.contains(':') && text.parse::<u16>().is_ok() => {
            Err(format!("for a local port, write :{text}"))
        }
        _ if !text.contains(':') => Err(FORMS.into()),
        "http" | "https" | "tcp" | "unix" | "file" | "cmd" if rest.parse::<u16>().is_ok() => {
            Err(format!(
                "\"{scheme}:\" names a kind of target; for a host of that name, write tcp://{text}"
            ))
        }
        "http" | "https" => Address::parse(text).map(Kind::Http),
        "tcp" => endpoint(rest.strip_prefix("//").unwrap_or(rest)).map(Kind::Tcp),
        "unix" => socket_path(rest).map(Kind::Unix),
        "file" => file_path(rest).map(Kind::File),
        "cmd" if rest.trim().is_empty() => Err("the command is missing".into()),
        "cmd" => Ok(Kind::Command(rest.to_owned())),
        "postgres" | "postgresql" if rest.starts_with("//") => {
            Database::postgres(text).map(Kind::Database)
        }
        "redis" if rest.starts_with("//") => Database::redis(text).map(Kind::Database),
        "rediss" if rest.starts_with("//") => {
            Err("Redis over TLS is not supported; use cmd:redis-cli --tls ping".into())
        }
        _ if Target::log_text(text).is_some() => {
            Err("only the `ready` of a service can wait for its log".into())
        }
        _ if rest.starts_with("//") => Err(format!("unknown scheme; {FORMS}")),
        _ => endpoint(text).map(Kind::Tcp),
    }
}

pub(super) fn endpoint(text: &str) -> Result<Endpoint, String> {
    let split = text.rsplit_once(':').filter(|_| !text.ends_with(']'));
    let (name, port) = split.ok_or("it needs both a host and a port, as in db:5432")?;
    if port.contains('/') {
        return Err("a port takes no path; for HTTP, begin with http://".into());
    }
    let is_digits = port.bytes().all(|byte| byte.is_ascii_digit());
    let port = port.parse().ok().filter(|port| is_digits && *port != 0);
    let port = port.ok_or("the port must be a number from 1 to 65535")?;
    if name.parse::<std::net::Ipv6Addr>().is_ok() {
        return Err("an IPv6 address needs brackets, as in [::1]:5432".into());
    }
    let host = Host::parse(if name.is_empty() { "localhost" } else { name }).ok();
    // URLs take `8080` and `010.1` for IPv4 addresses, and decode `%`. Nobody means that here.
    let host = host.filter(|host| {
        !name.contains('%') && (!matches!(host, Host::Ipv4(_)) || name.parse::<Ipv4Addr>().is_ok())
    });
    let endpoint = host
        .map(|host| Endpoint { host, port })
        .filter(Endpoint::has_plausible_name);
    endpoint.ok_or_else(|| "what comes before the port is no host name or address".into())
}

fn socket_path(rest: &str) -> Result<PathBuf, String> {
    let path = rest
        .strip_prefix("//")
        .filter(|path| path.starts_with('/') && path.len() > 1);
    let path = path.ok_or("write unix:// and an absolute path, as in unix:///run/app.sock")?;
    SocketAddr::from_pathname(path).map_err(|_| "the path is too long for a socket")?;
    Ok(path.into())
}

fn file_path(rest: &str) -> Result<PathBuf, String> {
    match rest.strip_prefix("//") {
        _ if rest.is_empty() => Err("the path is missing".into()),
        _ if rest.starts_with("~/") => Err("a shell leaves ~ as it is here; write $HOME".into()),
        Some(path) if path.starts_with('/') => Ok(path.into()),
        Some(_) => Err("write file:relative/path or file:/absolute/path".into()),
        None => Ok(rest.into()),
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.shown)
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Target").field(&self.shown).finish()
    }
}
