//! A picture of the live tasks.

use std::fmt;
use std::panic::Location;

use crate::kernel::{NodeId, Shared, Site, Traits, Wants};
use crate::sync::lock;
use crate::text::{Escaped, Text};
use crate::{Activity, Instant};

/// The tree of a runner's live tasks, and what each waits for. Taking one polls nothing.
///
/// ```
/// use std::time::Duration;
/// use stepclock::{Activity, FakeClock, TaskRunner};
///
/// let mut runner = TaskRunner::with_clock(FakeClock::new(), async |cx| {
///     cx.subtask("db", cx.sleep(Duration::from_secs(90))).await
/// });
/// runner.start();
///
/// let snapshot = runner.snapshot();
/// let db = &snapshot.tasks()[1];
/// assert_eq!((db.name(), db.depth(), db.activity()), ("db", 1, Activity::Sleeping));
/// assert!(snapshot.to_string().ends_with("wakes in 1m30s"));
/// ```
///
/// It prints as a tree:
///
/// ```text
/// deploy: waiting for its tasks, deadline in 10m
/// ├─ db: sleeping at src/db.rs:40:12, wakes in 2s, deadline in 10m (replaying the log)
/// └─ app: in I/O at src/app.rs:18:20, deadline in 30s
/// ```
#[derive(Clone, Debug)]
pub struct Snapshot {
    time: Instant,
    tasks: Vec<TaskSnapshot>,
}

/// One task in a [`Snapshot`].
#[derive(Clone, Debug)]
pub struct TaskSnapshot {
    name: Text,
    depth: usize,
    is_last_child: bool,
    activity: Activity,
    location: Option<&'static Location<'static>>,
    shielded: bool,
    wakes_at: Option<Instant>,
    deadline: Option<Instant>,
    note: Option<Text>,
}

/// A live task that has yet to be listed.
struct Visit<'a> {
    node: NodeId,
    name: &'a Text,
    depth: usize,
    is_last_child: bool,
    wants: Wants,
    deadline: Instant,
}

impl Snapshot {
    pub(crate) fn take(shared: &Shared) -> Self {
        Self::of_branch(shared, NodeId::ROOT)
    }

    /// Of `top` and all that is inside it. It is the runner's own task, or is being polled.
    pub(crate) fn of_branch(shared: &Shared, top: NodeId) -> Self {
        // Between steps, the frame holds what the runner's own task wants.
        let root = (!shared.has_ended()).then(|| shared.frame.wants());
        let time = shared.now();
        let tree = lock(&shared.tree);
        let being_polled: Vec<NodeId> = if shared.frame.is_here() {
            tree.lineage(shared.frame.node()).collect()
        } else {
            Vec::new()
        };

        let mut tasks = Vec::new();
        let mut stack = Vec::from_iter(root.map(|wants| Visit {
            node: top,
            name: tree.name(top),
            depth: 0,
            is_last_child: true,
            wants,
            deadline: tree.deadline(top).unwrap_or(shared.root_deadline.get()),
        }));
        while let Some(mut visit) = stack.pop() {
            if being_polled.contains(&visit.node) {
                visit.wants = Wants::untimed(Traits::label(Activity::Running, Site::UNKNOWN));
            }
            tasks.push(TaskSnapshot::new(&visit, tree.note(visit.node)));
            let siblings_start = stack.len();
            for (first, block) in tree.blocks_of(visit.node) {
                for (index, row) in block.rows.iter().enumerate().rev() {
                    let is_last_child = stack.len() == siblings_start;
                    stack.extend(row.get().map(|wants| Visit {
                        node: NodeId(first.0 + index as u64),
                        name: block.names.get(index),
                        depth: visit.depth + 1,
                        is_last_child,
                        wants,
                        deadline: block.deadline(index),
                    }));
                }
            }
        }
        Self { time, tasks }
    }

    /// When it was taken.
    pub fn time(&self) -> Instant {
        self.time
    }

    /// The live tasks, each followed by its descendants. Empty once the runner has finished.
    pub fn tasks(&self) -> &[TaskSnapshot] {
        &self.tasks
    }

    /// The tree as text, with no more than `most` tasks.
    pub(crate) fn abridged(mut self, most: usize) -> String {
        let left_out = self.tasks.len().saturating_sub(most);
        self.tasks.truncate(most);
        match left_out {
            0 => self.to_string(),
            _ => format!("{self}\n… and {left_out} more"),
        }
    }
}

impl TaskSnapshot {
    fn new(visit: &Visit<'_>, note: Option<&Text>) -> Self {
        let Wants { at, traits } = visit.wants;
        let activity = traits.activity();
        let sleeps = matches!(activity, Activity::Sleeping | Activity::Ticking);
        Self {
            name: visit.name.clone(),
            depth: visit.depth,
            is_last_child: visit.is_last_child,
            activity,
            location: traits.site().location(),
            shielded: traits.has(Traits::SHIELDED),
            wakes_at: at.if_ever().filter(|_| sleeps),
            deadline: visit.deadline.if_ever(),
            note: note.cloned(),
        }
    }

    /// The task's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How many tasks of the snapshot enclose it. The first has none.
    pub fn depth(&self) -> usize {
        self.depth
    }

    /// What it waits for.
    pub fn activity(&self) -> Activity {
        self.activity
    }

    /// The yield point at which it waits, if it is at one.
    pub fn location(&self) -> Option<&'static Location<'static>> {
        self.location
    }

    /// Whether it, or a task inside it, waits in a [`shield`](crate::Cx::shield).
    pub fn is_shielded(&self) -> bool {
        self.shielded
    }

    /// When a task that sleeps or ticks will next be polled, at the latest.
    pub fn wakes_at(&self) -> Option<Instant> {
        self.wakes_at
    }

    /// The earliest of its own deadline and those that it started under.
    pub fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    /// Its last [note](crate::Cx::note).
    pub fn note(&self) -> Option<&str> {
        self.note.as_deref()
    }

    fn describe(&self, now: Instant, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", Escaped(&self.name), self.activity)?;
        if let Some(location) = self.location {
            write!(f, " at {location}")?;
        }
        if self.shielded {
            f.write_str(", shielded")?;
        }
        if let Some(at) = self.wakes_at {
            write!(f, ", wakes in {}", at.since(now))?;
        }
        match self.deadline {
            Some(at) if at > now => write!(f, ", deadline in {}", at.since(now))?,
            Some(_) => f.write_str(", past its deadline")?,
            None => {}
        }
        match &self.note {
            Some(note) => write!(f, " ({})", Escaped(note)),
            None => Ok(()),
        }
    }
}

impl fmt::Display for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.tasks.is_empty() {
            return f.write_str("no live tasks");
        }
        let mut margins: Vec<&str> = Vec::new();
        for task in &self.tasks {
            if let Some(ancestors) = task.depth.checked_sub(1) {
                margins.truncate(ancestors);
                let (twig, margin) = if task.is_last_child {
                    ("└─ ", "   ")
                } else {
                    ("├─ ", "│  ")
                };
                write!(f, "\n{}{twig}", margins.concat())?;
                margins.push(margin);
            }
            task.describe(self.time, f)?;
        }
        Ok(())
    }
}
