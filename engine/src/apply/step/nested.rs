//! Keeps the record of a template or a group, while the resources inside it are walked.

use std::sync::Arc;

use stepclock::Cx;

use crate::apply::records::new_instance;
use crate::apply::{Parts, RunControl};
use crate::call::StepError;
use crate::journal::Journal;
use crate::stack::Immutables;
use crate::state::{Instance, Phase};
use crate::walk::{Expansion, Node, RemovedMembers, ResourceValues};

pub(in crate::apply) struct Entered {
    /// The record as the run found it.
    stored: Option<Arc<Instance>>,
    row: Instance,
}

impl Entered {
    pub(super) fn immutables(&self) -> &Immutables {
        &self.row.immutables
    }
}

pub(super) async fn enter(
    cx: &Cx,
    parts: &Parts,
    control: &RunControl,
    node: &Node<'_>,
) -> Result<Entered, StepError> {
    let journal = &parts.journal;
    let type_name = node.declaration.type_name();
    let stored = journal.latest(&node.place.path).filter(|row| row.nested);
    let mut row = match &stored {
        Some(row) => Instance::clone(row),
        None => {
            control.may_start(cx)?;
            new_instance(journal, &parts.caller, &node.place.path, type_name)?
        }
    };
    row.nested = true;
    row.type_name = type_name.to_owned();
    if !row.is_complete() {
        node.place.widen(&mut row);
        row.set_nested_phase(Phase::InProgress, "");
        journal.put(cx, &row).await?;
    }
    Ok(Entered { stored, row })
}

/// Stores the immutable parameters of a template, before any resource is made from them.
pub(super) async fn keep_immutables(
    cx: &Cx,
    journal: &Journal,
    entered: &mut Entered,
    immutables: Immutables,
) -> Result<(), StepError> {
    if entered.row.immutables != immutables {
        entered.row.immutables = immutables;
        journal.put(cx, &entered.row).await?;
    }
    Ok(())
}

/// Stores which members a group is to be without, before any goes and takes its reference along.
pub(super) async fn keep_removals(
    cx: &Cx,
    journal: &Journal,
    entered: &mut Entered,
    removed: RemovedMembers,
) -> Result<(), StepError> {
    if entered.row.removed_members != removed {
        entered.row.removed_members = removed;
        journal.put(cx, &entered.row).await?;
    }
    Ok(())
}

pub(super) async fn leave(
    cx: &Cx,
    journal: &Journal,
    control: &RunControl,
    node: &Node<'_>,
    Entered { stored, mut row }: Entered,
    expansion: Expansion,
) -> Result<ResourceValues, StepError> {
    let mut fail = |reason: &str| {
        row.set_nested_phase(Phase::Failed, &journal.masked(reason));
        Err(control.fail(cx, &row))
    };
    let result = match expansion {
        Expansion::Unknown => fail("its count or a condition cannot be worked out"),
        Expansion::Invalid(problems) => fail(&problems.summary()),
        Expansion::Unfinished(error) => {
            match &error {
                StepError::Failed(reason) => row.set_nested_phase(Phase::Failed, reason),
                StepError::Stopped => row.set_nested_phase(Phase::Interrupted, ""),
            }
            Err(error)
        }
        Expansion::Walked {
            reference,
            attributes,
        } => {
            row.complete();
            row.placement = node.place.placement.clone();
            // A group's `removal_policies` may name a member by this.
            row.state = Some(reference.clone()).filter(|it| {
                it.as_str().is_some_and(|text| text != row.id.path) && !it.is_secret()
            });
            control.steps().pass_on(&row.id.path, &row.placement.needs);
            Ok(ResourceValues {
                generation: Some(row.id.generation),
                reference,
                attributes: Some(attributes),
            })
        }
    };
    if stored
        .as_ref()
        .is_none_or(|stored| **stored != row || !row.is_complete())
    {
        let written = journal.write(cx, |write| {
            write.put(&row);
            if !stored.is_some_and(|stored| stored.placement.has_policies_of(&row.placement)) {
                control.steps().note_change(write);
            }
        });
        written.await?;
    }
    result
}
