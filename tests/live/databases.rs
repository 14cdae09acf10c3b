//! `postgres://` and `redis://` targets, against the real servers.

use std::net::TcpListener;
use std::thread;

use stepclock_test_support::postgres::Server;
use stepclock_test_support::sandbox::{Ran, Running, Sandbox};

fn check(target: &str) -> Ran {
    Sandbox::new().run(&format!("stepclock wait --once '{target}'"))
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port()
}

fn redis(sandbox: &Sandbox, port: u16, options: &str) -> Running {
    let server = sandbox.start(&format!(
        "redis-server --bind 127.0.0.1 --port {port} --logfile log {options}"
    ));
    sandbox
        .run(&format!("stepclock wait -t 60 127.0.0.1:{port}"))
        .exits(0);
    server
}

#[test]
fn a_proxy_with_nothing_behind_it_is_no_database() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || for _connection in listener.incoming() {});
    check(&address.to_string()).exits(0);
    for scheme in ["postgres", "postgresql", "redis"] {
        let ran = check(&format!("{scheme}://app:hunter2@{address}/db"));
        assert_ne!(ran.says("app:***@").never_says("hunter2").code, Some(0));
    }
}

#[test]
fn what_a_database_target_cannot_honour_is_refused() {
    for (target, advice) in [
        (
            "postgres://app:hunter2@127.0.0.1:1/db?sslmode=require",
            "leave sslmode out",
        ),
        (
            "postgres://127.0.0.1:1/db?host=/run",
            "host= is not supported",
        ),
        ("postgres:///db", "the host is missing"),
        ("rediss://127.0.0.1:1", "over TLS is not supported"),
    ] {
        check(target).exits(2).says(advice).never_says("hunter2");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_is_ready_for_anyone_but_not_while_it_recovers() {
    let primary = Server::start();
    let address = |server: &Server| format!("127.0.0.1:{}", server.port());
    for login in ["", "stepclock@", "nobody:wrong@"] {
        check(&format!(
            "postgres://{login}{}/no_such_database",
            address(&primary)
        ))
        .exits(0);
    }

    let recovering = primary.cold_standby();
    let target = format!("postgres://{}", address(&recovering));
    check(&address(&recovering)).exits(0);
    assert_ne!(check(&target).says("the database system is").code, Some(0));
    let gone = Sandbox::new().run(&format!("stepclock wait --once --gone {target}"));
    assert_ne!(gone.code, Some(0));
}

#[test]
#[ignore = "needs Redis"]
fn redis_is_ready_without_a_password_but_not_while_it_loads() {
    let sandbox = Sandbox::new();
    let port = free_port();
    let server = redis(
        &sandbox,
        port,
        "--requirepass hunter2 --enable-debug-command yes",
    );
    for login in ["", ":wrong@", ":hunter2@", "default:hunter2@"] {
        check(&format!("redis://{login}127.0.0.1:{port}/0"))
            .exits(0)
            .never_says("hunter2");
    }
    sandbox.get(&format!(
        "printf 'debug populate 100000\\nsave\\n' | REDISCLI_AUTH=hunter2 redis-cli -p {port}"
    ));
    drop(server);

    // Each key then takes 10 ms to load.
    let slowly = "--key-load-delay 10000 --loading-process-events-interval-bytes 1024";
    for (options, login) in [("", ""), ("--requirepass hunter2", ":hunter2@")] {
        let port = free_port();
        let _server = redis(&sandbox, port, &format!("{slowly} {options}"));
        assert_ne!(
            check(&format!("redis://{login}127.0.0.1:{port}"))
                .says("LOADING")
                .code,
            Some(0)
        );
    }
}
