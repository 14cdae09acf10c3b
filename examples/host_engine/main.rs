//! An engine with a loop of its own waits for 5,000 machines, each under its own deadline. A task is
//! stepped only when it has been woken or its time has come.
//!
//! Signals, deadlines and verdicts are in SQLite. Kill it and start it again: no signal is lost, and
//! no machine gains time. Each line of its input is a signal, `NAME` or `NAME REASON-OF-FAILURE`.
//!
//! ```text
//! seq -f 'machine-%g' 4998 | cargo run --example host_engine -- machines.db
//! ```

mod host;
mod machine;
mod store;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{env, io, thread};

use anyhow::Context;
use futures_lite::future::block_on;
use stepclock::{Clock, SystemClock};

use crate::host::Host;
use crate::store::Store;

const MACHINES: usize = 5000;
const TIMEOUT: Duration = Duration::from_secs(30);

fn main() -> anyhow::Result<()> {
    let path = env::args_os()
        .nth(1)
        .context("give the path of a database")?;
    run(Path::new(&path), MACHINES, TIMEOUT)
}

fn run(path: &Path, machines: usize, timeout: Duration) -> anyhow::Result<()> {
    let store = Arc::new(block_on(Store::open(path))?);
    let mut host = start(Arc::new(SystemClock), &store, machines, timeout)?;
    thread::spawn({
        let store = store.clone();
        move || {
            if let Err(error) = take_signals(&store) {
                eprintln!("no more signals are taken: {error}");
            }
        }
    });
    while host.step_due()? > 0 {
        block_on(host.until_due());
    }

    let mut tally = BTreeMap::new();
    for verdict in block_on(store.verdicts())?.into_values() {
        *tally.entry(verdict).or_insert(0) += 1;
    }
    for (verdict, count) in tally {
        println!("{count:>5}  {verdict}");
    }
    Ok(())
}

/// Starts a task for each machine that has no verdict yet.
fn start(
    clock: Arc<dyn Clock>,
    store: &Arc<Store>,
    machines: usize,
    timeout: Duration,
) -> anyhow::Result<Host> {
    let decided = block_on(store.verdicts())?;
    let mut host = Host::new(clock);
    for name in (1..=machines).map(|number| format!("machine-{number}")) {
        if !decided.contains_key(&name) {
            let store = store.clone();
            host.launch(name.clone(), async move |cx| {
                machine::wait_for(&cx, &store, &name, timeout).await
            });
        }
    }
    Ok(host)
}

fn take_signals(store: &Store) -> anyhow::Result<()> {
    for line in io::stdin().lines() {
        let line = line?;
        let mut words = line.trim().splitn(2, ' ');
        let name = words.next().unwrap_or_default();
        block_on(store.add_signal(name, words.next()))?;
    }
    Ok(())
}
