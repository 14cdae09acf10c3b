//! The scheduler beside tokio, smol, `FuturesUnordered`, a bare generator and Heat.

mod graph;
mod heat;
mod real_clock;
mod sleeping;
mod step;

use heat::Heat;
use stepclock_benches::{Options, Table};

type Benchmark = fn(&mut Session);

/// What each benchmark is given.
struct Session {
    options: Options,
    table: Table,
    heat: Option<Heat>,
}

fn main() {
    let mut session = Session {
        options: Options::from_args(),
        heat: Heat::start(),
        table: Table::of_times(),
    };
    let benchmarks: [(&str, Benchmark); 7] = [
        ("step", step::compare),
        ("sleepers", sleeping::compare_groups),
        ("graph", graph::compare),
        ("unordered", sleeping::compare_unordered),
        ("one-ready", sleeping::compare_one_ready),
        ("latency", real_clock::compare_latency),
        ("idle", real_clock::count_wake_ups),
    ];
    for (name, benchmark) in benchmarks {
        if session.options.wants(name) {
            benchmark(&mut session);
        }
    }
    if session.heat.is_none() {
        println!("\nHeat was left out: set STEPCLOCK_HEAT_PYTHON to a Python that has it.");
    }
}
