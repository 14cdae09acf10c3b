//! Asking the types how the world is, in the ways that change nothing.

use stepclock_resources::resource::host::Driver;
use stepclock_resources::resource::{Map, Site, Value};

use super::Preview;
use crate::Error;
use crate::decide::Move;
use crate::instance::{Instance, InstanceId};
use crate::plan::PlannedStep;
use crate::stack::Declaration;
use crate::status::Phase;

impl Preview<'_> {
    /// How the world differs from a live resource's properties, or why that cannot be told yet.
    pub(super) async fn drift(
        &mut self,
        driver: &Driver,
        declaration: &Declaration,
        step: &PlannedStep,
        next: &Move<'_>,
        props: &Map,
    ) -> Result<Result<Option<String>, String>, Error> {
        let blank;
        let mut row = match next {
            _ if !driver.schema().is_live() || !props.values().all(Value::is_fully_known) => {
                return Ok(Ok(None));
            }
            Move::Blocked(_) | Move::Recover(_) => return Ok(Ok(None)),
            Move::Keep(row) if row.status.phase == Phase::Stopped => {
                return Ok(Ok(Some("it is stopped".into())));
            }
            Move::Keep(row) | Move::Apply(row) => *row,
            Move::Create | Move::Delete(_) | Move::Replace(_) => {
                let (path, generation) = (step.resource.clone(), 0);
                blank = Instance::new(
                    InstanceId { path, generation },
                    &step.type_name,
                    String::new(),
                );
                &blank
            }
        }
        .clone();
        declaration.folder().clone_into(&mut row.placement.folder);
        let assignment = self.engine.assignment(self.cx, &row, self.directory);
        let site = Site::new(assignment, self.mailroom.clone());
        let state = row.state.as_ref().map(Value::reveal);
        let drift = driver.drift(self.cx, &site, props, state).await;
        if let Some(interrupt) = self.cx.interrupt() {
            return Err(interrupt.into());
        }
        // What is made from a secret need not hold it literally.
        let has_secret = props.values().any(Value::has_secret);
        let mut shown = |text: &str| match has_secret && text.lines().count() > 1 {
            true => "it differs, and is made from a secret".to_owned(),
            false => self.secrets.mask(text),
        };
        Ok(match drift {
            Ok(drift) => Ok(drift.as_deref().map(shown)),
            Err(error) => Err(shown(&error.to_string())),
        })
    }

    /// The fingerprint; or if it cannot be had yet, the stored one and why it is in doubt.
    pub(super) async fn fingerprint(
        &self,
        driver: &Driver,
        declaration: &Declaration,
        step: &PlannedStep,
        props: &Map,
    ) -> Result<(Option<String>, Option<String>), Error> {
        let Some(stored) = self.ledger.at(&step.resource).last() else {
            return Ok((None, None));
        };
        let stored = stored
            .latest_inputs()
            .and_then(|old| old.fingerprint.clone());
        if !props.values().all(Value::is_fully_known) {
            return Ok((stored, None));
        }
        let directory = self.directory.join(declaration.folder());
        match self
            .mailroom
            .fingerprint(self.cx, driver, &step.resource, directory, props)
            .await
        {
            Ok(fingerprint) => Ok((fingerprint, None)),
            Err(error) => match self.cx.interrupt() {
                Some(interrupt) => Err(interrupt.into()),
                None if props.values().any(Value::has_secret) => {
                    Ok((stored, Some("its inputs cannot be read yet".into())))
                }
                None => Ok((
                    stored,
                    Some(format!("its inputs cannot be read yet: {error}")),
                )),
            },
        }
    }
}
