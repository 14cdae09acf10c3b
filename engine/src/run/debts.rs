//! Storing what changes call for, and doing it: the commands, and then the reloads.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures_lite::future::or;
use stepclock::Cx;
use stepclock_resources::resource::{Attempt, Map, ResourceError, Schema, Value};
use stepclock_resources::sync::lock;

use super::desk::{Desk, Purpose};
use super::walk::{group, verdict};
use super::{Run, Setback, Tenure};
use crate::course::{Debt, Duty};
use crate::event::Event;
use crate::instance::Instance;
use crate::ledger::is_within;
use crate::status::{Action, Phase};
use crate::store::next;
use crate::timestamp::Timestamp;

/// How long what is due waits for other changes that are under way.
const COMPANY: Duration = Duration::from_secs(1);

/// A change that a type is making. Dropping it ends it.
pub(super) struct Change {
    tenure: Arc<Tenure>,
    pub(super) number: u64,
    is_in_run: bool,
}

impl Drop for Change {
    fn drop(&mut self) {
        lock(&self.tenure.books).end_change(self.number, self.is_in_run);
        self.tenure.wards.pulse.set(());
    }
}

/// The paths that a resource with these properties reloads on.
pub(super) fn followed<'a>(schema: &Schema, props: &'a Map) -> Vec<&'a str> {
    let listed = schema.reload_property().and_then(|name| props.get(name));
    let listed = listed.into_iter().flat_map(|all| all.parts().chain([all]));
    listed.filter_map(Value::as_str).collect()
}

impl Tenure {
    pub(super) fn begin_change(self: &Arc<Self>, is_in_run: bool) -> Change {
        Change {
            tenure: self.clone(),
            number: lock(&self.books).begin_change(),
            is_in_run,
        }
    }

    /// Stores what the change with this number, of the resource at `path`, calls for.
    pub(super) async fn owe(
        &self,
        cx: &Cx,
        change: u64,
        path: &str,
        key: Option<String>,
    ) -> Result<(), Setback> {
        let mut followers = lock(&self.books).followers.clone();
        followers.retain(|other| {
            self.rows(other)
                .pop()
                .is_some_and(|row| self.follows(&row, path))
        });
        let reloads = followers
            .into_iter()
            .map(|other| (Duty::Reload(other), String::new()));
        let command = key.map(|key| (Duty::Command(path.to_owned()), key));
        let duties = Vec::from_iter(reloads.chain(command));
        if duties.is_empty() {
            return Ok(());
        }
        for (duty, key) in duties {
            lock(&self.books).owe(change, duty, key);
        }
        // The debts are stored as a whole, so those that come together share the copying.
        cx.yield_now().await?;
        let is_ahead = lock(&self.books).is_ahead;
        self.write(cx, |batch| {
            if is_ahead {
                self.add_progress(batch);
            }
        })
        .await?;
        // The commit that carried it may have been an earlier one.
        match self.is_aborted() {
            true => Err(Setback::Stopped),
            false => Ok(()),
        }
    }

    fn follows(&self, row: &Instance, path: &str) -> bool {
        let both = self.schema(row).zip(row.latest_inputs());
        let listed = both.map(|(schema, inputs)| followed(schema, &inputs.props));
        listed.into_iter().flatten().any(|one| is_within(path, one))
    }

    /// The reload that is owed of an instance, unless a command that has to come first is failing.
    pub(super) fn reload_owed(&self, row: &Instance) -> Option<Debt> {
        let books = lock(&self.books);
        let debt = books.debt(&Duty::Reload(row.id.path.clone()))?;
        let mut failing = books.debts().filter(|other| !other.failure.is_empty());
        let is_blocked =
            failing.any(|it| matches!(&it.duty, Duty::Command(path) if self.follows(row, path)));
        (!is_blocked).then(|| debt.clone())
    }

    /// What is due and can be done now, each with its instance.
    fn payable(&self, cx: &Cx) -> Vec<(Debt, Arc<Instance>)> {
        let due = lock(&self.books).due(cx.now());
        let with_row = due.into_iter().filter_map(|debt| {
            let row = self.rows(debt.duty.path()).pop()?;
            Some((debt, row))
        });
        let can_pay = |(debt, row): &(Debt, Arc<Instance>)| match debt.duty {
            Duty::Command(_) => row.status.action != Action::Delete,
            Duty::Reload(_) => !self.wards.is_paused(&row.id) && self.can_reload(row),
        };
        with_row.filter(can_pay).collect()
    }

    fn can_reload(&self, row: &Instance) -> bool {
        let is_up =
            row.intent.is_none() && matches!(row.status.phase, Phase::Complete | Phase::Failed);
        is_up && (self.wards.has(&row.id) || !self.is_stoppable(row))
    }

    /// Pays what falls due, until it is interrupted.
    pub(super) async fn keep_paying(self: &Arc<Self>, cx: &Cx) -> Result<Infallible, Setback> {
        let mut pulse = self.wards.pulse.reader();
        loop {
            let retry = lock(&self.books).next_retry(cx.now());
            let pause = retry.map_or(Duration::MAX, |at| at - cx.now());
            or(next(cx, &mut pulse), cx.sleep(pause)).await?;
            if !self.payable(cx).is_empty() {
                let _ = Box::pin(cx.timeout(COMPANY, self.until_changes_end(cx))).await;
                // A setback is an interrupt, which the next turn hears, or ends the tenure.
                let _ = Box::pin(self.pay(cx)).await;
            }
        }
    }

    async fn until_changes_end(&self, cx: &Cx) -> stepclock::Result<()> {
        let (mut pulse, latest) = (self.wards.pulse.reader(), lock(&self.books).latest_change());
        while lock(&self.books).has_change_up_to(latest) {
            next(cx, &mut pulse).await?;
        }
        Ok(())
    }

    /// Tries all that is due, once. How each went is in the books.
    async fn pay(self: &Arc<Self>, cx: &Cx) -> Result<(), Setback> {
        let _alone = cx.wait(self.paying.lock()).await?;
        let due = self.payable(cx).into_iter();
        let (commands, reloads): (Vec<_>, _) =
            due.partition(|(debt, _)| matches!(debt.duty, Duty::Command(_)));
        let mut alike = indexmap::IndexMap::<_, Vec<_>>::new();
        for one in &commands {
            alike.entry(&one.0.key).or_default().push(one);
        }
        for debts in alike.values() {
            let row = &debts[0].1;
            let done = cx
                .subtask(row.id.path.clone(), self.run_command(cx, row))
                .await;
            self.enter(cx, debts, done).await?;
        }

        let mut group = group();
        for one in reloads
            .iter()
            .filter(|(_, row)| self.reload_owed(row).is_some())
        {
            group.add(one.1.id.path.clone(), self.reload(cx, one));
        }
        verdict(&group.run(cx).await)
    }

    async fn run_command(self: &Arc<Self>, cx: &Cx, row: &Instance) -> Result<(), ResourceError> {
        let driver = self.engine.types.driver(&row.type_name);
        let Some((driver, inputs)) = driver.zip(row.latest_inputs()) else {
            return Ok(());
        };
        let site = Desk::new(self, driver, row, Purpose::Errand).site(cx, Attempt::First);
        let call = driver.after_change(cx, &site, &inputs.props);
        self.notices.follow(cx, &row.id.path, call).await
    }

    async fn reload(
        self: &Arc<Self>,
        cx: &Cx,
        owed: &(Debt, Arc<Instance>),
    ) -> Result<(), Setback> {
        let id = &owed.1.id;
        if self.wards.is_paused(id) || !self.can_reload(&owed.1) {
            return Ok(());
        }
        let _pause = self.pause(cx, id).await?;
        // It may have been restarted, or have failed, while the commands ran.
        let row = lock(&self.ledger).get(id).cloned();
        let row = row.filter(|row| self.can_reload(row) && self.reload_owed(row).is_some());
        let Some(row) = row else { return Ok(()) };
        let driver = self.engine.types.driver(&row.type_name);
        let (Some(driver), Some(inputs), Some(state)) = (driver, &row.applied, &row.state) else {
            return self.enter(cx, &[owed], Ok(())).await;
        };
        let site = Desk::new(self, driver, &row, Purpose::Care).site(cx, Attempt::First);
        let call = driver.reload(cx, &site, &inputs.props, state.reveal());
        let done = self.notices.follow(cx, &id.path, call).await;
        self.enter(cx, &[owed], done).await
    }

    /// Stores how one attempt went, for each of the debts that it was for.
    async fn enter(
        &self,
        cx: &Cx,
        debts: &[&(Debt, Arc<Instance>)],
        done: Result<(), ResourceError>,
    ) -> Result<(), Setback> {
        if done.is_err() && cx.interrupt().is_some() {
            return Err(Setback::Stopped);
        }
        let failure = done.err().map(|error| self.masked(&error.to_string()));
        let mut events = Vec::new();
        for (debt, row) in debts {
            let mut books = lock(&self.books);
            let news = match &failure {
                None => books.settle(debt).then(|| Instance::clone(row)),
                Some(failure) => {
                    books.fail(cx, debt, failure.clone());
                    (*failure != debt.failure).then(|| row.failing(failure))
                }
            };
            events.extend(news.map(|row| Event::new(Timestamp::now(cx), &row)));
        }
        if !events.is_empty() && self.wards.is_timeline_full() {
            self.stir();
        }
        // A reload may have waited for this, and a retry has a new time.
        self.wards.pulse.set(());
        self.write(cx, |batch| {
            self.add_progress(batch);
            batch.events.extend(events);
        })
        .await
    }
}

impl Run {
    /// Pays the debts that `matters` picks. If nobody will stay to try again, a failure is the run's.
    pub(super) async fn pay(
        &self,
        cx: &Cx,
        will_stay: bool,
        matters: impl Fn(&Duty) -> bool,
    ) -> Result<(), Setback> {
        let tenure = &self.tenure;
        if !lock(&tenure.books).debts().any(|debt| matters(&debt.duty)) {
            return Ok(());
        }
        lock(&tenure.books).release(&matters);
        Box::pin(tenure.pay(cx)).await?;
        let failed = Vec::from_iter(lock(&tenure.books).failed().cloned());
        let mut verdict = Ok(());
        for debt in failed
            .iter()
            .filter(|debt| !will_stay && matters(&debt.duty))
        {
            if let Some(row) = tenure.rows(debt.duty.path()).pop() {
                verdict = verdict.and(Err(self.fail_once(cx, &row.failing(&debt.failure))));
            }
        }
        verdict
    }
}
