//! A database, a folder, and the machines that share them.

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::Duration;
use std::{env, fs};

use serde_json::Value;
use stepclock::TaskRunner;
use stepclock_test_support::postgres::{Server, succeed};
use stepclock_test_support::worker::{PATIENCE, Worker};
use tempfile::TempDir;

pub(crate) const WAITING: &str = "
resources:
  ready: {type: OS::Heat::WaitConditionHandle}
  wait:
    type: OS::Heat::WaitCondition
    properties: {handle: {get_resource: ready}, timeout: 1h}
outputs:
  url: {value: {get_attr: [ready, endpoint]}}
  data: {value: {get_attr: [wait, data]}}
";

pub(crate) struct Site {
    pub(crate) server: Server,
    folder: TempDir,
}

/// The program, with nothing from the environment that could lead it to another database.
pub(crate) fn stepclock(folder: &Path, url: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_stepclock"));
    command
        .env_clear()
        .env("PATH", env::var_os("PATH").unwrap());
    command.env("HOME", folder).env("STEPCLOCK_STATE", url);
    command.current_dir(folder).stdin(Stdio::null());
    command
}

/// The one line with which a command fails, and its exit status.
#[track_caller]
pub(crate) fn refusal(command: &mut Command) -> (String, i32) {
    let Output { status, stderr, .. } = command.output().unwrap();
    let stderr = String::from_utf8(stderr).unwrap();
    assert_eq!(stderr.lines().count(), 1, "{stderr}");
    (stderr, status.code().unwrap())
}

/// Looks again and again, since another process's progress cannot be waited for.
#[track_caller]
pub(crate) fn until(mut is_so: impl FnMut() -> bool) {
    let look = TaskRunner::new(async |cx| {
        while !is_so() {
            cx.sleep(Duration::from_millis(100)).await?;
        }
        stepclock::ok(())
    });
    look.timeout(PATIENCE).run().unwrap();
}

impl Site {
    pub(crate) fn new() -> Self {
        Self::on(Server::start())
    }

    pub(crate) fn on(server: Server) -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { server, folder }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// A command on the client's machine. The arguments are separated by spaces.
    pub(crate) fn command(&self, line: &str) -> Command {
        let mut command = stepclock(self.folder.path(), &self.server.url());
        command.args(line.split_whitespace());
        command
    }

    #[track_caller]
    pub(crate) fn run(&self, line: &str) -> String {
        succeed(&mut self.command(line))
    }

    pub(crate) fn status(&self, stack: &str) -> Value {
        serde_json::from_str(&self.run(&format!("status --json --name {stack}"))).unwrap()
    }

    /// A machine is a folder of its own, so that one cannot see what another's commands did.
    pub(crate) fn on_machine(&self, machine: &str) -> Command {
        let mut command = self.command("");
        command.env("STEPCLOCK_FOLDER", self.path(machine));
        command.env("PGAPPNAME", machine);
        command
    }

    pub(crate) fn worker(&self, machine: &str, options: &[&str]) -> Worker {
        Worker::start(self.on_machine(machine), options)
    }

    /// Waits until a stack waits, and gives the token of its handle.
    pub(crate) fn token(&self, stack: &str) -> String {
        let sql = format!(
            "SELECT token FROM handles JOIN instances USING (stack)
            WHERE stack = '{stack}' AND path = 'wait' AND closed_in_run IS NULL"
        );
        until(|| !self.server.sql(&sql).is_empty());
        self.server.sql(&sql)
    }
}
