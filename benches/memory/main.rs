//! Heap bytes for each sleeping task. Apart from the timings, which a counting allocator would
//! tilt against whoever allocates most.

use std::alloc::System;
use std::time::Duration;

use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};
use stepclock_benches::{Goal, Options, Table, interleave, sleepers};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

fn bytes_per_task(tasks: usize, run: impl FnOnce(&mut dyn FnMut()) -> Duration) -> f64 {
    let (region, mut held) = (Region::new(ALLOCATOR), 0);
    let elapsed = run(&mut || {
        let change = region.change();
        held = change.bytes_allocated - change.bytes_deallocated;
    });
    assert_eq!(elapsed, sleepers::longest(tasks));
    held as f64 / tasks as f64
}

fn main() {
    let options = Options::from_args();
    if !options.wants("memory") {
        return;
    }
    let (tasks, table) = (options.size(100_000), Table::of_bytes());
    let ours = |tasks| bytes_per_task(tasks, |look| sleepers::ours(tasks, look));
    let [ours, tokio, tenfold] = interleave(
        1,
        [
            &mut || ours(tasks),
            &mut || bytes_per_task(tasks, |look| sleepers::tokio(tasks, look)),
            &mut || ours(tasks * 10),
        ],
    );
    let work = format!("Heap for each of {tasks} sleeping tasks");
    table.row(&work, ours, "tokio", tokio, Goal::Within(0.6));
    let goal = Goal::Within(1.6);
    table.row("Ten times as many", tenfold, "itself", ours, goal);
}
