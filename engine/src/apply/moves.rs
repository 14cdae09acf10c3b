//! Gives records their new paths and their new protection, before a run acts on anything.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use stepclock::Cx;

use super::{Parts, Shared};
use crate::call::{StepError, schema_of};
use crate::journal::Write;
use crate::stack::Scope;
use crate::state::{InstanceId, Instances, StepDetail};
use crate::store::HandleRow;
use crate::walk::{Leaving, MoveSearch, Moves, WalkOptions};

/// Gives the resources that leave the stack, and whose deletes may undo the work of others.
/// `back_to` is the number of the request that a rollback goes back to.
pub(super) async fn carry_out_moves(
    cx: &Cx,
    shared: Shared<'_>,
    scope: &Scope,
    options: WalkOptions<'_>,
    back_to: Option<u64>,
) -> Result<Leaving, StepError> {
    let Parts {
        journal, caller, ..
    } = shared.parts;
    let spent: BTreeSet<_> = journal
        .progress(|it| it.spent_moves.clone())
        .unwrap_or_default();
    let search = MoveSearch {
        types: caller.types(),
        queries: caller.queries(),
        scope,
        options,
        back_to,
        spent: spent.clone(),
    };
    let mut moves = Moves::default();
    if search.may_find(&journal.instances()) {
        let instances = journal.instances().clone();
        moves = search.run(cx, instances).await?;
    }
    if let Some(refusal) = moves.refusal {
        return Err(StepError::Failed(refusal.into()));
    }
    if !moves.is_empty() {
        let request = journal
            .progress(|it| it.history.number())
            .unwrap_or_default();
        store(cx, shared, &moves, request).await?;
    } else if moves.spent != spent {
        let stored = journal.write(cx, |write| {
            write.progress(|progress| progress.spent_moves.clone_from(&moves.spent));
        });
        stored.await?;
    }
    store_protection(cx, shared, &moves).await?;
    Ok(moves.leaving)
}

/// Protection begins now, since the run may end before it comes to the resource.
async fn store_protection(cx: &Cx, shared: Shared<'_>, moves: &Moves) -> Result<(), StepError> {
    let Parts {
        journal,
        supervisor,
        ..
    } = shared.parts;
    let ids = moves.newly_protected(&journal.instances());
    if ids.is_empty() {
        return Ok(());
    }
    let mut guards = Vec::new();
    for id in ids.iter().filter(|id| supervisor.has(id)) {
        guards.push(supervisor.guard(cx, id).await?);
    }
    let rows = Vec::from_iter(ids.iter().filter_map(|id| journal.instance(id)));
    let stored = journal.write(cx, |write| {
        for row in rows {
            let mut row = Arc::unwrap_or_clone(row);
            row.placement.protect = true;
            write.put(&row);
        }
        shared.control.steps().note_change(write);
    });
    Ok(stored.await?)
}

/// All the instances on both sides of some moves.
struct Relocation {
    before: Instances,
    after: Instances,
    /// The old and the new id of each that has moved.
    moved: Vec<(InstanceId, InstanceId)>,
}

impl Relocation {
    fn new(parts: &Parts, moves: &Moves, request: u64) -> Self {
        let before = parts.journal.instances().clone();
        let mut after = before.clone();
        let moved = moves.apply(parts.caller.types(), &mut after, request);
        Self {
            before,
            after,
            moved,
        }
    }

    fn write_instances(&self, write: &mut Write<'_>) {
        for (old, new) in &self.moved {
            write.batch.instances.insert(old.clone(), None);
            if let Some(row) = self.after.get(new) {
                let detail = StepDetail {
                    is_move: true,
                    ..StepDetail::default()
                };
                write.step_event(
                    &row.with_reason(&format!("it was {}", old.path)),
                    Some(detail),
                );
            }
        }
        for row in self
            .after
            .iter()
            .filter(|row| self.before.get(&row.id) != Some(row))
        {
            write
                .batch
                .instances
                .insert(row.id.clone(), Some(row.clone()));
        }
    }

    /// Takes the handles, the pending hooks and the logs along.
    fn write_belongings(&self, write: &mut Write<'_>, parts: &Parts) {
        let mut new_paths = HashMap::new();
        let mut logs = BTreeSet::new();
        for (old, new) in &self.moved {
            if let Some(mailbox) = parts.mailboxes.of(old) {
                write.batch.moved_handles.push(HandleRow {
                    token: mailbox.token().to_owned(),
                    owner: Some(new.clone()),
                });
            }
            new_paths.insert(old.path.as_str(), new.path.as_str());
            let schema = self
                .after
                .get(new)
                .and_then(|row| schema_of(parts.caller.types(), row));
            if schema.is_some_and(|it| !it.is_pure()) {
                logs.insert((old.path.as_str(), new.path.as_str()));
            }
        }
        parts.hooks.carry(write, &new_paths);
        write.progress(|progress| {
            progress
                .log_names
                .carry(&Vec::from_iter(logs), progress.run);
            parts
                .caller
                .queries()
                .sites()
                .set_log_names(progress.log_names.clone());
        });
    }
}

async fn store(cx: &Cx, shared: Shared<'_>, moves: &Moves, request: u64) -> Result<(), StepError> {
    let Shared {
        parts,
        control,
        checks,
        ..
    } = shared;
    let Parts {
        journal,
        supervisor,
        ..
    } = parts;
    let trial = Relocation::new(parts, moves, request);
    for (old, new) in &trial.moved {
        if let Some(reason) = checks.moved(&old.path, &new.path) {
            return Err(StepError::Failed(format!("{}: {reason}", new.path).into()));
        }
    }
    control.may_start(cx)?;

    // A supervision writes its instance, so it has to pause while that is written here.
    let mut guards = HashMap::new();
    for row in trial.before.iter() {
        if supervisor.has(&row.id) && trial.after.get(&row.id) != Some(row) {
            guards.insert(&row.id, supervisor.guard(cx, &row.id).await?);
        }
    }
    let relocation = Relocation::new(parts, moves, request);
    let stored = journal.write(cx, |write| {
        relocation.write_instances(write);
        relocation.write_belongings(write, parts);
        write.progress(|progress| progress.spent_moves.clone_from(&moves.spent));
        control.steps().note_change(write);
    });
    stored.await?;

    parts.mailboxes.carry(&relocation.moved);
    supervisor.carry(&relocation.moved);
    let mut supervised = relocation.moved;
    supervised.retain(|(old, _)| guards.contains_key(old));
    drop(guards);
    for (_, new) in &supervised {
        supervisor.start(cx, new);
    }
    Ok(())
}
