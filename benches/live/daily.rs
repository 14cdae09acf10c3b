//! What it costs to look at a stack, to watch its files, and to log its output.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use stepclock_benches::{Goal, Options, Table, interleave};

use crate::proc::{resident_mib, switches};
use crate::stack::Stack;
use crate::{SETTLING, until, verdict};

const LOG_BYTES: usize = 8 << 20;

fn service(properties: Value) -> Value {
    json!({"type": "Local::Service", "properties": properties})
}

fn nanos(work: impl FnOnce()) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_nanos() as f64
}

pub(crate) fn ps_and_logs(options: &Options, stepclock: &Path) {
    let count = if options.tiny { 3 } else { 200 };
    let lines = if options.tiny {
        100
    } else {
        (2 * LOG_BYTES - (256 << 10)) / 80
    };
    let script = format!(
        "yes {} | head -n {lines}; echo printed; exec sleep 86400",
        "x".repeat(79)
    );
    let member = service(json!({"script": script, "ready": "log:printed", "ready_timeout": 0}));
    let group = json!({"type": "OS::Heat::ResourceGroup", "properties": {"count": count, "resource_def": member}});
    let stack = Stack::new(stepclock, &json!({"resources": {"all": group}}));
    stack.up();
    // The disk is busy with the logs until then.
    assert!(Command::new("sync").status().unwrap().success());

    let time = |args: &[&str], text: &str, times: usize| {
        nanos(|| assert!(stack.run(args).matches(text).count() >= times))
    };
    let [status, ps, tail] = interleave(
        options.rounds(41),
        [
            &mut || time(&["status"], "Local::Service", count),
            &mut || time(&["ps"], "running", count),
            &mut || time(&["logs", "--tail", "10"], "\n", count * 10),
        ],
    );
    let table = Table::of_times();
    table.row(
        &format!("`ps` of {count} services"),
        ps,
        "`status`",
        status,
        Goal::Within(3.0),
    );
    table.row(
        "`logs --tail 10` of their full logs",
        tail,
        "`status`",
        status,
        Goal::Within(3.0),
    );
}

pub(crate) fn watch(options: &Options, stepclock: &Path) {
    let files = options.size(50_000);
    let span = Duration::from_secs(if options.tiny { 1 } else { 30 });
    let script = "cat src/0/0 >seen.new; mv seen.new seen; exec sleep 86400";
    let stack = Stack::new(
        stepclock,
        &json!({"resources": {"it": service(json!({"script": script, "watch": "src"}))}}),
    );
    for number in 0..files {
        let folder = stack.path(&format!("src/{}", number / 10));
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(number.to_string()), "").unwrap();
    }
    let supervisor = stack.up();
    sleep(SETTLING * 2);
    let before = switches(&supervisor);
    sleep(span);
    let woken = switches(&supervisor).abs_diff(before);

    let table = Table::of_times();
    let work = format!(
        "wake-ups in {} s of a supervisor that watches {files} files in {} folders",
        span.as_secs(),
        files / 10
    );
    table.remark(&work, &format!("{woken}; none: {}", verdict(woken == 0)));
    table.remark(
        "its resident memory",
        &format!("{:.1} MiB", resident_mib(&supervisor)),
    );
    let delay = nanos(|| {
        fs::write(stack.path("src/0/0"), "new").unwrap();
        until(|| fs::read_to_string(stack.path("seen")).is_ok_and(|seen| seen == "new"));
    });
    table.remark(
        "from an edit to the restarted service",
        &format!("{:.0} ms", delay / 1e6),
    );
}

/// The word that makes this program the service of [`output`].
pub(crate) const PRINT: &str = "print-steadily";

/// Prints so many megabytes at 100 MB a second, in pieces of 4 kB, and stores how long that took.
pub(crate) fn print_steadily(megabytes: u32) {
    let piece = format!("{}\n", "x".repeat(79)).repeat(50);
    let mut stdout = File::options().write(true).open("/dev/stdout").unwrap();
    let began = Instant::now();
    for number in 1..=megabytes {
        for _ in 0..1_000_000 / piece.len() {
            stdout.write_all(piece.as_bytes()).unwrap();
        }
        sleep((Duration::from_millis(10) * number).saturating_sub(began.elapsed()));
    }
    fs::write("took.new", began.elapsed().as_nanos().to_string()).unwrap();
    fs::rename("took.new", "took").unwrap();
}

pub(crate) fn output(options: &Options, stepclock: &Path) {
    let megabytes = if options.tiny { "2" } else { "300" };
    let program = std::env::current_exe().unwrap();
    let script = format!(
        "'{}' {PRINT} {megabytes}; exec sleep 86400",
        program.display()
    );
    let stack = Stack::new(
        stepclock,
        &json!({"resources": {"it": service(json!({"script": script}))}}),
    );
    let took = || {
        until(|| stack.path("took").exists());
        let nanos = fs::read_to_string(stack.path("took"))
            .unwrap()
            .parse()
            .unwrap();
        fs::remove_file(stack.path("took")).unwrap();
        nanos
    };
    let mut as_service = || {
        stack.up();
        let nanos = took();
        assert!(stack.run(&["logs", "it", "--tail", "1"]).starts_with("xxx"));
        stack.run(&["stop"]);
        nanos
    };
    let mut unlogged = || {
        let mut command = Command::new(&program);
        command
            .args([PRINT, megabytes])
            .current_dir(stack.path(""))
            .stdout(Stdio::null());
        assert!(command.status().unwrap().success());
        took()
    };
    let [ours, theirs] = interleave(options.rounds(5), [&mut as_service, &mut unlogged]);
    let work = format!("a service prints {megabytes} MB at 100 MB a second");
    Table::of_times().row(
        &work,
        ours,
        "the same into `/dev/null`",
        theirs,
        Goal::Within(1.02),
    );
}
