//! A deployment in which one step fails, and whatever does not need it still goes ahead.
//!
//! The cloud is a stand-in and the clock is fake:
//!
//! ```text
//! cargo run --example deploy_graph
//! ```

use std::io;
use std::time::Duration;

use stepclock::{Cx, FakeClock, OnFailure, Report, TaskGroup, TaskRunner};

/// Creates a resource, which takes so many seconds, and gives its id.
async fn create(cx: &Cx, id: String, seconds: u64) -> io::Result<String> {
    cx.sleep(Duration::from_secs(seconds)).await?;
    if id.starts_with("cache") {
        return Err(io::Error::other("no capacity in this zone"));
    }
    Ok(id)
}

async fn deploy(cx: &Cx) -> Report<String, io::Error> {
    let mut group = TaskGroup::new()
        .limit(2)
        .on_failure(OnFailure::SkipDependents);
    let inside = |kind, seconds| move |[net]: [_; 1]| create(cx, format!("{kind}@{net}"), seconds);

    let network = group.add("network", create(cx, "net-1".into(), 5)).id();
    let database = group.add_using("database", [network], inside("db", 240));
    let database = database.timeout(Duration::from_mins(10)).id();
    let cache = group
        .add_using("cache", [network], inside("cache", 30))
        .id();
    group.add_using("queue", [network], inside("queue", 20));
    group.add_using("backups", [database], inside("backup", 15));
    let app = group.add_using("app", [database], inside("app", 60));
    let app = app.after([cache]).id();
    group.add_using("dns", [app], inside("dns", 2));
    group.run(cx).await
}

fn rehearse() -> stepclock::Result<Report<String, io::Error>> {
    TaskRunner::with_clock(FakeClock::new(), async |cx| Ok(deploy(cx).await)).run()
}

fn main() -> stepclock::Result<()> {
    println!("{}", rehearse()?);
    Ok(())
}

#[test]
fn only_what_needs_the_cache_is_skipped() {
    assert_eq!(
        rehearse().unwrap().to_string(),
        r#"network   succeeded after 5s
database  succeeded after 4m
cache     failed after 30s: no capacity in this zone
queue     succeeded after 20s
backups   succeeded after 15s
app       skipped because "cache" failed
dns       skipped because "cache" failed"#
    );
}
