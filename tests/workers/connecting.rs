//! Getting in, and being refused.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use rcgen::generate_simple_self_signed;
use stepclock_test_support::postgres::{Server, free_port, succeed};

use crate::site::{Site, refusal, stepclock};

#[test]
fn a_wrong_url_is_one_line_with_no_password_and_makes_no_folder() {
    let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
    fs::write(folder.path().join("stack.yaml"), "resources: {}").unwrap();
    for (url, words, code) in [
        (
            "postgres://ann:hunter2@127.0.0.1:PORT/db",
            "cannot reach postgres://",
            1,
        ),
        (
            "postgres://ann:hunter2@127.0.0.1:x/db",
            "invalid port number",
            2,
        ),
        (
            "postgres://ann:hunter2@127.0.0.1:PORT/db?ssl=on",
            "sslmode",
            2,
        ),
        (
            "mysql://ann:hunter2@127.0.0.1:PORT/db",
            "it must start with postgres:// or postgresql://",
            2,
        ),
        (
            "host=127.0.0.1 port=PORT password=hunter2",
            "it must start with postgres:// or postgresql://",
            2,
        ),
    ] {
        let url = url.replace("PORT", &port.to_string());
        for line in ["up", "status", "list", "serve --listen 0"] {
            let (said, exit) = refusal(stepclock(folder.path(), &url).args(line.split(' ')));
            assert!(
                said.contains(words) && !said.contains("hunter2"),
                "{line}: {said}"
            );
            assert_eq!(exit, code, "{line}: {said}");
        }
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn workers_need_postgres_and_list_does_not() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("stack.yaml"), "resources: {}").unwrap();
    let command = |line: &str| {
        let mut command = stepclock(folder.path(), "state");
        command.args(line.split(' '));
        command
    };
    assert_eq!(succeed(&mut command("list")), "");
    for line in ["serve --listen 0", "up --on-workers"] {
        assert!(
            refusal(&mut command(line)).0.contains("PostgreSQL"),
            "{line}"
        );
    }
    for line in ["up --name b", "up --name a", "up --name c", "down --name c"] {
        succeed(&mut command(line));
    }
    assert_eq!(
        succeed(&mut command("list")),
        "a  CREATE_COMPLETE\nb  CREATE_COMPLETE\n"
    );
    assert!(succeed(&mut command("list --all")).ends_with("c  DELETE_COMPLETE\n"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn ten_processes_make_the_tables_once_and_a_later_format_is_refused() {
    let site = Site::new();
    let starters = [(); 10].map(|()| site.command("list").stdout(Stdio::null()).spawn().unwrap());
    assert!(starters.map(|mut one| one.wait().unwrap().success()) == [true; 10]);
    assert_eq!(site.server.sql("SELECT version FROM format"), "2");

    let mut worker = site.worker("one", &["--lease=2s"]);
    site.server.sql("INSERT INTO format VALUES (99)");
    let url = site.server.url().replace('@', ":hunter2@");
    let (said, _) = refusal(site.command("list").env("STEPCLOCK_STATE", url));
    assert!(
        said.contains("has format 99") && !said.contains("hunter2"),
        "{said}"
    );
    assert!(
        worker.until_logged("stopped")["reason"]
            .to_string()
            .contains("upgrade stepclock")
    );
    assert_eq!(worker.child.wait().unwrap().code(), Some(1));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_password_comes_from_the_usual_places_and_a_certificate_is_verified() {
    let mut server = Server::start();
    let [own, other] = [(); 2].map(|()| generate_simple_self_signed(["127.0.0.1".into()]).unwrap());
    for (name, pem) in [
        ("server.crt", own.cert.pem()),
        ("server.key", own.signing_key.serialize_pem()),
    ] {
        let path = server.data().join(name);
        fs::write(&path, pem).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
        server.give(&path);
    }
    server.sql("ALTER SYSTEM SET ssl = on");
    server.sql("CREATE ROLE ann LOGIN PASSWORD 'hunter/2'");
    server.sql("CREATE DATABASE stacks OWNER ann");
    server.crash();
    server.resume();

    let (port, site) = (server.port(), Site::on(server));
    site.write("own.pem", &own.cert.pem());
    site.write("other.pem", &other.cert.pem());
    let list = |user: &str, root: &str| {
        let tls = format!("sslmode=verify-full&sslrootcert={root}");
        site.command(&format!(
            "list --state postgres://{user}@127.0.0.1:{port}/stacks?{tls}"
        ))
    };
    succeed(&mut list("ann:hunter%2F2", "own.pem"));
    succeed(list("ann", "own.pem").env("PGPASSWORD", "hunter/2"));
    for (mut command, words) in [
        (
            list("ann:hunter3", "own.pem"),
            "password authentication failed",
        ),
        (list("ann:hunter%2F2", "other.pem"), "certificate"),
    ] {
        let (said, _) = refusal(&mut command);
        assert!(said.contains(words) && !said.contains("hunter"), "{said}");
    }
    site.write(".pgpass", &format!("127.0.0.1:{port}:*:ann:hunter/2\n"));
    fs::set_permissions(site.path(".pgpass"), fs::Permissions::from_mode(0o600)).unwrap();
    succeed(&mut list("ann", "own.pem"));
}
