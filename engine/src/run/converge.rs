//! One run: the walks, the sweep, and the debts that they leave.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};

use stepclock::Cx;
use stepclock_resources::resource::Map;
use stepclock_resources::sync::lock;

use super::walk::Place;
use super::{Goal, Run, Setback, Tenure};
use crate::removal::Census;
use crate::siblings::Siblings;
use crate::stack::Scope;
use crate::summary::Summary;

/// A withdrawn signal calls for another walk. A stack whose signals and commands feed each other
/// could call for one every time.
const MAX_WALKS: usize = 10;

impl Tenure {
    /// Runs the difference between `goal` and what is. See [`Run::is_following`].
    pub(super) async fn converge(
        self: &Arc<Self>,
        cx: &Cx,
        goal: &Goal,
        is_following: bool,
    ) -> Result<Summary, Setback> {
        self.halt.set(None);
        self.is_stirred.store(false, Ordering::Relaxed);
        let before = lock(&self.progress)
            .as_ref()
            .map(|progress| progress.status);
        Box::pin(self.announce(cx, goal, before, is_following)).await?;
        let run = Run::new(self, goal.pace, is_following);
        if !is_following {
            *lock(&self.run) = Arc::downgrade(&run);
            lock(&self.books).hold_failures();
        }

        let mut outputs = Map::new();
        let walked = match &goal.up {
            Some((scope, _)) => run.bring_up(cx, scope, &mut outputs).await,
            None => {
                lock(&run.census).list("", std::iter::empty());
                Ok(())
            }
        };
        // A run that follows goes on past a failure, but does not delete what the `up` would not.
        lock(&run.census).spares_removed |= walked.is_err() && !goal.pace.keep_going;
        let swept = run.sweep(cx).await;
        let ended = match (walked, swept) {
            (Err(Setback::Stopped), Err(failure)) => Err(failure),
            (walked, swept) => walked.and(swept),
        };
        let paid = Box::pin(run.pay_the_rest(cx)).await;
        *lock(&self.run) = Weak::new();
        Box::pin(run.conclude(cx, ended.and(paid), outputs, before)).await
    }
}

impl Run {
    /// Walks the stack until it is settled, and gives the outputs that can be worked out.
    async fn bring_up(
        self: &Arc<Self>,
        cx: &Cx,
        scope: &Scope,
        outputs: &mut Map,
    ) -> Result<(), Setback> {
        for _ in 0..MAX_WALKS {
            *lock(&self.census) = Census::default();
            lock(&self.tally).unchanged = 0;
            let siblings = Siblings::default();
            let mut ended = self.walk(cx, scope, &Place::default(), &siblings).await;
            let is_stale = self.has_withdrawn.swap(false, Ordering::Relaxed);
            if is_stale && ended.is_ok() {
                continue;
            }
            if ended.is_ok() {
                ended = self
                    .until_well(cx, |id| lock(&self.census).is_settled(id))
                    .await;
            }
            for (name, value) in scope.outputs(&siblings) {
                match value {
                    Ok(value) if value.is_fully_known() => drop(outputs.insert(name, value)),
                    Ok(_) => {}
                    Err(problem) => {
                        let reason = format!("output {name}: {}", problem.summary());
                        ended = ended.and(Err(Setback::Failed(self.tenure.masked(&reason).into())));
                    }
                }
            }
            return ended;
        }
        let reason = format!(
            "the stack does not settle: signals were withdrawn {MAX_WALKS} times over; \
             does a resource that signals a handle use the data of that handle's condition?"
        );
        self.tenure.halt(|| reason.clone());
        Err(Setback::Failed(reason.into()))
    }

    /// Pays what the steps have left owing, once they have all ended.
    async fn pay_the_rest(&self, cx: &Cx) -> Result<(), Setback> {
        let tenure = &self.tenure;
        lock(&tenure.books).prune(|path| !tenure.rows(path).is_empty());
        self.pay(cx, tenure.is_live(), |_| true).await
    }
}
