//! Upgrades 50 hosts over HTTP, five at a time and at a limited rate. A host that times out is put
//! back as it was, and so is each one that is under way at Ctrl-C. Three failures stop the rollout.
//!
//! ```text
//! cargo run --example rolling_upgrade
//! cargo run --example rolling_upgrade -- host-03 host-04 host-09   # these never become healthy
//! cargo run --example rolling_upgrade -- --plain-tokio
//! ```
//!
//! `upgrade.rs` is the job, and `plain_tokio.rs` is the same job without stepclock.

mod fleet;
mod http;
mod plain_tokio;
#[cfg(test)]
mod tests;
mod upgrade;

use std::time::Duration;

use stepclock::TaskRunner;

use crate::fleet::Fleet;

const AT_ONCE: usize = 5;
const MOST_FAILURES: usize = 3;
const CALLS_PER_SECOND: u32 = 100;
const HOST_TIMEOUT: Duration = Duration::from_secs(3);
const HEALTH_PERIOD: Duration = Duration::from_millis(100);
const UNDO_BUDGET: Duration = Duration::from_secs(2);

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    tracing_subscriber::fmt().with_target(false).init();
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let fleet = Fleet::new(50, &arguments);
    let hosts = fleet.names();
    let api = http::serve(fleet.clone())?;
    let ctrl_c = tokio::signal::ctrl_c();

    let rollout = if arguments.iter().any(|word| word == "--plain-tokio") {
        tokio::spawn(plain_tokio::roll_out(api, hosts, ctrl_c))
    } else {
        let runner = TaskRunner::new(async move |cx| {
            let rollout = upgrade::roll_out(cx, &api, &hosts);
            cx.cancel_on(ctrl_c, rollout).await
        });
        tokio::spawn(async { Ok(runner.name("rollout").await?) })
    };
    let result = rollout.await?;
    println!("{}", fleet.summary());
    // A group's error already says all that its sources would.
    result.map_err(|error| anyhow::anyhow!("{error}"))
}
