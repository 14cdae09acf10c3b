//! An engine built like Heat: it calls `handle_create` on each resource whose dependencies are
//! done, and then asks `check_create_complete` in a loop of its own.
//!
//! Each plugin is one `async` function. The clock is fake, so the minutes pass at once.

use std::error::Error;
use std::time::Duration;

use stepclock::{Cx, FakeClock, Status, TaskRunner};
use stepclock_resources::wait::{CreateAdapter, MemoryHandle, Signal, WaitCondition};

type Failure = Box<dyn Error + Send + Sync>;

const ENGINE_PERIOD: Duration = Duration::from_secs(10);

/// Stands for a plugin that asks a cloud until its volume is available: here, at the third check.
async fn create_volume(cx: &Cx) -> Result<String, Failure> {
    for _ in 0..3 {
        cx.tick().await?;
    }
    Ok("vol-1".to_owned())
}

/// Stands for a machine that boots, and then reports to the wait condition's handle.
async fn boot(cx: &Cx, name: &str, seconds: u64, handle: &MemoryHandle) -> Result<String, Failure> {
    cx.sleep(Duration::from_secs(seconds)).await?;
    handle.send(Signal::success().id(name).data(format!("{name}.internal")))?;
    Ok("active".to_owned())
}

async fn wait_for_servers(cx: &Cx, handle: &MemoryHandle) -> Result<String, Failure> {
    let condition = WaitCondition::new(handle)
        .count(2)
        .timeout(Duration::from_secs(600));
    Ok(serde_json::to_string(&condition.wait(cx).await?.data())?)
}

struct Resource {
    name: &'static str,
    needs: &'static [&'static str],
    plugin: CreateAdapter<String, Failure>,
}

fn main() -> Result<(), String> {
    let (clock, handle) = (FakeClock::new(), MemoryHandle::new());
    let volume = TaskRunner::with_clock(clock.clone(), create_volume).boxed();
    let server = |name, seconds| {
        let handle = handle.clone();
        let task = async move |cx: &Cx| boot(cx, name, seconds, &handle).await;
        TaskRunner::with_clock(clock.clone(), task).boxed()
    };
    let (db, web) = (server("db", 90), server("web", 60));
    let task = async move |cx: &Cx| wait_for_servers(cx, &handle).await;
    let ready = TaskRunner::with_clock(clock.clone(), task).boxed();

    let resource = |name, needs, runner| Resource {
        name,
        needs,
        plugin: CreateAdapter::new(runner),
    };
    let mut stack = [
        resource("volume", &[], volume),
        resource("db", &["volume"], db),
        resource("web", &[], web),
        resource("ready", &[], ready),
    ];
    create(&mut stack, &clock)
}

/// The engine's loop. No call in it blocks, so one thread serves any number of resources.
fn create(stack: &mut [Resource], clock: &FakeClock) -> Result<(), String> {
    let mut complete = Vec::new();
    while complete.len() < stack.len() {
        let now = clock.elapsed().as_secs();
        for Resource {
            name,
            needs,
            plugin,
        } in &mut *stack
        {
            if complete.contains(name) || !needs.iter().all(|need| complete.contains(need)) {
                continue;
            }
            if plugin.runner().status() == Status::NotStarted {
                plugin.handle_create();
                println!("{now:>4}s  {name:<6}  CREATE_IN_PROGRESS");
                continue;
            }
            plugin
                .check_create_complete()
                .map_err(|error| format!("{name}: {error}"))?;
            if let Some(value) = plugin.value() {
                println!("{now:>4}s  {name:<6}  CREATE_COMPLETE  {value}");
                complete.push(*name);
            }
        }
        clock.advance(ENGINE_PERIOD);
    }
    Ok(())
}
