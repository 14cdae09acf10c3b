//! Storing what the running actions say, so that `status` in another process can show it.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Mutex;
use std::time::Duration;

use futures_lite::future::poll_fn;
use stepclock::{Cx, Snapshot, Watch};
use stepclock_resources::resource::ResourceError;
use stepclock_resources::sync::lock;

use super::{Setback, Tenure};
use crate::store::{Notes, next};

/// Notes are stored no more often than this.
const PAUSE: Duration = Duration::from_millis(200);

const MAX_NOTES: usize = 1000;

pub(super) struct Noticeboard {
    /// How many calls of a type are running, at each path that has any.
    running: Mutex<HashMap<String, usize>>,
    /// Moves whenever an action has run, which is the only time that its note can change.
    stirred: Watch<()>,
    /// What the store has, or is about to get.
    stored: Mutex<Notes>,
}

struct Running<'a>(&'a Noticeboard, &'a str);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        let mut running = lock(&self.0.running);
        match running.get_mut(self.1) {
            Some(count @ 2..) => *count -= 1,
            _ => drop(running.remove(self.1)),
        }
    }
}

impl Noticeboard {
    pub(super) fn new() -> Self {
        Self {
            running: Mutex::default(),
            stirred: Watch::empty(),
            stored: Mutex::default(),
        }
    }

    /// Gives the notes to store when a run ends, which has outdated those of its actions.
    pub(super) fn outdate(&self) -> Option<Notes> {
        let earlier = std::mem::take(&mut *lock(&self.stored));
        // Any note of a supervision is soon stored again.
        (!earlier.is_empty()).then(|| {
            self.stirred.update(|()| {});
            Notes::new()
        })
    }

    /// Runs a call of a type in a scope of its own, so that one which ignores an interrupt is
    /// dropped alone.
    pub(super) async fn follow<T>(
        &self,
        cx: &Cx,
        path: &str,
        call: impl Future<Output = Result<T, ResourceError>>,
    ) -> Result<T, ResourceError> {
        *lock(&self.running).entry(path.to_owned()).or_default() += 1;
        let _running = Running(self, path);
        let mut call = Box::pin(cx.timeout(Duration::MAX, call));
        poll_fn(|context| {
            self.stirred.update(|()| {});
            call.as_mut().poll(context)
        })
        .await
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
            if action.is_none() && running.contains_key(task.name()) {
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
        let mut stirred = self.notices.stirred.reader();
        loop {
            stirred.changed(cx).await?;
            cx.sleep(PAUSE).await?;
            next(cx, &mut stirred).await?;

            let snapshot = cx.snapshot();
            let notes = self.notices.read(&snapshot, &self.engine.task_name());
            let notes = notes.into_iter().take(MAX_NOTES);
            let notes: Notes = notes
                .map(|(path, note)| (path.into(), self.masked(note)))
                .collect();
            let earlier = std::mem::replace(&mut *lock(&self.notices.stored), notes.clone());
            if notes != earlier {
                // If that fails the tenure is ending, and its steps still need the time to stop.
                let _ = self
                    .write(cx, |batch| batch.notes = Some(notes.clone()))
                    .await;
                self.engine.tell_notes(&earlier, &notes);
            }
        }
    }
}
