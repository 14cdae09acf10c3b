//! The engine's loop. It keeps one timer for each task, and a queue of those that were woken.

use std::collections::{BTreeSet, HashMap};
use std::future::pending;
use std::sync::Arc;
use std::task::Wake;

use anyhow::Context;
use async_channel::{Receiver, Sender};
use futures_lite::future::or;
use stepclock::{BoxRunner, Clock, Cx, Instant};
use stepclock_resources::wait::CreateAdapter;

pub(crate) struct Host {
    clock: Arc<dyn Clock>,
    pub(crate) tasks: HashMap<String, Task>,
    timers: BTreeSet<(Instant, String)>,
    wakes: Sender<String>,
    woken: Receiver<String>,
    /// How many steps have been taken.
    pub(crate) steps: u64,
}

pub(crate) struct Task {
    pub(crate) adapter: CreateAdapter<(), anyhow::Error>,
    /// Its entry among the timers.
    wakes_at: Option<Instant>,
}

struct TaskWaker {
    name: String,
    wakes: Sender<String>,
}

impl Wake for TaskWaker {
    fn wake(self: Arc<Self>) {
        // This fails only once the host is gone.
        let _ = self.wakes.try_send(self.name.clone());
    }
}

impl Host {
    pub(crate) fn new(clock: Arc<dyn Clock>) -> Self {
        let (wakes, woken) = async_channel::unbounded();
        Self {
            clock,
            tasks: HashMap::new(),
            timers: BTreeSet::new(),
            wakes,
            woken,
            steps: 0,
        }
    }

    /// Adds a task of any type. Its first step is due at once.
    pub(crate) fn launch<F>(&mut self, name: String, task: impl FnOnce(Cx) -> F + Send + 'static)
    where
        F: Future<Output = anyhow::Result<()>> + Send + 'static,
    {
        let runner = BoxRunner::from_fn(self.clock.clone(), task).name(name.clone());
        let mut adapter = CreateAdapter::new(runner);
        let waker = Arc::new(TaskWaker {
            name: name.clone(),
            wakes: self.wakes.clone(),
        });
        adapter.set_waker(waker.clone().into());
        waker.wake();
        let wakes_at = None;
        self.tasks.insert(name, Task { adapter, wakes_at });
    }

    /// Steps each task that is due, and gives the number of tasks that are left.
    pub(crate) fn step_due(&mut self) -> anyhow::Result<usize> {
        let now = self.clock.now();
        let timed = self.timers.iter().take_while(|(at, _)| *at <= now);
        let mut due = BTreeSet::from_iter(timed.map(|(_, name)| name.clone()));
        while let Ok(name) = self.woken.try_recv() {
            due.insert(name);
        }
        for name in due {
            self.step(name)?;
        }
        Ok(self.tasks.len())
    }

    fn step(&mut self, name: String) -> anyhow::Result<()> {
        let Some(mut task) = self.tasks.remove(&name) else {
            return Ok(());
        };
        if let Some(at) = task.wakes_at {
            self.timers.remove(&(at, name.clone()));
        }
        self.steps += 1;
        if task.adapter.try_complete().context(name.clone())? {
            return Ok(());
        }
        task.wakes_at = task.adapter.next_wake().map(|wait| self.clock.now() + wait);
        if let Some(at) = task.wakes_at {
            self.timers.insert((at, name.clone()));
        }
        self.tasks.insert(name, task);
        Ok(())
    }

    /// Ends when a task has been woken, or the first timer is due.
    pub(crate) async fn until_due(&self) {
        let woken = async {
            if let Ok(name) = self.woken.recv().await {
                // Back in the queue, for `step_due` to find.
                let _ = self.wakes.try_send(name);
            }
        };
        let timer = async {
            match self.timers.first() {
                Some((at, _)) => self.clock.sleep_until(*at).await,
                None => pending().await,
            }
        };
        or(woken, timer).await;
    }
}
