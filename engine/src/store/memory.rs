//! The store in plain Rust.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex, Weak};

use stepclock_resources::resource::host::Entry;

use super::{
    Answer, Backend, Batch, Command, Cursor, HandleRow, Holder, Home, Incoming, Lease, Listed,
    Notes, Progress, Prune, Request, StoreError, Stored,
};
use crate::state::InstanceId;
use crate::state::Instances;
use crate::state::{Event, HistoryRecord};
use crate::sync::lock;

#[derive(Default)]
pub(super) struct Memory(Mutex<Tables>);

#[derive(Default)]
struct Tables {
    stacks: BTreeMap<String, Stack>,
    /// The stack of each open handle, by token.
    open: BTreeMap<String, String>,
}

#[derive(Default)]
struct Stack {
    request: Option<Request>,
    request_version: i64,
    fence: i64,
    commits: i64,
    /// The version of a request that workers have yet to fulfil.
    due: Option<i64>,
    home: Option<Home>,
    holder: Option<(Holder, Weak<()>)>,
    progress: Option<Progress>,
    notes: Notes,
    instances: Instances,
    /// The owner, or the run that closed it.
    handles: BTreeMap<String, Result<InstanceId, i64>>,
    entries: BTreeMap<i64, (String, Entry)>,
    commands: BTreeMap<i64, Command>,
    events: BTreeMap<i64, Vec<Event>>,
    history: BTreeMap<u64, HistoryRecord>,
    snapshots: BTreeMap<String, String>,
    /// The last number given to an entry or a command.
    serial: i64,
}

impl Memory {
    /// Nothing happens until the answer is polled, as with a real database.
    fn with<'a, T>(
        &'a self,
        stack: &'a str,
        act: impl FnOnce(&mut Stack) -> T + Send + 'a,
    ) -> Answer<'a, T> {
        Box::pin(async move { Ok(act(lock(&self.0).stacks.entry(stack.into()).or_default())) })
    }
}

impl Stack {
    fn living_holder(&self) -> Option<Holder> {
        let (holder, life) = self.holder.as_ref()?;
        life.upgrade().map(|_| holder.clone())
    }

    fn update_history(&mut self, batch: &Batch) {
        self.snapshots.extend(batch.snapshots.clone());
        if let Some(record) = &batch.history {
            self.history.insert(record.number, record.clone());
        }
        let Some(Prune { through, spared }) = batch.prune else {
            return;
        };
        for (_, record) in self
            .history
            .extract_if(..=through, |&number, _| Some(number) != spared)
        {
            self.events.remove(&record.run);
        }
        let records = self.history.values();
        let in_use: HashSet<_> = records
            .flat_map(HistoryRecord::snapshots)
            .flatten()
            .collect();
        self.snapshots.retain(|digest, _| in_use.contains(digest));
    }

    fn add(&mut self, entry: &(String, Entry)) {
        self.serial += 1;
        self.entries.insert(self.serial, entry.clone());
    }
}

impl Tables {
    fn append(&mut self, entry: &(String, Entry)) -> bool {
        let stack = self.open.get(&entry.0);
        let stack = stack.and_then(|name| self.stacks.get_mut(name));
        stack.map(|stack| stack.add(entry)).is_some()
    }

    fn commit(&mut self, lease: &Lease, batch: &Batch) -> Result<(), StoreError> {
        let stack = self.stacks.get_mut(&lease.stack);
        let stack = stack.filter(|stack| stack.fence == lease.fence);
        let stack = stack.ok_or(StoreError::Fenced)?;
        if batch.number <= stack.commits {
            return Ok(());
        }
        stack.commits = batch.number;
        stack.due = stack.due.filter(|&due| Some(due) > batch.fulfils);
        if let Some(home) = &batch.home {
            stack.home.clone_from(home);
        }
        for (id, row) in &batch.instances {
            stack.instances.set(id, row.clone());
        }
        for HandleRow { token, owner } in &batch.opened {
            let owner = owner.clone().ok_or(batch.run);
            stack.handles.insert(token.clone(), owner);
            self.open.insert(token.clone(), lease.stack.clone());
        }
        for HandleRow { token, owner } in &batch.moved_handles {
            stack
                .handles
                .insert(token.clone(), owner.clone().ok_or(batch.run));
        }
        for token in &batch.closed {
            stack.handles.insert(token.clone(), Err(batch.run));
            self.open.remove(token);
        }
        for entry in &batch.entries {
            stack.add(entry);
        }
        if !batch.closed.is_empty() {
            (stack.entries).retain(|_, (token, _)| self.open.contains_key(token));
        }
        let events = stack.events.entry(batch.run).or_default();
        events.extend(batch.events.iter().cloned());
        if let Some(progress) = &batch.progress {
            stack.progress = Some(progress.clone());
        }
        if let Some(notes) = &batch.notes {
            stack.notes.clone_from(notes);
        }
        (stack.commands).retain(|number, _| !batch.applied_commands.contains(number));
        stack.update_history(batch);
        if let Some(runs) = &batch.forget_runs {
            let kept = HashSet::<i64>::from_iter(stack.history.values().map(|record| record.run));
            stack
                .events
                .retain(|run, _| !runs.contains(run) || kept.contains(run));
            stack
                .handles
                .retain(|_, owner| !owner.as_ref().is_err_and(|run| run <= runs.end()));
        }
        Ok(())
    }
}

impl Backend for Memory {
    fn load<'a>(&'a self, stack: &'a str) -> Answer<'a, Stored> {
        self.with(stack, |stack| Stored {
            progress: stack.progress.clone(),
            instances: stack.instances.iter().map(|row| (**row).clone()).collect(),
            handles: Vec::from_iter(stack.handles.iter().map(|(token, owner)| HandleRow {
                token: token.clone(),
                owner: owner.clone().ok(),
            })),
            notes: stack.notes.clone(),
            is_due: stack.due.is_some(),
            home: stack.home.clone(),
        })
    }

    fn progress<'a>(&'a self, stack: &'a str) -> Answer<'a, Option<Progress>> {
        self.with(stack, |stack| stack.progress.clone())
    }

    fn incoming<'a>(&'a self, stack: &'a str, since: Cursor) -> Answer<'a, Incoming> {
        self.with(stack, move |stack| {
            let entries = stack.entries.range(since.entry.saturating_add(1)..);
            let last = entries.clone().next_back();
            let request = stack.request.as_ref();
            Incoming {
                cursor: Cursor {
                    request: stack.request_version,
                    entry: last.map_or(since.entry, |(&number, _)| number),
                },
                request: request
                    .filter(|_| stack.request_version > since.request)
                    .cloned(),
                commands: stack.commands.clone().into_iter().collect(),
                entries: entries.map(|(_, entry)| entry.clone()).collect(),
            }
        })
    }

    fn timeline_from<'a>(
        &'a self,
        stack: &'a str,
        run: i64,
        skip: usize,
    ) -> Answer<'a, Vec<Event>> {
        self.with(stack, move |stack| {
            let events = stack.events.get(&run).and_then(|all| all.get(skip..));
            events.unwrap_or_default().to_vec()
        })
    }

    fn history<'a>(&'a self, stack: &'a str) -> Answer<'a, Vec<HistoryRecord>> {
        self.with(stack, |stack| stack.history.values().cloned().collect())
    }

    fn snapshot<'a>(&'a self, stack: &'a str, digest: &'a str) -> Answer<'a, Option<String>> {
        self.with(stack, move |stack| stack.snapshots.get(digest).cloned())
    }

    fn list(&self) -> Answer<'_, Vec<Listed>> {
        Box::pin(async {
            let tables = lock(&self.0);
            let all = tables.stacks.iter().map(|(name, stack)| Listed {
                name: name.clone(),
                progress: stack.progress.clone(),
                is_due: stack.due.is_some(),
                home: stack.home.clone(),
            });
            Ok(all
                .filter(|one| one.is_due || one.progress.is_some())
                .collect())
        })
    }

    fn put_request<'a>(&'a self, stack: &'a str, request: &'a Request) -> Answer<'a, i64> {
        self.with(stack, move |stack| {
            stack.request = Some(request.clone());
            stack.request_version += 1;
            stack.due = request.on_workers.then_some(stack.request_version);
            stack.request_version
        })
    }

    fn put_command<'a>(&'a self, stack: &'a str, command: &'a Command) -> Answer<'a, ()> {
        self.with(stack, |stack| {
            stack.serial += 1;
            stack.commands.insert(stack.serial, command.clone());
        })
    }

    fn append<'a>(&'a self, entries: &'a [(String, Entry)]) -> Answer<'a, Vec<bool>> {
        Box::pin(async move {
            let mut tables = lock(&self.0);
            Ok(entries.iter().map(|entry| tables.append(entry)).collect())
        })
    }

    fn take<'a>(&'a self, name: &'a str, me: &'a Holder) -> Answer<'a, Result<Lease, Holder>> {
        self.with(name, move |stack| {
            if let Some(holder) = stack.living_holder() {
                return Err(holder);
            }
            let life = Arc::new(());
            stack.holder = Some((me.clone(), Arc::downgrade(&life)));
            (stack.fence, stack.commits) = (stack.fence + 1, 0);
            Ok(Lease::new(name, stack.fence, life))
        })
    }

    fn holder<'a>(&'a self, stack: &'a str) -> Answer<'a, Option<Holder>> {
        self.with(stack, |stack| stack.living_holder())
    }

    fn commit<'a>(&'a self, lease: &'a Lease, batch: &'a Batch) -> Answer<'a, ()> {
        Box::pin(async move { lock(&self.0).commit(lease, batch) })
    }

    fn release<'a>(&'a self, _: &'a Lease) -> Answer<'a, ()> {
        Box::pin(async { Ok(()) })
    }
}
