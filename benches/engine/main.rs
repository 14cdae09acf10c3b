//! `stepclock up` beside Heat's engine, and beside bare SQLite commits.
//!
//! Ours is the whole program from start to exit, with its state on the disk. It needs Linux, Python 3,
//! make, strace and GNU time. The parts are `heat`, `links`, `commands`, `scale`, `large`, `again`, `planned` and `durable`; the first
//! needs `STEPCLOCK_HEAT_PYTHON`.

mod commands;
mod large;
mod project;
mod signals;
mod values;

use std::path::PathBuf;

use serde_json::json;
use stepclock_benches::{Goal, Options, Python, Table, build_stepclock, interleave};

use crate::commands::{Commands, PARALLEL};
use crate::values::Values::{Chain, Flat};

const CONNECTIONS: usize = 100;
const MEMORY_GOAL_MIB: f64 = 100.0;
const COMMITS_A_LINK: f64 = 3.0;

struct Bench {
    stepclock: PathBuf,
    table: Table,
    options: Options,
    /// The size of most stacks. The large ones have ten times as many resources.
    size: usize,
}

fn main() {
    let parts: [(_, fn(&Bench)); 8] = [
        ("heat", Bench::beside_heat),
        ("links", Bench::links),
        ("commands", Bench::commands),
        ("scale", Bench::scale),
        ("large", Bench::large),
        ("again", Bench::again),
        ("planned", Bench::planned),
        ("durable", Bench::durable_signals),
    ];
    let options = Options::from_args();
    let mut parts = Vec::from(parts);
    parts.retain(|(name, _)| options.wants(name));
    if parts.is_empty() {
        return;
    }
    let bench = Bench {
        stepclock: build_stepclock(if options.tiny { "dev" } else { "release" }),
        table: Table::of_times(),
        size: options.size(1000),
        options,
    };
    for (_, part) in parts {
        part(&bench);
    }
}

impl Bench {
    fn beside_heat(&self) {
        let Some(mut heat) = Python::with_heat(include_str!("heat_peer.py")) else {
            let advice = "not run; set STEPCLOCK_HEAT_PYTHON";
            return self.table.remark("Beside Heat", advice);
        };
        let size = self.size;
        for (shape, values, goal) in [("flat", Flat(size), 100.0), ("a chain", Chain(size), 10.0)] {
            let template = values.template().to_string();
            let [ours, theirs] = interleave(
                self.options.rounds(3),
                [&mut || values.time(&self.stepclock), &mut || {
                    heat.ask(&template)
                }],
            );
            let work = format!("`up` of {size} values, {shape}");
            self.table
                .row(&work, ours, "Heat", theirs, Goal::Faster(goal));
        }
    }

    fn links(&self) {
        let (chain, links) = (Chain(self.size), self.size as f64);
        let [ours, commit] = interleave(
            self.options.rounds(9),
            [
                &mut || chain.time(&self.stepclock) / links,
                &mut bare_commits(self.size),
            ],
        );
        let goal = Goal::Within(COMMITS_A_LINK);
        self.table
            .row("A link of the chain", ours, "a bare commit", commit, goal);

        let writes = chain.measure(&self.stepclock, |project| project.writes_of_up());
        let syncs = writes.syncs as f64 / links;
        let remark = format!("{syncs:.2}; at most {COMMITS_A_LINK}");
        self.judge(
            "Syncs to disk for each link",
            &remark,
            syncs <= COMMITS_A_LINK,
        );
    }

    fn commands(&self) {
        for (shape, is_chain, goal) in [("flat", false, 3.0), ("a chain", true, 5.0)] {
            let commands = Commands::new(self.size, is_chain);
            let [ours, make] = interleave(
                self.options.rounds(5),
                [&mut || commands.time_up(&self.stepclock), &mut || {
                    commands.time_make()
                }],
            );
            let work = format!("`up` of {} trivial commands, {shape}", self.size);
            self.table.row(
                &work,
                ours,
                &format!("`make -j{PARALLEL}`"),
                make,
                Goal::Within(goal),
            );
        }
    }

    fn scale(&self) {
        let (small, large) = (self.size, 10 * self.size);
        for (shape, of) in [("flat", Flat as fn(_) -> _), ("a chain", Chain)] {
            let each = |size| of(size).time(&self.stepclock) / size as f64;
            let [many, few] = interleave(
                self.options.rounds(5),
                [&mut || each(large), &mut || each(small)],
            );
            let work = format!("Each of {large} values, {shape}");
            let peer = format!("each of {small}");
            self.table.row(&work, many, &peer, few, Goal::Within(1.5));

            let peaks = of(large).measure(&self.stepclock, |project| {
                [project.peak_mib_of_up(), project.peak_mib_of_up()]
            });
            let [first, second] = peaks;
            self.judge(
                &format!("Peak memory, {large} values, {shape}"),
                &format!(
                    "{first:.0} MiB, and {second:.0} for a second `up`; under {MEMORY_GOAL_MIB}"
                ),
                first.max(second) < MEMORY_GOAL_MIB,
            );
        }
    }

    fn large(&self) {
        let log_bytes = self.options.size(16_000_000);
        let logs = |stepclock: &_, count| large::logs(stepclock, count, log_bytes);
        let cases: [(_, _, large::Case<'_>); 3] = [
            ("commands at once", self.size, &large::commands_at_once),
            (
                "members that get a list as long",
                10 * self.size,
                &large::members_with_a_list,
            ),
            ("full logs, printed", 40, &logs),
        ];
        for (what, count, measure) in cases {
            let each = |count: usize, peak: &mut f64| {
                let cost = measure(&self.stepclock, count);
                *peak = peak.max(cost.peak_mib);
                cost.nanos / count as f64
            };
            let [mut high, mut low] = [0.0; 2];
            let [many, few] = interleave(
                self.options.rounds(3),
                [&mut || each(count, &mut high), &mut || {
                    each(count / 10, &mut low)
                }],
            );
            let peer = format!("each of {}", count / 10);
            self.table.row(
                &format!("Each of {count} {what}"),
                many,
                &peer,
                few,
                Goal::Within(1.5),
            );
            let remark = format!("{high:.0} MiB, and {low:.0} for a tenth; under 300");
            self.judge("Its peak memory", &remark, high < 300.0);
        }
    }

    /// Anything stored for each resource would take a byte at least.
    fn planned(&self) {
        let size = 10 * self.size;
        for (shape, values) in [("flat", Flat(size)), ("a chain", Chain(size))] {
            let planned = || values.measure(&self.stepclock, |project| project.time_planned_up());
            let [with, without] = interleave(
                self.options.rounds(5),
                [&mut || planned(), &mut || values.time(&self.stepclock)],
            );
            let work = format!("`up --plan` of {size} values, {shape}");
            self.table
                .row(&work, with, "a plain `up`", without, Goal::Within(2.0));
        }
    }

    fn again(&self) {
        let (small, large) = (self.size, 10 * self.size);
        let [few, many] = [small, large].map(|size| {
            Flat(size).measure(&self.stepclock, |project| {
                project.time_up();
                project.writes_of_up().bytes
            })
        });
        self.judge(
            "Written by a second `up`",
            &format!("{few} B for {small} values, {many} B for {large}; nothing for each"),
            many < few + (large - small),
        );
    }

    fn durable_signals(&self) {
        let (few, many) = (2 * self.size, 10 * self.size);
        let [together, alone, commit] = interleave(
            self.options.rounds(9),
            [
                &mut || signals::time(&self.stepclock, many, CONNECTIONS),
                &mut || signals::time(&self.stepclock, few, 1),
                &mut bare_commits(few),
            ],
        );
        let work = format!("Each of {many} durable signals from {CONNECTIONS} connections");
        for (peer, theirs) in [("one connection", alone), ("a bare commit", commit)] {
            self.table
                .row(&work, together, peer, theirs, Goal::Faster(5.0));
        }
    }

    fn judge(&self, work: &str, remark: &str, is_met: bool) {
        let verdict = if is_met { "met" } else { "**missed**" };
        self.table.remark(work, &format!("{remark}: {verdict}"));
    }
}

/// A contender that gives the nanoseconds for each of so many commits.
fn bare_commits(count: usize) -> impl FnMut() -> f64 {
    let mut sqlite = Python::start("python3", include_str!("sqlite_peer.py"));
    move || {
        let folder = project::scratch();
        sqlite.ask(&json!([folder.path().join("bare.db"), count]).to_string())
    }
}
