//! Moves the records of renamed resources, before a run acts on anything.

use stepclock::Cx;

use super::Parts;
use crate::call::StepError;
use crate::stack::Scope;
use crate::walk::{Leaving, Renames};

/// Gives the resources that leave the stack, and whose deletes may undo the work of others.
pub(super) async fn carry_out_renames(
    cx: &Cx,
    parts: &Parts,
    scope: &Scope,
) -> Result<Leaving, StepError> {
    let Parts {
        journal, caller, ..
    } = parts;
    if !Renames::are_possible(caller.types(), &journal.instances()) {
        return Ok(Leaving::default());
    }
    let before = journal.instances().clone();
    let renames =
        Renames::find(cx, caller.types(), caller.queries(), scope, before.clone()).await?;
    if let Some(refusal) = renames.refusal {
        return Err(StepError::Failed(refusal.into()));
    }
    if renames.moves.is_empty() {
        return Ok(renames.leaving);
    }
    let stored = journal.write(cx, |write| {
        for (to, from) in &renames.moves {
            write.batch.instances.insert(from.clone(), None);
            if let Some(row) = renames.instances.latest(to) {
                write.event(&row.with_reason(&format!("moved from {}", from.path)));
            }
        }
        for row in renames
            .instances
            .iter()
            .filter(|row| before.get(&row.id) != Some(row))
        {
            write
                .batch
                .instances
                .insert(row.id.clone(), Some(row.clone()));
        }
    });
    stored.await?;
    Ok(renames.leaving)
}
