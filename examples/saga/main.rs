//! Books a trip in three steps. The confirmation fails, so they are undone in reverse. The hotel
//! refuses to cancel, and the error says so.
//!
//! ```text
//! cargo run --example saga
//! cargo run --example saga -- --plain-tokio
//! ```
//!
//! `trip.rs` is the job, and `plain_tokio.rs` is the same job without stepclock.

mod agency;
mod plain_tokio;
#[cfg(test)]
mod tests;
mod trip;

use std::time::Duration;

use stepclock::TaskRunner;

use crate::agency::Agency;

const TIMEOUT: Duration = Duration::from_secs(60);
const UNDO_BUDGET: Duration = Duration::from_secs(5);

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let agency = Agency::refusing(&["confirm", "cancel hotel"]);
    let result = if std::env::args().any(|word| word == "--plain-tokio") {
        plain_tokio::book(&agency, tokio::signal::ctrl_c()).await
    } else {
        let runner = TaskRunner::new(async |cx| {
            let booking = trip::book(cx, &agency);
            cx.cancel_on(tokio::signal::ctrl_c(), booking).await
        });
        runner.await.map_err(anyhow::Error::from)
    };
    if let Err(error) = result {
        println!("{error}");
    }
    println!("still booked: {}", agency.booked().join(", "));
}
