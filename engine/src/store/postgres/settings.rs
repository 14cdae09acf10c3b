//! Where to connect and how, from a URL and the environment. Everything here blocks.

use std::collections::HashMap;
use std::fmt;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use sqlx::postgres::{PgConnectOptions, PgSslMode};
use stepclock_resources::text::printable;

use super::keywords::{SETTINGS, Treatment};
use super::{address, passfile};

/// So that one host which does not answer leaves time for the others.
const TIMEOUT_OF_SEVERAL_HOSTS: Duration = Duration::from_secs(5);

pub(in crate::store) struct Settings {
    pub(super) hosts: Vec<Host>,
    pub(super) user: String,
    pub(super) database: String,
    pub(super) application: String,
    /// Those of the URL. The driver reads `PGOPTIONS` itself.
    pub(super) options: Option<String>,
    pub(super) wanted: Wanted,
    /// For each host.
    pub(super) timeout: Option<Duration>,
    pub(super) ssl_mode: PgSslMode,
    pub(super) root: Option<PathBuf>,
    /// The client's certificate and its key.
    pub(super) identity: Option<(PathBuf, PathBuf)>,
    pub(in crate::store) warnings: Vec<String>,
}

pub(super) struct Host {
    /// It is the folder of a Unix socket if it begins with `/`.
    pub(super) name: String,
    pub(super) address: Option<IpAddr>,
    pub(super) port: u16,
    pub(super) password: String,
}

/// The values of `target_session_attrs` that can lead to a server which takes writes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wanted {
    Any,
    ReadWrite,
    Primary,
}

/// The value of each keyword, from the URL or else from its variable.
struct Values(HashMap<&'static str, String>);

impl Settings {
    /// `variable` reads the environment. No error quotes a value.
    pub(in crate::store) fn read(
        url: &str,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, String> {
        let given = address::parse(url)?;
        let options = given.get("options").cloned();
        let mut warnings = Vec::new();
        if let (Some(own), Some(other)) = (&options, variable("PGOPTIONS")) {
            warnings.extend(both_options(own, &other)?);
        }
        let values = Values::gather(given, &variable, &mut warnings)?;
        let home = variable("HOME")
            .map(PathBuf::from)
            .or_else(std::env::home_dir);
        let home = home.unwrap_or_default();
        let file = |keyword, default| {
            values
                .get(keyword)
                .map_or(home.join(default), PathBuf::from)
        };

        let own_user = || {
            PgConnectOptions::new_without_pgpass()
                .get_username()
                .to_owned()
        };
        let user = values.get("user").map_or_else(own_user, str::to_owned);
        let database = values.get("dbname").unwrap_or(&user).to_owned();
        let mut hosts = values.hosts()?;
        if values.get("password").is_none() {
            let text = passfile::read(&file("passfile", ".pgpass"));
            let text = text.map_err(|it| warnings.push(it)).unwrap_or_default();
            for host in &mut hosts {
                let is_default = host.name == socket_folder();
                let name = if is_default { "localhost" } else { &host.name };
                let wanted = [name, &host.port.to_string(), &database, &user];
                host.password = passfile::password(&text, wanted).unwrap_or_default();
            }
        }

        let trusts_system = values.get("sslrootcert") == Some("system");
        let ssl_mode = values.ssl_mode(trusts_system, variable("PGREQUIRESSL"))?;
        let root = Some(file("sslrootcert", ".postgresql/root.crt"));
        let root = root
            .filter(|it| !trusts_system && (it.exists() || values.get("sslrootcert").is_some()));
        let is_strict = matches!(
            ssl_mode,
            PgSslMode::Require | PgSslMode::VerifyCa | PgSslMode::VerifyFull
        );
        let root = check_root(root, ssl_mode, &mut warnings)?;
        if is_strict && root.is_some() && home.join(".postgresql/root.crl").exists() {
            return Err(
                "~/.postgresql/root.crl revokes certificates, which stepclock cannot check".into(),
            );
        }
        let certificate = Some(file("sslcert", ".postgresql/postgresql.crt"));
        let certificate = certificate.filter(|it| it.exists() || values.get("sslcert").is_some());
        let application = values
            .get("application_name")
            .or(values.get("fallback_application_name"));
        Ok(Self {
            timeout: values.timeout(hosts.len())?,
            hosts,
            user,
            database,
            application: application.unwrap_or("stepclock").to_owned(),
            options,
            wanted: values.wanted()?,
            ssl_mode,
            root,
            identity: certificate.map(|it| (it, file("sslkey", ".postgresql/postgresql.key"))),
            warnings,
        })
    }

    /// How long a try of every host may take, if that has a limit.
    pub(in crate::store) fn total_timeout(&self) -> Option<Duration> {
        Some(self.timeout?.saturating_mul(self.hosts.len() as u32))
    }
}

impl Values {
    fn gather(
        mut values: HashMap<&'static str, String>,
        variable: &impl Fn(&str) -> Option<String>,
        warnings: &mut Vec<String>,
    ) -> Result<Self, String> {
        for &(keyword, variable_name, treatment) in SETTINGS {
            let (name, value) = match values.remove(keyword) {
                Some(value) => (keyword, value),
                None if variable_name.is_empty() => continue,
                None => (variable_name, variable(variable_name).unwrap_or_default()),
            };
            match treatment {
                _ if value.is_empty() => {}
                Treatment::Honoured => drop(values.insert(keyword, value)),
                Treatment::Refused(harmless) | Treatment::Ignored(harmless)
                    if harmless.contains(&&*value) => {}
                Treatment::Refused([]) => return Err(format!("{name} is not supported")),
                Treatment::Refused(harmless) => {
                    return Err(format!(
                        "{name} is supported only as {}",
                        harmless.join(" or ")
                    ));
                }
                Treatment::Ignored(_) => warnings.push(format!("{name} is ignored")),
            }
        }
        Ok(Self(values))
    }

    fn get(&self, keyword: &str) -> Option<&str> {
        self.0.get(keyword).map(String::as_str)
    }

    fn list(&self, keyword: &str) -> Vec<&str> {
        self.get(keyword)
            .map_or(Vec::new(), |it| it.split(',').collect())
    }

    fn hosts(&self) -> Result<Vec<Host>, String> {
        let names = self.list("host");
        let addresses = self.list("hostaddr");
        let ports = self.list("port");
        let count = names.len().max(addresses.len()).max(1);
        let fits = |list: &[&str]| list.is_empty() || list.len() == count;
        if !fits(&names) || !fits(&addresses) || !(fits(&ports) || ports.len() == 1) {
            return Err("host, hostaddr and port list different numbers of servers".into());
        }
        let mut hosts = Vec::new();
        for index in 0..count {
            let item = |list: &[&str], index| {
                list.get(index)
                    .map(|it: &&str| it.trim().to_owned())
                    .filter(|it| !it.is_empty())
            };
            let port = item(&ports, index % ports.len().max(1)).map_or(Ok(5432), |it| it.parse());
            let address = item(&addresses, index);
            let name = item(&names, index).or(address.clone());
            if name.as_ref().is_some_and(|it| it.starts_with('@')) {
                return Err("a host that is an abstract socket is not supported".into());
            }
            let address = address.map(|it| it.parse()).transpose();
            hosts.push(Host {
                name: name.unwrap_or_else(|| socket_folder().to_owned()),
                address: address.map_err(|_| "hostaddr is not an IP address")?,
                port: port
                    .ok()
                    .filter(|&it| it > 0)
                    .ok_or("invalid port number")?,
                password: self.get("password").unwrap_or_default().to_owned(),
            });
        }
        Ok(hosts)
    }

    fn ssl_mode(
        &self,
        trusts_system: bool,
        requires_ssl: Option<String>,
    ) -> Result<PgSslMode, String> {
        Ok(match self.get("sslmode") {
            None | Some("verify-full") if trusts_system => PgSslMode::VerifyFull,
            _ if trusts_system => return Err("sslrootcert=system needs sslmode=verify-full".into()),
            None if requires_ssl.is_some_and(|it| it.starts_with('1')) => PgSslMode::Require,
            Some("disable") => PgSslMode::Disable,
            Some("allow") => PgSslMode::Allow,
            Some("prefer") | None => PgSslMode::Prefer,
            Some("require") => PgSslMode::Require,
            Some("verify-ca") => PgSslMode::VerifyCa,
            Some("verify-full") => PgSslMode::VerifyFull,
            Some(_) => {
                return Err(
                    "sslmode, or PGSSLMODE, is none of disable, allow, prefer, require, \
                    verify-ca and verify-full"
                        .into(),
                );
            }
        })
    }

    fn wanted(&self) -> Result<Wanted, String> {
        match self.get("target_session_attrs") {
            None | Some("any") => Ok(Wanted::Any),
            Some("read-write") => Ok(Wanted::ReadWrite),
            Some("primary") => Ok(Wanted::Primary),
            Some(_) => Err(
                "stepclock has to write, so target_session_attrs must be any, \
                read-write or primary"
                    .into(),
            ),
        }
    }

    fn timeout(&self, hosts: usize) -> Result<Option<Duration>, String> {
        let Some(seconds) = self.get("connect_timeout") else {
            return Ok((hosts > 1).then_some(TIMEOUT_OF_SEVERAL_HOSTS));
        };
        let seconds = seconds.trim().parse::<i32>();
        let seconds = seconds.map_err(|_| "connect_timeout is not a whole number of seconds")?;
        Ok((seconds > 0).then(|| Duration::from_secs(seconds.unsigned_abs().into())))
    }
}

/// libpq takes the URL's options in place of the variable's, and the driver takes both.
fn both_options(own: &str, variable: &str) -> Result<Option<String>, String> {
    let leads_elsewhere = |name| variable.contains(name) && !own.contains(name);
    if ["search_path", "search-path", "role"]
        .into_iter()
        .any(leads_elsewhere)
    {
        return Err("both options and PGOPTIONS are set; unset one of them".into());
    }
    Ok((!variable.is_empty()).then(|| "PGOPTIONS applies as well as the URL's options".into()))
}

/// Gives the root certificates that the server is to be verified with.
fn check_root(
    root: Option<PathBuf>,
    mode: PgSslMode,
    warnings: &mut Vec<String>,
) -> Result<Option<PathBuf>, String> {
    match (root, mode) {
        (None, PgSslMode::VerifyCa) => Err(
            "sslmode=verify-ca needs sslrootcert, or ~/.postgresql/root.crt; \
                verify-full trusts the system's roots"
                .into(),
        ),
        (Some(root), PgSslMode::Require) if !root.exists() => {
            warnings
                .push("the file of sslrootcert is missing, so the server is not verified".into());
            Ok(None)
        }
        (Some(root), PgSslMode::VerifyCa | PgSslMode::VerifyFull) if !root.exists() => {
            Err("the file of sslrootcert is missing".into())
        }
        (root, PgSslMode::Require | PgSslMode::VerifyCa | PgSslMode::VerifyFull) => Ok(root),
        // libpq would do without TLS if the server failed the check.
        _ => Ok(None),
    }
}

/// Where libpq looks when it is given no host: Debian and Red Hat have changed its default.
fn socket_folder() -> &'static str {
    let packaged = "/var/run/postgresql";
    if Path::new(packaged).is_dir() {
        packaged
    } else {
        "/tmp"
    }
}

impl Host {
    pub(super) fn is_socket(&self) -> bool {
        self.name.starts_with('/') && self.address.is_none()
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.name.contains(':') {
            return write!(f, "[{}]:{}", printable(&self.name), self.port);
        }
        write!(f, "{}:{}", printable(&self.name), self.port)
    }
}

/// The URL, without the password and the parameters.
impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hosts = Vec::from_iter(self.hosts.iter().map(Host::to_string)).join(",");
        let user = printable(&self.user);
        write!(f, "postgres://{user}@{hosts}/{}", printable(&self.database))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(url: &str, variables: &[(&str, &str)]) -> Result<Settings, String> {
        let variables =
            HashMap::<_, _>::from_iter(variables.iter().copied().chain([("HOME", "/nowhere")]));
        Settings::read(url, |name| variables.get(name).map(|it| it.to_string()))
    }

    #[test]
    fn a_url_is_read_as_libpq_reads_it_and_shown_without_its_password() {
        for (url, shown, password) in [
            (
                "postgres://ann:hunter2@db:6543/stacks",
                "ann@db:6543/stacks",
                "hunter2",
            ),
            (
                " postgresql://db:6543/s?user=ann&password=a+b%26\n",
                "ann@db:6543/s",
                "a+b&",
            ),
            (
                "postgres://ann:1?2#3@a,[::1]:1",
                "ann@a:5432,[::1]:1/ann",
                "1?2#3",
            ),
            (
                "postgres://ann@/s?host=/run/db&port=7",
                "ann@/run/db:7/s",
                "",
            ),
            (
                "postgres://%2Frun%2Fdb?user=ann@corp",
                "ann@corp@/run/db:5432/ann@corp",
                "",
            ),
        ] {
            let settings = read(url, &[]).unwrap();
            assert_eq!(settings.to_string(), format!("postgres://{shown}"));
            assert_eq!(settings.hosts[0].password, password);
        }
    }

    #[test]
    fn the_environment_fills_in_what_the_url_leaves_out() {
        let variables = [
            ("PGHOST", "a,b"),
            ("PGPORT", "7"),
            ("PGUSER", "bob"),
            ("PGTZ", "CET"),
        ];
        let settings = read("postgres://ann@", &variables).unwrap();
        assert_eq!(settings.to_string(), "postgres://ann@a:7,b:7/ann");
        assert_eq!(settings.warnings, ["PGTZ is ignored"]);
    }

    #[test]
    fn every_setting_that_is_not_honoured_is_named_in_the_url_and_in_the_environment() {
        let url = "postgres://ann@db/s";
        for &(keyword, variable, treatment) in SETTINGS {
            let in_url = read(&format!("{url}?{keyword}=hunter2"), &[]);
            for (name, result) in [
                (keyword, in_url),
                (variable, read(url, &[(variable, "hunter2")])),
            ] {
                let said = match treatment {
                    _ if name.is_empty() => continue,
                    Treatment::Honoured => continue,
                    Treatment::Refused(_) => result.err().unwrap(),
                    Treatment::Ignored(_) => result.unwrap().warnings.concat(),
                };
                assert!(
                    said.starts_with(name) && !said.contains("hunter2"),
                    "{said}"
                );
            }
        }
    }

    #[test]
    fn a_wrong_url_is_refused_and_not_quoted() {
        for url in [
            "mysql://ann:hunter2@db/stacks",
            "postgres:/ann:hunter2@db/stacks",
            "postgres://ann:hunter2@db:port/stacks",
            "postgres://ann:hunter2/x@db/stacks",
            "postgres://ann:12/hunter2@db/stacks",
            "postgres://ann:12/x?hunter2@db/stacks",
            "postgres://ann@db/stacks?sslmode=hunter2",
            "postgres://ann@db/stacks?sslmode=verify-ca",
            "postgres://ann@db/stacks?sslmode=require&sslrootcert=system",
            "postgres://ann@db/stacks?host=a,b,c&port=1,2",
            "postgres://ann@db/stacks?target_session_attrs=standby",
            "postgres://ann:hunter2@db/stacks?sslmod=require",
        ] {
            let error = read(url, &[]).err().unwrap();
            assert!(
                !error.contains("hunter2") && !error.contains('\n'),
                "{error}"
            );
        }
    }
}
