//! A stack file in a folder of its own, and the real program run on it.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::Value;
use stepclock_benches::Gauge;
use tempfile::TempDir;

pub struct Project<'a> {
    stepclock: &'a Path,
    pub folder: TempDir,
}

/// What a run asked of the disk.
pub struct Writes {
    pub syncs: usize,
    pub bytes: usize,
}

/// In the build folder, since `/tmp` is often in memory, where a commit costs nothing.
pub fn scratch() -> TempDir {
    TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

impl<'a> Project<'a> {
    pub fn new(stepclock: &'a Path, template: &Value) -> Self {
        let folder = scratch();
        fs::write(folder.path().join("stack.yaml"), format!("{template:#}")).unwrap();
        Self { stepclock, folder }
    }

    /// With its progress written as usual, to a file.
    pub fn up(&self) -> Command {
        self.prepare(self.bare_up())
    }

    /// Nanoseconds from the start of `up` to its exit.
    pub fn time_up(&self) -> f64 {
        let (up, started) = (self.up(), Instant::now());
        self.finish(up);
        started.elapsed().as_nanos() as f64
    }

    /// The same for `up --plan`. Making the plan does not count.
    pub fn time_planned_up(&self) -> f64 {
        self.read(&["plan", "--out", "plan.json"]);
        let mut up = self.up();
        up.args(["--plan", "plan.json"]);
        let started = Instant::now();
        self.finish(up);
        started.elapsed().as_nanos() as f64
    }

    pub fn peak_mib_of_up(&self) -> f64 {
        let gauge = Gauge::default();
        self.finish(self.prepare(gauge.wrap(&self.bare_up())));
        gauge.peak_mib()
    }

    /// SQLite makes all its writes with `pwrite64`.
    pub fn writes_of_up(&self) -> Writes {
        let mut strace = Command::new("strace");
        strace.args(["-f", "-o", "trace", "-e", "trace=fsync,fdatasync,pwrite64"]);
        strace.arg(self.stepclock).arg("up");
        self.finish(self.prepare(strace));
        let trace = fs::read_to_string(self.folder.path().join("trace")).unwrap();
        let writes = trace.lines().filter(|line| line.contains("pwrite64"));
        let lengths = writes.filter_map(|line| line.rsplit_once("= ")?.1.parse::<usize>().ok());
        let writes = Writes {
            syncs: trace.matches("sync(").count(),
            bytes: lengths.sum(),
        };
        assert!(writes.syncs > 0 && writes.bytes > 0, "{trace}");
        writes
    }

    /// What a command that reads the state prints with `--json`.
    pub fn read(&self, args: &[&str]) -> Value {
        let mut command = Command::new(self.stepclock);
        command.args(args).arg("--json").current_dir(&self.folder);
        serde_json::from_slice(&command.output().unwrap().stdout).unwrap()
    }

    fn bare_up(&self) -> Command {
        let mut up = Command::new(self.stepclock);
        up.arg("up");
        up
    }

    fn prepare(&self, mut command: Command) -> Command {
        let progress = fs::File::create(self.folder.path().join("progress")).unwrap();
        command.current_dir(&self.folder).stdin(Stdio::null());
        command.stdout(Stdio::null()).stderr(progress);
        command
    }

    fn finish(&self, mut command: Command) {
        let progress = || fs::read_to_string(self.folder.path().join("progress")).unwrap();
        assert!(command.status().unwrap().success(), "{}", progress());
    }
}
