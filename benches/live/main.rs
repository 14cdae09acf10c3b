//! What a supervisor and its keepers cost while nothing happens, and after many changes.
//!
//! It reads `/proc`, so it needs Linux. A wake-up is a context switch of any thread.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};
use stepclock_benches::{Options, Table, build_stepclock};
use tempfile::TempDir;

const SUPERVISOR_GOAL_MIB: f64 = 30.0;
const KEEPER_GOAL_MIB: f64 = 1.0;

/// Long enough for the threads of a pool to end.
const SETTLING: Duration = Duration::from_secs(2);

/// A detached stack, which is taken down when this is dropped.
struct Stack<'a> {
    stepclock: &'a Path,
    folder: TempDir,
}

fn main() {
    let options = Options::from_args();
    if !options.wants("idle") {
        return;
    }
    let stepclock = build_stepclock(if options.tiny { "dev" } else { "release" });
    let (count, changes, watch) = match options.tiny {
        true => (3, 3, Duration::from_secs(1)),
        false => (50, 1000, Duration::from_secs(30)),
    };
    let stack = Stack::up(&stepclock, count);
    let supervisor = stack.read(&["status"])["holder"]["pid"].to_string();
    let services = stack.read(&["output", "pids"]);
    let services = services.as_array().unwrap().iter();
    let keepers =
        Vec::from_iter(services.map(|pid| field(&format!("{pid}/status"), "PPid").to_string()));
    assert_eq!(keepers.len(), count);

    sleep(SETTLING);
    let wake_ups = || {
        [
            switches(&supervisor),
            keepers.iter().map(|pid| switches(pid)).sum(),
        ]
    };
    let before = wake_ups();
    sleep(watch);
    let after = wake_ups();

    let table = Table::of_bytes();
    let verdict = |is_met| if is_met { "met" } else { "**missed**" };
    let memory = |work: &str, mib: f64, goal: f64| {
        table.remark(
            work,
            &format!("{mib:.2} MiB; under {goal} MiB: {}", verdict(mib < goal)),
        );
    };
    let work = format!("an idle supervisor of {count} services and a file, resident");
    memory(&work, resident_mib(&supervisor), SUPERVISOR_GOAL_MIB);
    let largest = keepers
        .iter()
        .map(|pid| private_mib(pid))
        .fold(0.0, f64::max);
    memory("the largest keeper, private", largest, KEEPER_GOAL_MIB);
    for (place, who) in ["the supervisor", "all keepers"].into_iter().enumerate() {
        let woken = after[place].abs_diff(before[place]);
        let work = format!("wake-ups of {who} in {} s", watch.as_secs());
        table.remark(&work, &format!("{woken}; none: {}", verdict(woken == 0)));
    }

    for round in 1..=3 {
        (0..changes).for_each(|change| stack.change(round * changes + change));
        let work = format!(
            "the supervisor after {} renders that each restart a service",
            round * changes
        );
        memory(&work, resident_mib(&supervisor), SUPERVISOR_GOAL_MIB);
    }
}

impl<'a> Stack<'a> {
    fn up(stepclock: &'a Path, services: usize) -> Self {
        let sleeper = json!({"type": "Local::Service", "properties": {"command": "sleep 86400"}});
        let reader = "cat conf >seen.new; mv seen.new seen; exec sleep 86400";
        let template = json!({
            "resources": {
                "all": {"type": "OS::Heat::ResourceGroup", "properties": {"count": services, "resource_def": sleeper}},
                "conf": {"type": "Local::File", "properties": {"path": "conf", "template": "{{ file('source') }}"}},
                "reader": {"type": "Local::Service", "properties": {"command": reader, "reload_on": {"get_resource": "conf"}}},
            },
            "outputs": {"pids": {"value": {"get_attr": ["all", "pid"]}}},
        });
        let folder = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        fs::write(folder.path().join("stack.yaml"), template.to_string()).unwrap();
        fs::write(folder.path().join("source"), "").unwrap();
        let stack = Self { stepclock, folder };
        assert_eq!(stack.read(&["up", "-d"])["outcome"], "success");
        stack
    }

    fn read(&self, args: &[&str]) -> Value {
        let mut command = Command::new(self.stepclock);
        command.args(args).arg("--json").current_dir(&self.folder);
        serde_json::from_slice(&command.output().unwrap().stdout).unwrap_or_default()
    }

    /// Ends once the restarted service has read the change.
    fn change(&self, number: usize) {
        let (path, text) = (|name| self.folder.path().join(name), number.to_string());
        fs::write(path("new"), &text).unwrap();
        fs::rename(path("new"), path("source")).unwrap();
        let is_seen = |_| {
            sleep(Duration::from_millis(2));
            fs::read_to_string(path("seen")).is_ok_and(|seen| seen == text)
        };
        assert!((0..30_000).any(is_seen), "{}", self.read(&["status"]));
    }
}

impl Drop for Stack<'_> {
    fn drop(&mut self) {
        self.read(&["down"]);
    }
}

/// The number on a line of a file under `/proc`.
fn field(file: &str, name: &str) -> u64 {
    let text = fs::read_to_string(format!("/proc/{file}")).unwrap();
    let mut values = text
        .lines()
        .filter_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
    values
        .next()
        .unwrap()
        .trim()
        .trim_end_matches(" kB")
        .parse()
        .unwrap()
}

fn resident_mib(pid: &str) -> f64 {
    field(&format!("{pid}/status"), "VmRSS") as f64 / 1024.0
}

fn private_mib(pid: &str) -> f64 {
    let kib =
        ["Private_Clean", "Private_Dirty"].map(|name| field(&format!("{pid}/smaps_rollup"), name));
    (kib[0] + kib[1]) as f64 / 1024.0
}

fn switches(pid: &str) -> u64 {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).unwrap();
    let of_thread = |thread: fs::DirEntry| {
        let status = format!("{pid}/task/{}/status", thread.file_name().display());
        field(&status, "voluntary_ctxt_switches") + field(&status, "nonvoluntary_ctxt_switches")
    };
    threads.flatten().map(of_thread).sum()
}
