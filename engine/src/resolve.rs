//! `resolve`: a person's word on a step that fell short.

use stepclock::Cx;
use stepclock_resources::resource::Types;

use crate::clear_failures::clear_failures;
use crate::engine::no_such_resource;
use crate::holder::Role;
use crate::instance::{Instance, Resolution};
use crate::ledger::Ledger;
use crate::run::hold;
use crate::status::Phase;
use crate::store::Ruling;
use crate::terms::Terms;
use crate::{Engine, Error, Holder};

impl Engine {
    /// Settles a step that failed, was interrupted, or whose outcome is unknown. Nothing is run.
    /// While nobody holds the stack, any live resource that is bound to a host can be forgotten.
    ///
    /// If another process holds the stack, that one applies the resolution once its run is over. A
    /// supervisor then goes on from there.
    ///
    /// # Errors
    ///
    /// [`Error::Refused`] if there is no such resource, or nothing to settle.
    pub async fn resolve(&self, cx: &Cx, path: &str, resolution: Resolution) -> Result<(), Error> {
        let lease = self.take(cx, Role::OneShot).await?;
        let ruled = self.rule(cx, path, resolution, lease.as_ref().err()).await;
        match (lease, ruled) {
            (Ok(lease), Ok(())) => hold(cx, self, lease, None, None, Terms::default())
                .await
                .map(drop),
            (Ok(lease), Err(error)) => self.give_back(cx, lease, error).await,
            (Err(_), ruled) => ruled,
        }
    }

    async fn rule(
        &self,
        cx: &Cx,
        path: &str,
        resolution: Resolution,
        holder: Option<&Holder>,
    ) -> Result<(), Error> {
        let ledger = Ledger::from_iter(self.load(cx).await?.instances);
        let row = unsettled(&ledger, &self.types, path, resolution, holder);
        let row = row.map_err(Error::Refused)?;
        let ruling = Ruling {
            instance: row.id.clone(),
            key: row.intent.as_ref().map(|intent| intent.key.clone()),
            resolution,
            is_restart: false,
        };
        if resolution == Resolution::Retry {
            clear_failures(cx, &self.store, &self.name).await?;
        }
        let stored = self.store.backend().rule(&self.name, &ruling);
        self.store.announce(cx, stored).await
    }
}

/// The instance that a `resolve` of `path` is about, or why there is none.
fn unsettled<'a>(
    ledger: &'a Ledger,
    types: &Types,
    path: &str,
    resolution: Resolution,
    holder: Option<&Holder>,
) -> Result<&'a Instance, String> {
    let older = path.rsplit_once('~').filter(|_| ledger.at(path).is_empty());
    let rows = ledger.at(older.map_or(path, |(path, _)| path)).iter();
    let mut rows = rows.filter(|row| older.is_none_or(|(_, n)| n.parse() == Ok(row.id.generation)));
    let Some(latest) = rows.clone().next_back() else {
        return Err(no_such_resource(ledger, path));
    };
    let row = rows
        .rfind(|row| !row.status.is_complete())
        .unwrap_or(latest);
    let is_host_bound = types
        .schema(&row.type_name)
        .is_some_and(|it| it.is_host_bound() && it.is_live());
    let problem = match holder {
        // Its machine may be gone for good.
        None if is_host_bound && resolution == Resolution::Forget => return Ok(row),
        _ if row.status.is_complete() => "there is nothing to resolve".into(),
        _ if row.status.phase == Phase::Stopped => "`stepclock up` starts it".into(),
        _ if row.intent.is_none() && row.applied.is_some() && holder.is_some() => {
            "it recovers by itself once the cause is mended".into()
        }
        _ if row.nested => "resolve the resource inside it that fell short".into(),
        Some(holder) if row.status.phase == Phase::InProgress => format!("{holder} is running it"),
        _ if row.intent.is_none() && resolution == Resolution::Done => {
            "it never began, so it cannot be done; mend the stack and run it again".into()
        }
        _ => return Ok(row),
    };
    Err(format!("{path:?} is {}: {problem}", row.status))
}
