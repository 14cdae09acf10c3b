//! Graphs of timed tasks, and running them on each scheduler.

use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::time::Duration;
use std::{env, io};

use serde_json::{Value, json};
use stepclock::{Cx, FakeClock, Graph, OnFailure, Outcome, TaskGroup, TaskRunner};

/// A task, which is known by its position in the case.
#[derive(Clone, Debug)]
pub(crate) struct Task {
    pub(crate) needs: Vec<usize>,
    pub(crate) seconds: u64,
    pub(crate) fails: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Case {
    pub(crate) tasks: Vec<Task>,
    pub(crate) on_failure: OnFailure,
    pub(crate) reverse: bool,
}

/// The second, the task, and `started`, `succeeded`, `failed` or `cancelled`.
pub(crate) type Event = (u64, usize, String);

impl Case {
    /// Steps the case once a second, as the driver does.
    pub(crate) fn on_stepclock(&self) -> Vec<Event> {
        let needs = self.tasks.iter().map(|task| task.needs.clone());
        let graph = Graph::from_dependencies(needs.enumerate()).unwrap();
        let graph = if self.reverse {
            graph.reversed()
        } else {
            graph
        };

        let (clock, events) = (FakeClock::new(), Mutex::new(Vec::new()));
        let mut runner = TaskRunner::with_clock(clock.clone(), async |cx| {
            let mut group = TaskGroup::new().on_failure(self.on_failure);
            let ids = group.add_graph(&graph, |&key| self.task(cx, key, &events));
            let report = group.run(cx).await;
            for (key, id) in ids {
                let reported = match report.outcome(id) {
                    Outcome::Succeeded(()) => "succeeded",
                    Outcome::Failed(_) => "failed",
                    Outcome::Cancelled(_) => "cancelled",
                    _ => "skipped",
                };
                assert_eq!(reported, fate(&events.lock().unwrap(), key), "{self:?}");
            }
            stepclock::ok(())
        });
        while runner.step().is_pending() {
            clock.advance(Duration::from_secs(1));
        }
        drop(runner);
        events.into_inner().unwrap()
    }

    async fn task(&self, cx: &Cx, key: usize, events: &Mutex<Vec<Event>>) -> io::Result<()> {
        let record = |event: &str| {
            let second = cx.now().since_origin().as_secs();
            events.lock().unwrap().push((second, key, event.to_owned()));
        };
        let task = &self.tasks[key];
        let end = cx.now() + Duration::from_secs(task.seconds);
        record("started");
        while cx.now() < end {
            cx.tick().await.inspect_err(|_| record("cancelled"))?;
        }
        if task.fails {
            record("failed");
            return Err(io::Error::other("planned failure"));
        }
        record("succeeded");
        Ok(())
    }

    fn to_json(&self) -> Value {
        let (error_wait_time, aggregate_exceptions) = match self.on_failure {
            OnFailure::Cancel => (None, false),
            OnFailure::Drain(time) => (Some(time.as_secs()), false),
            OnFailure::SkipDependents => (None, true),
            other => panic!("Heat has nothing like {other:?}"),
        };
        let task = |task: &Task| json!({"needs": task.needs, "seconds": task.seconds, "fails": task.fails});
        json!({
            "tasks": Value::from_iter(self.tasks.iter().map(task)),
            "reverse": self.reverse,
            "error_wait_time": error_wait_time,
            "aggregate_exceptions": aggregate_exceptions,
        })
    }
}

/// The events of each case on Heat's scheduler.
pub(crate) fn on_heat(cases: &[Case]) -> Vec<Vec<Event>> {
    let python = env::var_os("STEPCLOCK_HEAT_PYTHON")
        .expect("set STEPCLOCK_HEAT_PYTHON to a Python that has openstack-heat installed");
    let mut driver = Command::new(&python)
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/heat/driver.py"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap_or_else(|error| panic!("cannot run {}: {error}", python.display()));
    let input = Value::from_iter(cases.iter().map(Case::to_json)).to_string();
    let sent = driver.stdin.take().unwrap().write_all(input.as_bytes());
    let output = driver.wait_with_output().unwrap();
    assert!(output.status.success(), "the driver failed: see its stderr");
    sent.unwrap();
    let runs: Vec<_> = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(runs.len(), cases.len());
    runs
}

/// How a task ended, or `skipped` if it never started.
pub(crate) fn fate(events: &[Event], key: usize) -> &str {
    let last = events.iter().rfind(|event| event.1 == key);
    last.map_or("skipped", |event| &event.2)
}
