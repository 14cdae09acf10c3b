//! Connecting as `psql` does, beside the real one.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use stepclock_test_support::postgres::{Server, free_port, succeed};
use stepclock_test_support::sandbox::Running;

use crate::site::{Site, WAITING, refusal, until};

const ONCE: &str =
    "resources: {it: {type: Local::Command, properties: {command: echo ran >>runs}}}";

fn authority(name: &str) -> CertifiedIssuer<'static, KeyPair> {
    let mut parameters = CertificateParams::default();
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    parameters
        .distinguished_name
        .push(rcgen::DnType::CommonName, name);
    CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap()
}

/// A server whose certificate is for another host, and is signed by `right.pem`.
fn site_with_tls() -> Site {
    let right = authority("right");
    let key = KeyPair::generate().unwrap();
    let parameters = CertificateParams::new(["elsewhere.invalid".to_owned()]).unwrap();
    let certificate = parameters.signed_by(&key, &right).unwrap();
    let mut server = Server::start();
    for (name, pem) in [
        ("server.crt", certificate.pem()),
        ("server.key", key.serialize_pem()),
    ] {
        let path = server.data().join(name);
        fs::write(&path, pem).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
        server.give(&path);
    }
    server.sql("ALTER SYSTEM SET ssl = on");
    server.crash();
    server.resume();
    let site = Site::on(server);
    site.write("right.pem", &right.pem());
    site.write("wrong.pem", &authority("wrong").pem());
    fs::set_permissions(site.path(""), fs::Permissions::from_mode(0o755)).unwrap();
    site
}

#[test]
#[ignore = "needs PostgreSQL"]
fn it_connects_exactly_when_psql_does() {
    let site = site_with_tls();
    let url = site.server.url();
    let port = site.server.port();
    let closed = free_port();
    let cases = [
        (format!("{url}?sslmode=require"), None, true),
        (
            format!("{url}?sslmode=require&sslrootcert=right.pem"),
            None,
            true,
        ),
        (
            format!("{url}?sslmode=require&sslrootcert=wrong.pem"),
            None,
            false,
        ),
        (
            format!("{url}?sslmode=verify-ca"),
            Some(("PGSSLROOTCERT", "right.pem")),
            true,
        ),
        (
            format!("{url}?sslmode=verify-ca&sslrootcert=wrong.pem"),
            Some(("SSL_CERT_FILE", "right.pem")),
            false,
        ),
        (
            format!("{url}?sslmode=verify-full&sslrootcert=right.pem"),
            None,
            false,
        ),
        (url.clone(), Some(("PGSSLMODE", "verify_full")), false),
        (url.clone(), Some(("PGCHANNELBINDING", "require")), false),
        (url.clone(), Some(("PGSERVICE", "none")), false),
        (
            format!("{url}?connect_timeout=10&channel_binding=prefer&keepalives=1"),
            None,
            true,
        ),
        (
            format!("postgres://stepclock@127.0.0.1:{closed},127.0.0.1:{port}/postgres"),
            None,
            true,
        ),
        (
            format!(
                "postgres://stepclock@elsewhere.invalid:{port}/postgres?sslmode=verify-full&sslrootcert=right.pem"
            ),
            Some(("PGHOSTADDR", "127.0.0.1")),
            true,
        ),
        (
            format!("postgres://stepclock@/postgres?host=127.0.0.1&port={port}"),
            None,
            true,
        ),
    ];
    for (url, variable, connects) in cases {
        let mut psql = site.server.program("psql");
        psql.args(["-Xc", "SELECT 1", &url])
            .current_dir(site.path(""));
        let mut ours = site.command("list");
        ours.env("STEPCLOCK_STATE", &url);
        for mut command in [psql, ours] {
            let output = command.envs(variable).output().unwrap();
            assert_eq!(
                output.status.success(),
                connects,
                "{url} {variable:?} {output:?}"
            );
        }
    }
    let wrong = format!("list --state {url}?sslmode=verify-ca&sslrootcert=wrong.pem");
    assert!(
        refusal(&mut site.command(&wrong))
            .0
            .contains("not signed by a trusted authority")
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_worker_runs_a_stack_through_a_verified_connection() {
    let site = site_with_tls();
    let url = format!(
        "{}?sslmode=verify-ca&sslrootcert=right.pem",
        site.server.url()
    );
    let _worker = site.worker("one", &["--state", &url]);
    site.write("stack.yaml", ONCE);
    site.run(&format!("up --on-workers -t 60 --state {url}"));
    let plain = "SELECT count(*) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)
        WHERE application_name = 'one' AND NOT ssl";
    assert_eq!(site.server.sql(plain), "0");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_waiting_stack_goes_on_when_a_standby_is_promoted() {
    let mut site = Site::new();
    let standby = site.server.standby();
    let hosts = format!(
        "127.0.0.1:{},127.0.0.1:{}",
        standby.port(),
        site.server.port()
    );
    let url = format!("postgres://stepclock@{hosts}/postgres?target_session_attrs=read-write");
    let _worker = site.worker("one", &["--state", &url]);
    site.write("stack.yaml", WAITING);
    site.run(&format!("up --on-workers -d --state {url}"));
    site.token("default");
    let written = site.server.sql("SELECT pg_current_wal_lsn()");
    until(|| standby.sql(&format!("SELECT pg_last_wal_replay_lsn() >= '{written}'")) == "t");

    site.server.crash();
    standby.sql("SELECT pg_promote()");
    let endpoint = site.run(&format!("output url --reveal --state {url}"));
    site.run(&format!("signal -t 60 {}", endpoint.trim()));
    until(|| {
        site.run(&format!("list --state {url}"))
            .contains("CREATE_COMPLETE")
    });
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer"]
fn pgbouncer_in_session_mode_works_with_its_defaults() {
    let site = Site::new();
    let port = free_port();
    site.write("users", "\"stepclock\" \"\"");
    let settings = format!(
        "[databases]\n* = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
         listen_port = {port}\nunix_socket_dir =\nauth_type = trust\nauth_file = users",
        site.server.port()
    );
    site.write("pgbouncer.ini", &settings);
    fs::set_permissions(site.path(""), fs::Permissions::from_mode(0o755)).unwrap();
    let mut command = Command::new("/usr/sbin/pgbouncer");
    if rustix::process::geteuid().is_root() {
        command.args(["-u", "nobody"]);
    }
    command
        .arg("pgbouncer.ini")
        .current_dir(site.path(""))
        .stdin(Stdio::null());
    let mut pgbouncer = Running::new(command);
    pgbouncer.read_until("process up");

    let url = format!("postgres://stepclock@127.0.0.1:{port}/postgres");
    let _worker = site.worker("one", &["--state", &url]);
    site.write("stack.yaml", ONCE);
    site.run(&format!("up --on-workers -t 60 --state {url}"));
    assert_eq!(fs::read_to_string(site.path("runs")).unwrap(), "ran\n");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_new_schema_does_not_fork_the_state_and_a_narrow_encoding_is_refused() {
    let site = Site::new();
    site.write("stack.yaml", ONCE);
    succeed(&mut site.command("up"));
    site.server.sql("CREATE SCHEMA stepclock");
    succeed(&mut site.command("up"));
    assert_eq!(fs::read_to_string(site.path("runs")).unwrap(), "ran\n");

    site.server
        .sql("CREATE DATABASE narrow ENCODING 'LATIN1' TEMPLATE template0");
    let list = format!("list --state {}?dbname=narrow", site.server.url());
    assert!(refusal(&mut site.command(&list)).0.contains("LATIN1"));
}
