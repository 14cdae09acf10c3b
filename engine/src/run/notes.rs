//! Storing what the running actions say, so that `status` in another process can show it.

use std::collections::HashSet;
use std::convert::Infallible;
use std::sync::Mutex;
use std::time::Duration;

use futures_lite::future::poll_fn;
use stepclock::{Cx, Snapshot, Watch};

use super::{Setback, Tenure};
use crate::store::Notes;
use crate::sync::lock;

/// Notes are stored no more often than this.
const PAUSE: Duration = Duration::from_millis(200);

const MAX_NOTES: usize = 1000;

pub(super) struct Noticeboard {
    /// The paths at which an action is running.
    running: Mutex<HashSet<String>>,
    /// Moves whenever an action has run, which is the only time that its note can change.
    stirred: Watch<()>,
}

impl Noticeboard {
    pub(super) fn new() -> Self {
        Self {
            running: Mutex::default(),
            stirred: Watch::empty(),
        }
    }

    pub(super) async fn follow<F: Future + Unpin>(&self, path: &str, mut action: F) -> F::Output {
        lock(&self.running).insert(path.to_owned());
        let output = poll_fn(|context| {
            self.stirred.update(|()| {});
            std::pin::Pin::new(&mut action).poll(context)
        })
        .await;
        lock(&self.running).remove(path);
        output
    }

    /// Each running action's note, or else the first of a task inside it.
    fn read<'s>(&self, snapshot: &'s Snapshot, stack_task: &str) -> Vec<(&'s str, &'s str)> {
        let running = lock(&self.running);
        let mut tasks = snapshot
            .tasks()
            .iter()
            .skip_while(|t| t.name() != stack_task);
        let top = tasks.next().map_or(0, |task| task.depth());
        let (mut notes, mut action) = (Vec::new(), None);
        for task in tasks.take_while(|task| task.depth() > top) {
            action = action.filter(|&(_, depth)| task.depth() > depth);
            if action.is_none() && running.contains(task.name()) {
                action = Some((task.name(), task.depth()));
            }
            if let Some(note) = task.note() {
                notes.extend(action.take().map(|(path, _)| (path, note)));
            }
        }
        notes
    }
}

impl Tenure {
    /// Runs until it is interrupted, and wakes only when an action has.
    pub(super) async fn keep_notes(&self, cx: &Cx) -> Result<Infallible, Setback> {
        let (mut stirred, mut stored) = (self.notices.stirred.reader(), Notes::new());
        loop {
            stirred.changed(cx).await?;
            cx.sleep(PAUSE).await?;
            let reading = stirred.changed(cx).await?;
            stirred.acknowledge(&reading);

            let snapshot = cx.snapshot();
            let notes = self.notices.read(&snapshot, &self.engine.task_name());
            let notes = notes.into_iter().take(MAX_NOTES);
            let notes: Notes = notes
                .map(|(path, note)| (path.into(), self.masked(note)))
                .collect();
            if notes != stored {
                let earlier = std::mem::replace(&mut stored, notes.clone());
                // If that fails the tenure is ending, and its steps still need the time to stop.
                let _ = self.write(cx, |batch| batch.notes = Some(notes)).await;
                if let Some(observer) = &self.engine.note_observer {
                    let changed = stored
                        .iter()
                        .filter(|&(path, note)| earlier.get(path) != Some(note));
                    changed.for_each(|(path, note)| observer(path, note));
                }
            }
        }
    }
}
