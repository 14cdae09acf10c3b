//! Stores the notes of running calls, so that `status` in another process can show it.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Mutex;
use std::time::Duration;

use futures_lite::future::poll_fn;
use stepclock::{Cx, Snapshot, Watch};
use stepclock_resources::resource::ResourceError;

use crate::journal::Journal;
use crate::store::Notes;
use crate::sync::{lock, next_change};

/// Notes are stored no more often than this.
const PAUSE: Duration = Duration::from_millis(200);

const MAX_NOTES: usize = 1000;

/// Knows which calls are running, and so whose notes to read from the tree of tasks.
pub(crate) struct NoteTracker {
    /// How many calls of a type are running, at each path that has any.
    running: Mutex<HashMap<String, usize>>,
    /// Is set whenever a call has been polled, which is the only time that its note can change.
    polled: Watch<()>,
    /// What the store has, or is about to get.
    stored: Mutex<Notes>,
}

struct Running<'a>(&'a NoteTracker, &'a str);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        let mut running = lock(&self.0.running);
        match running.get_mut(self.1) {
            Some(count @ 2..) => *count -= 1,
            _ => drop(running.remove(self.1)),
        }
    }
}

impl NoteTracker {
    pub(super) fn new() -> Self {
        Self {
            running: Mutex::default(),
            polled: Watch::empty(),
            stored: Mutex::default(),
        }
    }

    /// Clears the notes when a run ends, and gives what is to be stored, if there were any.
    pub(crate) fn outdate(&self) -> Option<Notes> {
        let earlier = std::mem::take(&mut *lock(&self.stored));
        // Any note of a supervision is soon stored again.
        (!earlier.is_empty()).then(|| {
            self.polled.update(|()| {});
            Notes::new()
        })
    }

    /// Runs a call of a type in a scope of its own, so that one which ignores an interrupt is
    /// dropped alone.
    pub(super) async fn track<T>(
        &self,
        cx: &Cx,
        path: &str,
        call: impl Future<Output = Result<T, ResourceError>>,
    ) -> Result<T, ResourceError> {
        self.show(path, cx.timeout(Duration::MAX, call)).await
    }

    /// Shows the note of the task named `path`, for as long as `call` runs in it.
    pub(crate) async fn show<T>(&self, path: &str, call: impl Future<Output = T>) -> T {
        *lock(&self.running).entry(path.to_owned()).or_default() += 1;
        let _running = Running(self, path);
        let mut call = Box::pin(call);
        poll_fn(|context| {
            self.polled.update(|()| {});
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
        let mut notes = Vec::new();
        let mut action = None;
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

    /// Stores the notes whenever they change, and tells `observer` the old ones and the new. It runs
    /// until it is interrupted, and wakes only when a call has. `stack_task` names the task that
    /// the calls are in.
    pub(crate) async fn keep_storing(
        &self,
        cx: &Cx,
        journal: &Journal,
        stack_task: &str,
        observer: impl Fn(&Notes, &Notes),
    ) -> stepclock::Result<Infallible> {
        let mut polled = self.polled.reader();
        loop {
            polled.changed(cx).await?;
            cx.sleep(PAUSE).await?;
            next_change(cx, &mut polled).await?;

            let mut notes = Notes::new();
            for (path, note) in self
                .read(&cx.snapshot(), stack_task)
                .into_iter()
                .take(MAX_NOTES)
            {
                notes.insert(path.into(), journal.masked(note));
            }
            let earlier = std::mem::replace(&mut *lock(&self.stored), notes.clone());
            if notes != earlier {
                let write = journal.write(cx, |write| write.batch.notes = Some(notes.clone()));
                // The journal keeps the cause of a failure, and the steps still need time to stop.
                if write.await.is_ok() {
                    observer(&earlier, &notes);
                }
            }
        }
    }
}
