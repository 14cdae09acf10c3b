//! A PostgreSQL of a test's own, on a free loopback port.

use std::hash::{BuildHasher, RandomState};
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{env, fs, thread};

use tempfile::TempDir;

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

/// `stepclock` needs no password. Any other role does.
const ACCESS: &str = "
host all stepclock 127.0.0.1/32 trust
host replication stepclock 127.0.0.1/32 trust
host all all 127.0.0.1/32 scram-sha-256
";

pub struct Server {
    folder: TempDir,
    is_root: bool,
    port: u16,
    settings: Vec<String>,
    process: Option<Child>,
    schemas: AtomicUsize,
}

impl Server {
    /// One that never waits for the disk. What it has committed still survives its own crash.
    pub fn start() -> Self {
        Self::start_with(&["fsync=off"])
    }

    fn without_data(settings: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let server = Self {
            is_root: folder.path().metadata().unwrap().uid() == 0,
            folder,
            port: free_port(),
            settings: settings.iter().map(|&setting| setting.into()).collect(),
            process: None,
            schemas: AtomicUsize::new(0),
        };
        server.give(server.folder.path());
        server
    }

    /// A copy that follows this server, and takes only reads until it is promoted.
    pub fn standby(&self) -> Self {
        let mut standby = self.copy(&["fsync=off"]);
        standby.resume();
        standby
    }

    /// A copy that follows this server, and stays in recovery without taking connections.
    pub fn cold_standby(&self) -> Self {
        let mut standby = self.copy(&["fsync=off", "hot_standby=off"]);
        standby.run_until("entering standby mode");
        standby
    }

    fn copy(&self, settings: &[&str]) -> Self {
        let standby = Self::without_data(settings);
        let options = ["-D", "data", "-R", "-N", "-c", "fast", "-d", &self.url()];
        succeed(standby.program("pg_basebackup").args(options));
        standby
    }

    pub fn start_with(settings: &[&str]) -> Self {
        let mut server = Self::without_data(settings);
        let options = [
            "-D",
            "data",
            "-U",
            "stepclock",
            "-E",
            "UTF8",
            "--no-locale",
            "-N",
        ];
        succeed(server.program("initdb").args(options));
        fs::write(server.data().join("pg_hba.conf"), ACCESS).unwrap();
        server.resume();
        server
    }

    /// Its data folder.
    pub fn data(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    /// Makes a file the server's own.
    pub fn give(&self, path: &Path) {
        if self.is_root {
            std::os::unix::fs::chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
        }
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn url(&self) -> String {
        format!("postgres://stepclock@127.0.0.1:{}/postgres", self.port)
    }

    /// The URL of a new, empty schema.
    pub fn fresh_url(&self) -> String {
        let schema = format!("test{}", self.schemas.fetch_add(1, Relaxed));
        self.sql(&format!("CREATE SCHEMA {schema}"));
        format!("{}?options=-csearch_path%3D{schema}", self.url())
    }

    /// What `psql` prints, with no headings.
    pub fn sql(&self, sql: &str) -> String {
        succeed(self.psql().args(["-c", sql])).trim().to_owned()
    }

    pub fn psql(&self) -> Command {
        let mut psql = self.program("psql");
        psql.args(["-XAtq", "-v", "ON_ERROR_STOP=1", "-d", &self.url()]);
        psql
    }

    /// One of PostgreSQL's programs, which sees none of the caller's `PG` variables.
    pub fn program(&self, name: &str) -> Command {
        let mut command = Command::new(programs().join(name));
        command.env_clear().current_dir(self.folder.path());
        if self.is_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    /// Stops it with no checkpoint and no goodbye, as a crash would.
    pub fn crash(&mut self) {
        if let Some(mut process) = self.process.take() {
            let stop = ["stop", "-D", "data", "-m", "immediate", "-W"];
            let _ = self.program("pg_ctl").args(stop).output();
            let _ = process.wait();
        }
    }

    /// Starts it on its port, and waits until it is ready.
    pub fn resume(&mut self) {
        self.run_until("ready to accept");
    }

    fn run_until(&mut self, logged: &str) {
        let mut command = self.program("postgres");
        command.args(["-D", "data", "-h", "127.0.0.1", "-k", "", "-p"]);
        command.arg(self.port.to_string());
        command.args(self.settings.iter().flat_map(|setting| ["-c", setting]));
        let process = (self.process).insert(command.stderr(Stdio::piped()).spawn().unwrap());
        let mut lines = BufReader::new(process.stderr.take().unwrap()).lines();
        let mut log = String::new();
        while !log.contains(logged) {
            let line = lines
                .next()
                .unwrap_or_else(|| panic!("postgres ended:\n{log}"));
            log += &(line.unwrap() + "\n");
        }
        thread::spawn(move || lines.count());
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.crash();
    }
}

/// Below the range that the system hands out, so that it stays free while its server is down.
pub fn free_port() -> u16 {
    let random = RandomState::new();
    let mut ports = (0..).map(|attempt: u32| 20_000 + (random.hash_one(attempt) % 12_000) as u16);
    ports
        .find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok())
        .unwrap()
}

/// Debian keeps the server's programs off the `PATH`.
fn programs() -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten();
    let debian = versions.flatten().map(|version| version.path().join("bin"));
    let path = env::var_os("PATH").unwrap_or_default();
    let mut folders = debian.chain(env::split_paths(&path));
    let found = folders.find(|folder| folder.join("initdb").exists());
    found.expect("PostgreSQL is not installed")
}

#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?}: {stderr}");
    String::from_utf8(output.stdout).unwrap()
}
