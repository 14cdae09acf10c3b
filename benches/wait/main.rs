//! The `stepclock` binary beside Debian's wait-for-it, npm's wait-on and a bare hyper server.
//!
//! It needs Linux, those two programs and GNU time. The parts are `opens`, `open`, `signals` and `peak`.

mod bare;
mod peers;
mod ports;
mod signals;

use std::path::Path;
use std::time::Duration;

use stepclock_benches::{Contender, Goal, Options, Summary, Table, build_stepclock, interleave};

use crate::peers::Waiter;
use crate::signals::{CONNECTIONS, Cost};

fn main() {
    if std::env::args().any(|arg| arg == "bare-hyper") {
        return bare::serve();
    }
    let options = Options::from_args();
    if !["opens", "open", "signals", "peak"]
        .iter()
        .any(|part| options.wants(part))
    {
        return;
    }
    let stepclock = build_stepclock(if options.tiny { "dev" } else { "release" });
    let waiters = peers::waiters(&stepclock);
    let count = if options.tiny {
        2 * CONNECTIONS
    } else {
        10_000
    };

    let table = Table::of_times();
    if options.wants("opens") {
        compare(
            &table,
            "Port opens, to exit",
            &waiters,
            options.rounds(21),
            ports::opens_to_exit,
        );
    }
    if options.wants("open") {
        let measure = |waiter: &Waiter, _| ports::already_open(waiter);
        compare(
            &table,
            "Port already open",
            &waiters,
            options.rounds(21),
            measure,
        );
    }
    if options.wants("signals") {
        take_signals(&table, &stepclock, count, options.rounds(21));
    }
    if options.wants("peak") {
        let [ours, peers @ ..] = &waiters;
        let row = |work: &str, mib: f64| table.remark(work, &format!("{mib:.1} MiB"));
        row("Peak memory, a port", ports::peak_mib(ours));
        row(
            &format!("Peak memory, {count} signals"),
            signals::peak_mib(&stepclock, count),
        );
        for peer in peers {
            let work = format!("Peak memory of {}, a port", peer.name);
            row(&work, ports::peak_mib(peer));
        }
    }
}

/// `measure` is also told the round.
fn compare(
    table: &Table,
    work: &str,
    waiters: &[Waiter; 3],
    rounds: usize,
    measure: fn(&Waiter, usize) -> Duration,
) {
    let mut contenders = waiters.each_ref().map(|waiter| {
        let mut rounds = 0..;
        move || nanos(measure(waiter, rounds.next().unwrap()))
    });
    let [ours, theirs @ ..] = interleave(rounds, contenders.each_mut().map(|it| it as Contender));
    for (peer, theirs) in waiters[1..].iter().zip(theirs) {
        table.row(work, ours, peer.name, theirs, Goal::Faster(4.0));
    }
}

fn take_signals(table: &Table, stepclock: &Path, count: usize, rounds: usize) {
    let [mut our_share, mut their_share] = [Vec::new(), Vec::new()];
    let wall_time = |cost: Cost, shares: &mut Vec<f64>| {
        shares.push(nanos(cost.processor) / count as f64);
        nanos(cost.wall)
    };
    let [ours, theirs] = interleave(
        rounds,
        [
            &mut || wall_time(signals::to_stepclock(stepclock, count), &mut our_share),
            &mut || wall_time(signals::to_bare_hyper(count), &mut their_share),
        ],
    );
    let work = format!("{count} signals from {CONNECTIONS} connections, all counted");
    table.row(&work, ours, "bare hyper", theirs, Goal::Within(2.0));
    let rate = format!("{:.0} a second", count as f64 * 1e9 / ours.median);
    table.remark("The same, as a rate", &rate);
    let [ours, theirs] = [our_share, their_share].map(Summary::of);
    table.row(
        "The server's processor time for each",
        ours,
        "bare hyper",
        theirs,
        Goal::None,
    );
}

fn nanos(time: Duration) -> f64 {
    time.as_nanos() as f64
}
