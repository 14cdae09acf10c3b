//! A database's URL, and how to name it without its password.

use sqlx::ConnectOptions;
use sqlx::postgres::PgConnectOptions;
use stepclock_resources::text::printable;
use url::Url;

use crate::error::StoreError;

/// The driver ignores any other, and a misspelt `sslmode` must not pass in silence.
const PARAMETERS: [&str; 12] = [
    "application_name",
    "dbname",
    "host",
    "hostaddr",
    "options",
    "password",
    "port",
    "sslcert",
    "sslkey",
    "sslmode",
    "sslrootcert",
    "user",
];

const ESCAPE: &str = "in a password, write / ? # @ % as %2F %3F %23 %40 %25";

/// Reads the environment and `.pgpass` too, so it blocks. No error quotes any of the URL, since a
/// password that is not escaped may have ended up in any part of it.
pub(super) fn parse(text: &str) -> Result<PgConnectOptions, StoreError> {
    let refuse = |why: String| Err(StoreError::Url(why));
    let text = text.trim();
    if !text.starts_with("postgres://") && !text.starts_with("postgresql://") {
        return refuse("it must start with postgres:// or postgresql://".into());
    }
    let url = match Url::parse(text) {
        Ok(url) => url,
        Err(error) => return refuse(format!("{error}; {ESCAPE}")),
    };
    if url.fragment().is_some() || url.path().contains('@') {
        return refuse(format!("it has a stray # or @; {ESCAPE}"));
    }
    if !url
        .query_pairs()
        .all(|(key, _)| PARAMETERS.contains(&&*key))
    {
        let known = PARAMETERS.join(", ");
        return refuse(format!("it has a parameter that is none of {known}"));
    }
    let Ok(mut options) = PgConnectOptions::from_url(&url) else {
        return refuse(
            "port, hostaddr or sslmode has a wrong value, or an escape is not UTF-8; \
             sslmode is disable, allow, prefer, require, verify-ca or verify-full"
                .into(),
        );
    };
    if options.get_application_name().is_none() {
        options = options.application_name("stepclock");
    }
    Ok(options
        .statement_cache_capacity(200)
        .disable_statement_logging())
}

pub(super) fn shown(options: &PgConnectOptions) -> String {
    let (user, port) = (options.get_username(), options.get_port());
    let host = (options.get_socket()).map_or(options.get_host().into(), |at| at.to_string_lossy());
    let database = options.get_database().unwrap_or(user);
    printable(&format!("postgres://{user}@{host}:{port}/{database}")).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_shown_without_its_password() {
        for url in [
            "postgres://ann:hunter2@db:6543/stacks",
            " postgresql://db:6543/stacks?user=ann&password=hunter2&sslmode=verify-full\n",
        ] {
            assert_eq!(shown(&parse(url).unwrap()), "postgres://ann@db:6543/stacks");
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
            "postgres://ann:12?hunter2@db/stacks",
            "postgres://ann:12#hunter2@db/stacks",
            "postgres://ann@db/stacks?sslmode=hunter2",
            "postgres://ann:hunter2@db/stacks?sslmod=require",
        ] {
            let error = parse(url).unwrap_err().to_string();
            assert!(
                !error.contains("hunter2") && !error.contains('\n'),
                "{error}"
            );
        }
    }
}
