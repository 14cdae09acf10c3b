//! With the `tracing` feature, each named task has a span.
//!
//! A subscriber raises the level of the whole process, so these tests are a program of their own.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use stepclock::{Cx, FakeClock, OnFailure, TaskGroup, TaskRunner};
use tracing::{Level, info};

#[derive(Clone, Default)]
struct Text(Arc<Mutex<Vec<u8>>>);

impl Write for Text {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

async fn deploy(cx: &Cx) -> stepclock::Result<()> {
    let mut group = TaskGroup::new().on_failure(OnFailure::SkipDependents);
    group.add("web", async {
        cx.tick().await?;
        info!("its own event");
        let warm = async {
            cx.note("3 of\n4");
            Ok(())
        };
        cx.subtask("warm", warm).await
    });
    let db = group.add("db", cx.sleep(Duration::MAX));
    let db = db.timeout(Duration::from_secs(5)).id();
    group.add("app", cx.tick()).after([db]);
    let _ = group.run(cx).await;
    cx.tick().await?;
    info!("after a plain step");
    Ok(())
}

fn log_at(level: Level) -> String {
    let text = Text::default();
    let writer = text.clone();
    let subscriber = tracing_subscriber::fmt()
        .with_max_level(level)
        .with_writer(move || writer.clone())
        .with_ansi(false)
        .with_target(false)
        .without_time()
        .finish();
    tracing::subscriber::with_default(subscriber, || {
        TaskRunner::with_clock(FakeClock::new(), deploy)
            .run()
            .unwrap();
        info!("outside");
    });
    String::from_utf8(text.0.lock().unwrap().clone()).unwrap()
}

#[test]
fn notes_outcomes_and_a_tasks_own_events_are_in_its_span() {
    assert_eq!(
        log_at(Level::INFO),
        r" INFO task{name=main}:task{name=web}: its own event
 INFO task{name=main}:task{name=web}:task{name=warm}: 3 of\n4
 INFO task{name=main}:task{name=web}:task{name=warm}: succeeded
 INFO task{name=main}:task{name=web}: succeeded
 WARN task{name=main}:task{name=db}: timed out task=db
 INFO task{name=main}: skipped task=app
 INFO task{name=main}: after a plain step
 INFO task{name=main}: succeeded
 INFO outside
"
    );
    assert_eq!(log_at(Level::WARN), " WARN timed out task=db\n");
}
