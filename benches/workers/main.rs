//! Workers on PostgreSQL, beside `pgbench` and the limits that they are to keep.
//!
//! It starts a server of its own with the default, durable settings. It needs Linux. The parts are
//! `waiting`, `acknowledged`, `completion` and `takeover`.

mod site;

use std::time::{Duration, Instant};

use stepclock_benches::{Goal, Options, Summary, Table, build_stepclock, interleave, send_signals};
use stepclock_test_support::postgres::Server;
use stepclock_test_support::worker::PATIENCE;

use crate::site::Site;

const CLIENTS: usize = 64;
const MEMORY_GOAL_MIB: f64 = 200.0;
const CONNECTIONS_GOAL: usize = 10;

type Part = fn(&Site, &Options, &Table);

fn main() {
    let parts: [(_, Part); 4] = [
        ("waiting", waiting),
        ("acknowledged", acknowledged),
        ("completion", completion),
        ("takeover", takeover),
    ];
    let options = Options::from_args();
    if !parts.iter().any(|(name, _)| options.wants(name)) {
        return;
    }
    let stepclock = build_stepclock(if options.tiny { "dev" } else { "release" });
    let (server, table) = (Server::start_with(&[]), Table::of_times());
    server.sql("CREATE TABLE plain (number BIGSERIAL PRIMARY KEY, record TEXT NOT NULL)");
    for (_, part) in parts.into_iter().filter(|(name, _)| options.wants(name)) {
        part(&Site::new(&server, &stepclock), &options, &table);
    }
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "met" } else { "**missed**" }
}

fn waiting(site: &Site, options: &Options, table: &Table) {
    let count = options.size(10_000);
    site.submit("s", count, 1);
    let started = Instant::now();
    let worker = site.worker("one", &[]);
    site.until_waiting(count);
    let elapsed = started.elapsed().as_secs_f64();
    assert_eq!(worker.metric("stacks"), count as u64);

    let status = std::fs::read_to_string(format!("/proc/{}/status", worker.child.id())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    let peak = peak
        .unwrap()
        .trim_end_matches("kB")
        .trim()
        .parse::<f64>()
        .unwrap()
        / 1024.0;
    let connections =
        site.sql("SELECT count(*) FROM pg_stat_activity WHERE application_name = 'one'");
    let is_met =
        peak < MEMORY_GOAL_MIB && connections.parse::<usize>().unwrap() <= CONNECTIONS_GOAL;
    let remark = format!(
        "{peak:.0} MiB at the peak, {connections} connections, started in {elapsed:.1} s; \
         under {MEMORY_GOAL_MIB} MiB and at most {CONNECTIONS_GOAL}: {}",
        verdict(is_met)
    );
    table.remark(&format!("{count} waiting stacks on one worker"), &remark);
}

/// The worker that takes the signals holds their stack as well, and so reads each back.
fn acknowledged(site: &Site, options: &Options, table: &Table) {
    let (count, worker, mut round) = (options.size(300) * CLIENTS, site.worker("one", &[]), 0);
    let mut ours = || {
        round += 1;
        site.submit(&format!("round{round}-"), 1, count);
        let token = site.until_waiting(1).remove(0).1;
        let elapsed = send_signals(
            &format!("{}/v1/signal/{token}", worker.listen),
            count,
            CLIENTS,
        );
        assert_eq!(worker.until_logged("finished")["status"], "CREATE_COMPLETE");
        elapsed.as_nanos() as f64 / count as f64
    };
    let mut theirs = || site.pgbench(CLIENTS, count / CLIENTS).0;
    let [ours, theirs] = if options.tiny {
        [ours(), theirs()].map(|cost| Summary::of(vec![cost]))
    } else {
        interleave(5, [&mut ours, &mut theirs])
    };
    let work = format!("A durable signal, from {CLIENTS} connections");
    table.row(
        &work,
        ours,
        "a `pgbench` insert, from as many",
        theirs,
        Goal::Within(2.0),
    );
}

/// From connecting to one worker, until the other says that the stack is stored as complete.
fn completion(site: &Site, options: &Options, table: &Table) {
    let (holder, door) = (
        site.worker("one", &[]),
        site.worker("two", &["--max-stacks=0"]),
    );
    let (count, mut round) = (options.size(200), 0);
    let mut ours = || {
        round += 1;
        site.submit(&format!("round{round}-"), count, 1);
        let times = site.until_waiting(count).into_iter().map(|(stack, token)| {
            let started = Instant::now();
            assert_eq!(door.signal(&token, "web", PATIENCE).unwrap(), 200);
            let finished = holder.until_logged("finished");
            let elapsed = started.elapsed();
            assert!(finished["stack"] == *stack && finished["status"] == "CREATE_COMPLETE");
            elapsed.as_nanos() as f64
        });
        Summary::of(times.collect()).median
    };
    let mut theirs = || site.pgbench(1, count * 5).1;
    let [ours, theirs] = interleave(options.rounds(5), [&mut ours, &mut theirs]);
    let work = "Signal to completion, through another worker (median)";
    table.row(
        work,
        ours,
        "one committed insert (median)",
        theirs,
        Goal::Within(10.0),
    );
}

/// The worst case: the worker is killed just after a renewal.
fn takeover(site: &Site, options: &Options, table: &Table) {
    let (count, lease) = (
        options.size(100),
        Duration::from_secs(if options.tiny { 2 } else { 15 }),
    );
    let option = format!("--lease={}s", lease.as_secs());
    let first = site.worker("one", &[&option]);
    site.submit("s", count, 1);
    site.until_waiting(count);
    let second = site.worker("two", &[&option]);
    let expiry = || site.sql("SELECT max(expires) FROM sessions JOIN stacks ON session = id");
    let before = expiry();
    while expiry() == before {}

    let killed = Instant::now();
    drop(first);
    for _ in 0..count {
        second.until_logged("took");
    }
    let elapsed = killed.elapsed();
    let is_met = elapsed <= lease + Duration::from_secs(1);
    let remark = format!(
        "{elapsed:.2?} with a lease of {lease:?}; within a second more: {}",
        verdict(is_met)
    );
    table.remark(
        &format!("Taking over {count} stacks of a killed worker"),
        &remark,
    );
}
