//! A live stack of files that each follow one key, and the timing of a change.

use std::fs;
use std::mem::MaybeUninit;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Instant, SystemTime};

use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use serde_json::{Map, json};
use stepclock_test_support::consul::Agent;
use tempfile::TempDir;

use crate::REST;

/// In the build folder, since `/tmp` is often in memory, where a sync costs nothing.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Puts a new value at `key`. Gives the nanoseconds until `name` is renamed in, and the value.
    pub fn time(&self, agent: &Agent, key: &str, name: &str) -> (f64, String) {
        let events = inotify::init(CreateFlags::CLOEXEC).unwrap();
        inotify::add_watch(&events, self.0.path(), WatchFlags::MOVED_TO).unwrap();
        let mut buffer = [MaybeUninit::uninit(); 1024];
        let mut events = inotify::Reader::new(events, &mut buffer);
        let value = format!("{:?}", SystemTime::now());
        thread::sleep(REST);
        let began = Instant::now();
        agent.put(key, &value);
        let renamed = events.next().unwrap();
        let nanos = began.elapsed().as_nanos() as f64;
        assert_eq!(renamed.file_name().unwrap().to_str(), Ok(name));
        (nanos, value)
    }
}

pub struct Project<'a> {
    agent: &'a Agent,
    prefix: &'a str,
    size: usize,
    supervisor: Child,
    folder: Folder,
}

impl<'a> Project<'a> {
    /// The file `fN` follows the key `PREFIX/N`.
    pub fn up(
        stepclock: &Path,
        agent: &'a Agent,
        prefix: &'a str,
        size: usize,
        on_change: Option<&str>,
    ) -> Self {
        let (folder, mut resources) = (Folder::new(), Map::new());
        for index in 0..size {
            agent.put(&format!("{prefix}/{index}"), "first");
            let (name, template) = (
                format!("f{index}"),
                format!("{{{{ key('{prefix}/{index}') }}}}"),
            );
            let properties = json!({"path": name, "template": template, "on_change": on_change});
            resources.insert(
                name,
                json!({"type": "Local::File", "properties": properties}),
            );
        }
        let stack = json!({"resources": resources}).to_string();
        fs::write(folder.path("stack.yaml"), stack).unwrap();
        let command = |word| {
            let mut command = Command::new(stepclock);
            command.arg(word).current_dir(&folder.0);
            command.env("CONSUL_HTTP_ADDR", agent.address());
            command
        };
        let progress = fs::File::create(folder.path("progress")).unwrap();
        let mut up = command("up");
        up.stdin(Stdio::null()).stdout(Stdio::null());
        let mut supervisor = up.stderr(progress).spawn().unwrap();
        loop {
            let status = command("status").arg("--json").output().unwrap().stdout;
            let status: serde_json::Value = serde_json::from_slice(&status).unwrap_or_default();
            if status["status"] == "CREATE_COMPLETE" {
                break;
            }
            let progress = || fs::read_to_string(folder.path("progress")).unwrap();
            assert!(supervisor.try_wait().unwrap().is_none(), "{}", progress());
            thread::sleep(REST);
        }
        Self {
            agent,
            prefix,
            size,
            supervisor,
            folder,
        }
    }

    /// Nanoseconds from a write of one file's key until that file is in place.
    pub fn time(&self, index: usize) -> f64 {
        let (key, name) = (format!("{}/{index}", self.prefix), format!("f{index}"));
        let (nanos, value) = self.folder.time(self.agent, &key, &name);
        assert_eq!(fs::read_to_string(self.folder.path(&name)).unwrap(), value);
        nanos
    }

    /// For each file, something that any write changes.
    pub fn identities(&self) -> Vec<(i64, i64)> {
        let of = |index| fs::metadata(self.folder.path(&format!("f{index}"))).unwrap();
        Vec::from_iter(
            (0..self.size)
                .map(of)
                .map(|it| (it.ctime(), it.ctime_nsec())),
        )
    }

    pub fn resident_mib(&self) -> f64 {
        mib(&self.supervisor, "VmRSS:")
    }
}

/// One of the sizes in a process's status.
pub fn mib(process: &Child, label: &str) -> f64 {
    let status = fs::read_to_string(format!("/proc/{}/status", process.id())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(label));
    let kib = line.unwrap().trim_end_matches("kB").trim();
    kib.parse::<f64>().unwrap() / 1024.0
}

impl Drop for Project<'_> {
    fn drop(&mut self) {
        let _ = self.supervisor.kill();
        let _ = self.supervisor.wait();
    }
}
