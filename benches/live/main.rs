//! What a live stack costs: at rest, when it is looked at, and when it prints.
//!
//! It reads `/proc`, so it needs Linux. A wake-up is a context switch of any thread.

mod daily;
mod idle;
mod proc;
mod stack;

use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use stepclock_benches::{Options, build_stepclock};

/// Long enough for the threads of a pool to end.
const SETTLING: Duration = Duration::from_secs(2);

fn main() {
    let mut words = std::env::args().skip(1);
    if words.next().as_deref() == Some(daily::PRINT) {
        return daily::print_steadily(words.next().unwrap().parse().unwrap());
    }
    let options = Options::from_args();
    let cases = [
        ("idle", idle::run as fn(&Options, &Path)),
        ("ps", daily::ps_and_logs),
        ("watch", daily::watch),
        ("output", daily::output),
    ];
    for (name, run) in cases {
        if options.wants(name) {
            run(
                &options,
                &build_stepclock(if options.tiny { "dev" } else { "release" }),
            );
        }
    }
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "met" } else { "**missed**" }
}

fn until(is_met: impl Fn() -> bool) {
    for _ in 0..60_000 {
        if is_met() {
            return;
        }
        sleep(Duration::from_millis(2));
    }
    panic!("two minutes have passed");
}
