//! Deleting what is no longer wanted.

use std::sync::Arc;

use stepclock::Cx;
use stepclock_resources::sync::lock;

use super::action::{Brief, resumption};
use super::walk::{group, verdict};
use super::{Run, Setback};
use crate::instance::{Followup, Instance};
use crate::removal::{Stage, order};
use crate::status::{Action, Phase};

impl Run {
    /// Deletes every instance that the walk has shown to be removed or replaced.
    pub(super) async fn sweep(self: &Arc<Self>, cx: &Cx) -> Result<(), Setback> {
        let ledger = &self.tenure.ledger;
        let unwanted = lock(&self.census).unwanted(&lock(ledger));
        if unwanted.is_empty() {
            return Ok(());
        }
        self.may_start(cx)?;
        let graph = order(&unwanted, &lock(ledger));
        let mut group = group();
        group.add_graph(&graph, |stage| async move {
            let row = match stage {
                Stage::Delete(id) => lock(ledger).get(id).cloned(),
                Stage::Unneeded(_) => None,
            };
            match row {
                Some(row) => Box::pin(self.delete(cx, &row)).await,
                None => Ok(()),
            }
        });
        verdict(&group.run(cx).await)
    }

    pub(super) async fn delete(
        self: &Arc<Self>,
        cx: &Cx,
        stored: &Instance,
    ) -> Result<(), Setback> {
        self.may_start(cx)?;
        let (tenure, mut row) = (&self.tenure, stored.clone());
        let Some(inputs) = stored.latest_inputs().filter(|_| !row.placement.retain) else {
            let reason = if row.placement.retain {
                "retained: only its record was dropped"
            } else {
                ""
            };
            let _pause = tenure.pause(cx, &row.id).await?;
            (row.status, row.reason) = (Action::Delete.at(Phase::Complete), reason.into());
            tenure.remove(cx, &row, |_| {}).await?;
            lock(&self.tally).deleted += usize::from(!row.nested);
            return Ok(());
        };
        let resumed = match row
            .followup()
            .filter(|_| row.status.action == Action::Delete)
        {
            Some(Followup::Resolve) => return Err(self.fail(cx, &row)),
            Some(Followup::Recover) => Some(resumption(&row)),
            Some(Followup::Retry) | None => None,
        };
        let attempt = self.intend(cx, &mut row, Action::Delete, inputs.clone(), resumed)?;
        let driver = match self.driver(&row.type_name) {
            Ok(driver) => driver,
            Err(reason) => {
                row.fall_short(Phase::Failed, Followup::Retry, reason);
                let failure = self.fail(cx, &row);
                return tenure.put(cx, &row).await.and(Err(failure));
            }
        };
        self.perform(cx, row, Brief::new(driver, attempt)).await?;
        lock(&self.tally).deleted += 1;

        // Only now: a delete that is run again may need what the folder holds.
        let store = &tenure.engine.store;
        if let Some(folder) = store.folder().map(|folder| folder.of_instance(&stored.uid)) {
            // Most types never make one, and one that stays behind harms nothing.
            let _ = cx
                .shield(store.offload(cx, || std::fs::remove_dir_all(folder)))
                .await;
        }
        Ok(())
    }
}
