//! An empty schema, and the ways to fill it.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use serde_json::json;
use stepclock_benches::Summary;
use stepclock_test_support::postgres::{Server, succeed};
use stepclock_test_support::worker::Worker;
use tempfile::TempDir;

pub(crate) struct Site<'a> {
    server: &'a Server,
    stepclock: &'a Path,
    url: String,
    folder: TempDir,
}

impl<'a> Site<'a> {
    pub(crate) fn new(server: &'a Server, stepclock: &'a Path) -> Self {
        Self {
            server,
            stepclock,
            url: server.fresh_url(),
            folder: tempfile::tempdir().unwrap(),
        }
    }

    fn on(&self, machine: &str) -> Command {
        let mut command = Command::new(self.stepclock);
        command.env_clear().current_dir(self.folder.path());
        command.env("STEPCLOCK_STATE", &self.url);
        command
            .env("STEPCLOCK_FOLDER", machine)
            .env("PGAPPNAME", machine);
        command
    }

    pub(crate) fn worker(&self, machine: &str, options: &[&str]) -> Worker {
        Worker::start(self.on(machine), &[options, &["--quiet"]].concat())
    }

    pub(crate) fn sql(&self, sql: &str) -> String {
        let output = succeed(self.server.psql().args(["-d", &self.url, "-c", sql]));
        output.trim().to_owned()
    }

    /// Submits stacks that wait for so many signals. All but the first are copies of its row.
    pub(crate) fn submit(&self, prefix: &str, stacks: usize, signals: usize) {
        let properties =
            json!({"handle": {"get_resource": "ready"}, "count": signals, "timeout": 3600});
        let stack = json!({"resources": {
            "ready": {"type": "OS::Heat::WaitConditionHandle"},
            "wait": {"type": "OS::Heat::WaitCondition", "properties": properties},
        }});
        fs::write(self.folder.path().join("stack.yaml"), stack.to_string()).unwrap();
        succeed(
            self.on("client")
                .args(["up", "--on-workers", "-d", "--name", prefix]),
        );
        self.sql(&format!(
            "INSERT INTO wishes SELECT stack || n, version, record, on_workers
            FROM wishes, generate_series(2, {stacks}) AS n WHERE stack = '{prefix}'"
        ));
    }

    /// Gives the name and the token of each, once so many stacks have said what they wait for.
    pub(crate) fn until_waiting(&self, count: usize) -> Vec<(String, String)> {
        let waiting = "FROM notes JOIN handles USING (stack) WHERE record <> '{}'";
        while self.sql(&format!("SELECT count(*) {waiting}")) != count.to_string() {
            std::thread::sleep(Duration::from_millis(200));
        }
        let rows = self.sql(&format!("SELECT stack, token {waiting}"));
        let rows = rows.lines().map(|row| row.split_once('|').unwrap());
        rows.map(|(stack, token)| (stack.into(), token.into()))
            .collect()
    }

    /// Prepared inserts of one row. Gives the nanoseconds for each, and their median latency.
    pub(crate) fn pgbench(&self, clients: usize, each: usize) -> (f64, f64) {
        let folder = tempfile::tempdir().unwrap();
        self.server.give(folder.path());
        let record = r#"{"signal": {"status": "SUCCESS", "id": "web-1", "data": "10.0.0.7"}}"#;
        let insert = format!("INSERT INTO plain (record) VALUES ('{record}');");
        fs::write(folder.path().join("insert.sql"), insert).unwrap();
        let mut pgbench = self.server.program("pgbench");
        pgbench.current_dir(folder.path());
        pgbench.args(["-n", "-M", "prepared", "-f", "insert.sql", "--log"]);
        pgbench.args([
            format!("-c{clients}"),
            format!("-t{each}"),
            self.server.url(),
        ]);
        let report = succeed(&mut pgbench);
        let rate = report.lines().find_map(|line| line.strip_prefix("tps = "));
        let rate: f64 = rate.unwrap().split(' ').next().unwrap().parse().unwrap();

        let mut files = fs::read_dir(folder.path())
            .unwrap()
            .map(|file| file.unwrap().path());
        let log = files.find(|path| !path.ends_with("insert.sql")).unwrap();
        let log = fs::read_to_string(log).unwrap();
        let micros = log
            .lines()
            .map(|line| line.split(' ').nth(2).unwrap().parse::<f64>().unwrap());
        let latencies = Vec::from_iter(micros.map(|micros| micros * 1e3));
        assert_eq!(latencies.len(), clients * each);
        (1e9 / rate, Summary::of(latencies).median)
    }
}
