//! Files that follow Consul, under the real program. It needs Linux, and `consul` on the path.
//!
//! `follow` times a write to Consul until the file is renamed into place, beside a bare blocking
//! query and a synced write. `thousand` changes one input of many files. `render` sets
//! `stepclock render` beside `vault agent`, and needs `vault` too.

mod project;
mod render;

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use stepclock_benches::{Goal, Options, Table, build_stepclock, interleave};
use stepclock_test_support::consul::Agent;

use crate::project::{Folder, Project};

/// Long enough for any contender to be blocked in its next query.
const REST: Duration = Duration::from_millis(250);

fn main() {
    let options = Options::from_args();
    if !["follow", "thousand", "render"]
        .iter()
        .any(|part| options.wants(part))
    {
        return;
    }
    let stepclock = build_stepclock(if options.tiny { "dev" } else { "release" });
    let (agent, table) = (Agent::new(&[]), Table::of_times());
    if options.wants("follow") {
        follow(&stepclock, &agent, &table, &options);
    }
    if options.wants("thousand") {
        thousand(&stepclock, &agent, &table, &options);
    }
    if options.wants("render") {
        render::compare(&stepclock, &agent, &table, &options);
    }
}

fn follow(stepclock: &Path, agent: &Agent, table: &Table, options: &Options) {
    let plain = Project::up(stepclock, agent, "plain", 1, None);
    let owing = Project::up(stepclock, agent, "owing", 1, Some("true"));
    let folder = Folder::new();
    agent.put("bare", "");
    let [plain, owing, bare] = interleave(
        options.rounds(60),
        [&mut || plain.time(0), &mut || owing.time(0), &mut || {
            time_bare(agent, &folder)
        }],
    );
    let peer = "a blocking query and a synced write";
    let work = "a write to Consul, until the file is renamed";
    table.row(work, plain, peer, bare, Goal::Within(2.0));
    let work = "the same with `on_change`, whose pending hook is stored first";
    table.row(work, owing, peer, bare, Goal::Within(2.0));
}

fn thousand(stepclock: &Path, agent: &Agent, table: &Table, options: &Options) {
    let size = options.size(1000);
    let alone = Project::up(stepclock, agent, "alone", 1, None);
    let began = Instant::now();
    let many = Project::up(stepclock, agent, "many", size, None);
    let took = began.elapsed();
    let (before, mut changed) = (many.identities(), Vec::new());
    let mut among_many = || {
        changed.push(changed.len() * 37 % size);
        many.time(changed[changed.len() - 1])
    };
    let rounds = options.rounds(25);
    let [ours, theirs] = interleave(rounds, [&mut among_many, &mut || alone.time(0)]);
    let after = many.identities();
    for index in 0..size {
        assert_eq!(before[index] != after[index], changed.contains(&index));
    }
    let work = format!("one of {size} files follows its key, and no other is written");
    table.row(&work, ours, "a stack of one file", theirs, Goal::None);
    let (seconds, mib) = (took.as_secs_f64(), many.resident_mib());
    let remark = format!("{seconds:.1} s; then {mib:.0} MiB resident");
    table.remark(&format!("putting {size} keys, and `up`"), &remark);
}

/// The least that could do the job. It writes the reply as it came.
fn time_bare(agent: &Agent, folder: &Folder) -> f64 {
    let head = agent.ask("GET /v1/kv/bare", "").head;
    let index = head
        .lines()
        .find_map(|it| it.strip_prefix("X-Consul-Index: "));
    let query = format!("GET /v1/kv/bare?index={}&wait=60s", index.unwrap());
    thread::scope(|scope| {
        scope.spawn(|| {
            let (reply, staged) = (agent.ask(&query, ""), folder.path("staged"));
            let mut file = File::create(&staged).unwrap();
            file.write_all(reply.body.as_bytes()).unwrap();
            file.sync_all().unwrap();
            fs::rename(staged, folder.path("bare")).unwrap();
        });
        folder.time(agent, "bare", "bare").0
    })
}
