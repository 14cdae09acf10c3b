//! Every setting of libpq, up to version 18, and what becomes of it here.

use self::Treatment::{Honoured, Ignored, Refused};

#[derive(Clone, Copy)]
pub(super) enum Treatment {
    Honoured,
    /// It changes the destination or the protection, unless it has one of these values.
    Refused(&'static [&'static str]),
    /// It changes neither. It draws a warning, unless it has one of these values.
    Ignored(&'static [&'static str]),
}

/// The keyword in a URL, the environment variable, and the treatment. Either name may be empty.
pub(super) const SETTINGS: &[(&str, &str, Treatment)] = &[
    ("application_name", "PGAPPNAME", Honoured),
    ("connect_timeout", "PGCONNECT_TIMEOUT", Honoured),
    ("dbname", "PGDATABASE", Honoured),
    ("fallback_application_name", "", Honoured),
    ("host", "PGHOST", Honoured),
    ("hostaddr", "PGHOSTADDR", Honoured),
    ("options", "PGOPTIONS", Honoured),
    ("passfile", "PGPASSFILE", Honoured),
    ("password", "PGPASSWORD", Honoured),
    ("port", "PGPORT", Honoured),
    ("sslcert", "PGSSLCERT", Honoured),
    ("sslkey", "PGSSLKEY", Honoured),
    ("sslmode", "PGSSLMODE", Honoured),
    ("sslrootcert", "PGSSLROOTCERT", Honoured),
    ("target_session_attrs", "PGTARGETSESSIONATTRS", Honoured),
    ("user", "PGUSER", Honoured),
    (
        "channel_binding",
        "PGCHANNELBINDING",
        Refused(&["disable", "prefer"]),
    ),
    (
        "gssencmode",
        "PGGSSENCMODE",
        Refused(&["disable", "prefer"]),
    ),
    (
        "min_protocol_version",
        "PGMINPROTOCOLVERSION",
        Refused(&["3.0"]),
    ),
    ("oauth_client_id", "", Refused(&[])),
    ("oauth_client_secret", "", Refused(&[])),
    ("oauth_issuer", "", Refused(&[])),
    ("oauth_scope", "", Refused(&[])),
    ("replication", "", Refused(&["0", "false", "no", "off"])),
    ("require_auth", "PGREQUIREAUTH", Refused(&[])),
    ("requirepeer", "PGREQUIREPEER", Refused(&[])),
    ("scram_client_key", "", Refused(&[])),
    ("scram_server_key", "", Refused(&[])),
    ("service", "PGSERVICE", Refused(&[])),
    (
        "ssl_max_protocol_version",
        "PGSSLMAXPROTOCOLVERSION",
        Refused(&["TLSv1.3"]),
    ),
    (
        "ssl_min_protocol_version",
        "PGSSLMINPROTOCOLVERSION",
        Refused(&["TLSv1", "TLSv1.1", "TLSv1.2"]),
    ),
    ("sslcertmode", "PGSSLCERTMODE", Refused(&["allow"])),
    ("sslcrl", "PGSSLCRL", Refused(&[])),
    ("sslcrldir", "PGSSLCRLDIR", Refused(&[])),
    ("sslnegotiation", "PGSSLNEGOTIATION", Refused(&["postgres"])),
    ("sslpassword", "", Refused(&[])),
    ("sslsni", "PGSSLSNI", Refused(&["1"])),
    (
        "client_encoding",
        "PGCLIENTENCODING",
        Ignored(&["UTF8", "UTF-8", "utf8", "utf-8", "auto"]),
    ),
    ("gssdelegation", "PGGSSDELEGATION", Ignored(&["0"])),
    ("gsslib", "PGGSSLIB", Ignored(&[])),
    ("keepalives", "", Ignored(&["0"])),
    ("keepalives_count", "", Ignored(&[])),
    ("keepalives_idle", "", Ignored(&[])),
    ("keepalives_interval", "", Ignored(&[])),
    ("krbsrvname", "PGKRBSRVNAME", Ignored(&[])),
    (
        "load_balance_hosts",
        "PGLOADBALANCEHOSTS",
        Ignored(&["disable"]),
    ),
    (
        "max_protocol_version",
        "PGMAXPROTOCOLVERSION",
        Ignored(&["3.0"]),
    ),
    ("sslcompression", "PGSSLCOMPRESSION", Ignored(&["0"])),
    ("sslkeylogfile", "", Ignored(&[])),
    ("tcp_user_timeout", "", Ignored(&["0"])),
    ("", "PGDATESTYLE", Ignored(&[])),
    ("", "PGGEQO", Ignored(&[])),
    ("", "PGTZ", Ignored(&[])),
];

/// The keyword, if libpq has it.
pub(super) fn find(name: &str) -> Option<&'static str> {
    let mut keywords = SETTINGS.iter().map(|&(keyword, ..)| keyword);
    keywords.find(|keyword| *keyword == name && !name.is_empty())
}
