//! The example that configures nginx from Consul.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::thread;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;
use stepclock_test_support::consul::{Agent, request};
use stepclock_test_support::load::under_load;
use stepclock_test_support::sandbox::Sandbox;

use crate::consul::register;
use crate::project::{Project, until};

/// Starts a server that answers with its name, for as long as the test runs.
fn backend(name: &'static str) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut head = BufReader::new(&stream).lines().map_while(Result::ok);
            head.find(String::is_empty);
            let _ = write!(stream, "HTTP/1.0 200 OK\r\n\r\n{name}");
        }
    });
    port
}

fn get(port: u16, path: &str) -> String {
    let reply = request(port, &format!("GET {path}"), "").unwrap();
    reply.body
}

#[track_caller]
fn until_served(port: u16, path: &str, body: &str) {
    until(|| get(port, path), |served| served == body);
}

#[test]
#[ignore = "needs Consul and nginx"]
#[allow(
    clippy::disallowed_methods,
    reason = "the edits are spread over a second"
)]
fn nginx_follows_consul_through_bursts_mistakes_and_an_outage() {
    let mut agent = Agent::new(&[]);
    let project = Project::with(&agent, Sandbox::with_examples());
    // At the level `notice`, nginx logs each reload.
    let unpack = "cp examples/stacks/consul/stack.yaml examples/stacks/consul/seed.sh . &&
        sed 's/error_log stderr/& notice/' examples/stacks/consul/nginx.conf.j2 >nginx.conf.j2";
    project.run(unpack).exits(0);
    let reloads = || {
        let log = project.run("stepclock logs proxy").stdout;
        log.matches("(SIGHUP) received").count()
    };
    let [one, two, green] = [("one", "blue"), ("two", "blue"), ("green", "green")]
        .map(|it| json!({"ID": it.0, "Service": format!("shop-{}", it.1), "Port": backend(it.0)}));

    // A missing key is named, and nothing is written or started without it.
    let up = project.start("stepclock up 2>progress");
    project.until_status(|status| status.contains(r#"waiting for key("shop/live")"#));
    assert_eq!(project.read("nginx.conf"), "");
    project.run("./seed.sh").exits(0);
    let url = || project.run("stepclock output url").stdout;
    until(url, |url| url.starts_with("http"));
    let port = url().trim().rsplit(':').next().unwrap().parse().unwrap();
    assert_eq!(get(port, "/motd"), "Hello from blue");

    // It follows the health of the service that a key names.
    register(&agent, "a", one.clone(), "passing");
    register(&agent, "a", two.clone(), "critical");
    register(&agent, "a", green.clone(), "passing");
    until_served(port, "/", "one");
    register(&agent, "a", two, "passing");
    register(&agent, "a", one, "critical");
    until_served(port, "/", "two");
    let is_lean = |config: &str| config.matches("server 127").count() == 1;
    until(|| project.read("nginx.conf"), is_lean);

    under_load(port, || {
        agent.put("shop/live", "green");
        until_served(port, "/", "green");
        until_served(port, "/motd", "Hello from green");

        // Twenty edits in a second. On a busy machine they take longer, and may settle between.
        let (before, began) = (reloads(), std::time::Instant::now());
        for edit in 1..=20 {
            thread::sleep(Duration::from_millis(50));
            agent.put("shop/green/motd", &format!("edit {edit}"));
        }
        until_served(port, "/motd", "edit 20");
        let (reloads, took) = (reloads() - before, began.elapsed());
        assert!(
            (1..=took.as_millis() / 200).contains(&(reloads as u128)),
            "{reloads} in {took:?}"
        );

        // An invalid config leaves the old file, and the next good one recovers.
        let good = project.read("nginx.conf");
        agent.put("shop/max_body", "plenty");
        project.until_status(|status| status.contains("\"client_max_body_size\" directive"));
        assert_eq!(project.read("nginx.conf"), good);
        agent.put("shop/max_body", "2m");
        agent.put("shop/headers/X-Mended", "yes");
        let head = || request(port, "GET /", "").unwrap().head;
        until(head, |head| head.contains("X-Mended: yes"));
        project.until_status(|status| !status.contains("client_max_body_size"));

        // So does an outage.
        let good = project.read("nginx.conf");
        agent.stop();
        project.until_status(|status| status.contains("connection refused"));
        assert_eq!(project.read("nginx.conf"), good);
    });

    // Consul comes back with no data, and counts its index from the start.
    assert!(agent.start());
    project.until_status(|status| status.contains(r#"key("shop/live")"#));
    register(&agent, "a", green, "passing");
    agent.put("shop/green/motd", "back again");
    agent.put("shop/live", "green");
    until_served(port, "/motd", "back again");
    until_served(port, "/", "green");

    up.kill(Signal::INT);
    up.finish();
    assert!(request(port, "GET /", "").is_err());
    project
        .run("stepclock down && test ! -e nginx.conf")
        .exits(0);
}
