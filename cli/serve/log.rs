//! A worker's log: one JSON object a line, on stderr.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde_json::{Value, json};
use stepclock::{Clock, SystemClock, TaskRunner};
use stepclock_engine::{Phase, Status, WorkerEvent};

use crate::console::{json_line, write};
use crate::spool::{PARTING, Spool};

static SPOOL: LazyLock<Spool> = LazyLock::new(|| {
    Spool::new(|lines| write(&line(Level::Warn, "skipped", json!({"lines": lines}))))
});

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Level {
    Info,
    Warn,
    Error,
}

pub(super) fn log(level: Level, event: &str, facts: Value) {
    let line = line(level, event, facts);
    SPOOL.offer(line.len(), move || write(&line));
}

/// A log that nobody reads is no reason not to exit.
pub(super) fn flush() {
    let _ = TaskRunner::new(async |cx| SPOOL.flush(cx).await)
        .timeout(PARTING)
        .run();
}

fn line(level: Level, event: &str, facts: Value) -> String {
    let time = humantime::format_rfc3339_millis(SystemClock.wall_time()).to_string();
    let level = ["info", "warn", "error"][level as usize];
    let mut line = json!({"time": time, "level": level, "event": event});
    if let (Some(line), Value::Object(facts)) = (line.as_object_mut(), facts) {
        line.extend(
            facts
                .into_iter()
                .filter(|(_, fact)| fact != "" && !fact.is_null()),
        );
    }
    json_line(&line)
}

pub(super) fn observer(is_quiet: bool) -> impl Fn(&WorkerEvent<'_>) + Send + Sync {
    let last_refusal = AtomicU64::new(0);
    move |event| match *event {
        WorkerEvent::Connected => log(Level::Info, "connected", json!({})),
        WorkerEvent::Disconnected { error, .. } => {
            log(
                Level::Warn,
                "disconnected",
                json!({"reason": error.to_string()}),
            );
        }
        WorkerEvent::Reaped { processes, .. } => {
            log(Level::Warn, "reaped", json!({"processes": processes}))
        }
        WorkerEvent::Took { stack, .. } => log(Level::Info, "took", json!({"stack": stack})),
        WorkerEvent::Changed { event, .. } if is_quiet && level(event.status()) == Level::Info => {}
        WorkerEvent::Changed { stack, event, .. } => {
            let (path, status, reason) = (event.resource(), event.status(), event.reason());
            let facts =
                json!({"stack": stack, "resource": path, "status": status, "reason": reason});
            log(level(status), "changed", facts);
        }
        WorkerEvent::Finished {
            stack,
            summary: run,
            ..
        } => {
            let facts = json!({"stack": stack, "status": run.status(), "reason": run.reason()});
            log(level(run.status()), "finished", facts);
        }
        WorkerEvent::HandedOver { stack, .. } => {
            log(Level::Info, "handed_over", json!({"stack": stack}))
        }
        WorkerEvent::Lost { stack, .. } => log(Level::Warn, "lost", json!({"stack": stack})),
        WorkerEvent::Failed { stack, error, .. } => {
            log(
                Level::Error,
                "failed",
                json!({"stack": stack, "reason": error.to_string()}),
            );
        }
        // Any stranger can cause one, so there is a line a second at most.
        WorkerEvent::Refused { refusal, .. } => {
            let second = SystemClock.now().since_origin().as_secs() + 1;
            if last_refusal.swap(second, Relaxed) != second {
                let facts = json!({"peer": refusal.peer(), "reason": refusal.reason()});
                log(Level::Warn, "refused", facts);
            }
        }
        _ => {}
    }
}

fn level(status: Status) -> Level {
    match status.phase() {
        Phase::Failed | Phase::Interrupted | Phase::Unknown => Level::Warn,
        _ => Level::Info,
    }
}
