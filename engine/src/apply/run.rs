//! The order of one run: begin, move, walk, delete, run the hooks, finish.

use std::sync::{Arc, Mutex};

use stepclock::Cx;
use stepclock_resources::resource::Map;

use super::action::Actions;
use super::delete::Deleter;
use super::moves::carry_out_moves;
use super::progress::Results;
use super::readiness::{run_hooks, until_ready};
use super::step::Applier;
use super::tidy::tidy;
use super::{MAX_WALKS, Parts, RunControl, Shared, StopReason, Trigger, exports, progress};
use crate::call::StepError;
use crate::checks::Checks;
use crate::goal::Goal;
use crate::stack::{Exports, Scope};
use crate::state::{Progress, Summary};
use crate::sync::lock;
use crate::walk::{Leaving, LiveSet, Removed, ScopeValues, Walker};

/// Runs the difference between `goal` and what is stored. It gives no summary if it has stored no
/// result: the journal has a fault, the grace has run out, or a successor is to go on.
///
/// `must_stay` says that the holder has a live stack to look after, whatever becomes of this run.
pub(crate) async fn run(
    cx: &Cx,
    parts: &Parts,
    control: &Arc<RunControl>,
    goal: &Goal,
    must_stay: bool,
) -> Option<Summary> {
    let trigger = control.trigger();
    tracing::debug!(?trigger, request = goal.version, "a run begins");
    parts.journal.work().clear_requeue();
    let before = parts.journal.progress(|progress| progress.status);
    Box::pin(progress::begin(cx, parts, control, goal))
        .await
        .ok()?;
    if trigger.is_for_request() {
        parts
            .supervisor
            .set_failure_listener(Arc::<RunControl>::downgrade(control));
        parts.hooks.hold_failures();
    }
    if trigger == Trigger::Resumed {
        control.resume(|row| parts.supervisor.may_retry(&row.id));
    }

    // Once the request has succeeded, the runs that follow changes are no part of it.
    let progress = parts.journal.progress(Progress::clone)?;
    let is_bound = !progress.has_succeeded();
    let mut checks = Checks::default();
    let mut options = goal.walk_options(Some(&progress), progress.history.number());
    if is_bound {
        let key = progress.version.plan.as_ref().map(|it| it.key.clone());
        checks = Checks::new(goal, key.unwrap_or_default());
    } else {
        options.replace = &[];
    }
    drop(progress);

    let live_set = Mutex::new(LiveSet::empty_stack());
    let actions = Actions::new(parts, control, goal.options.parallel);
    let shared = Shared {
        parts,
        control,
        actions: &actions,
        checks: &checks,
        live_set: &live_set,
    };
    let deleter = Deleter::new(shared);
    let mut results = Results::default();
    let mut walked = Ok(());
    if trigger.is_for_request() {
        walked = Box::pin(exports::admit(cx, parts, goal)).await;
    }
    // Another stack may rely on what this one would delete.
    let mut keeps_all = walked.is_err();
    if let Some(up) = goal.up.as_ref().filter(|_| walked.is_ok()) {
        // Until a walk has shown what the stack has, nothing counts as removed.
        *lock(&live_set) = LiveSet::default();
        let walk = async {
            let mut leaving = Leaving::default();
            if is_bound {
                let back_to = goal.change.rollback.as_ref().and_then(|it| it.to);
                leaving =
                    Box::pin(carry_out_moves(cx, shared, &up.scope, options, back_to)).await?;
            }
            let applier = Applier::new(shared, &deleter, leaving, must_stay);
            let walker = Walker {
                types: parts.caller.types(),
                queries: parts.caller.queries(),
                live_set: &live_set,
                options,
                visitor: &applier,
            };
            bring_up(cx, parts, control, &walker, &up.scope, &mut results.outputs).await
        };
        walked = match walk.await {
            Ok(found) => {
                let settled = Box::pin(exports::settle(cx, parts, goal, found)).await;
                keeps_all = settled.is_err();
                settled.map(|exports| results.exports = exports)
            }
            Err(error) => Err(error),
        };
    }

    let swept = match walked {
        _ if keeps_all => Ok(()),
        // The rollback uses the old halves of replacements again.
        Err(StepError::Failed(_))
            if trigger.is_for_request() && goal.change.rolls_back_on_failure =>
        {
            Ok(())
        }
        // A following run goes on past a failure, but does not delete what the `up` would not.
        Err(_) if !goal.options.keep_going => deleter.sweep(cx, Removed::Spare).await,
        _ => deleter.sweep(cx, Removed::Delete).await,
    };
    if !goal.change.targets.is_empty() {
        progress::adopt_all(cx, parts).await.ok()?;
    }
    let result = match (walked, swept) {
        (Err(StepError::Stopped), Err(error)) => Err(error),
        (walked, swept) => walked.and(swept),
    };
    parts.hooks.prune();
    let hooked = Box::pin(run_hooks(
        cx,
        parts,
        control,
        parts.supervisor.is_live(),
        |_| true,
    ))
    .await;
    let result = result.and(hooked);

    if parts.journal.is_handing_over() && control.has_work_left(&result) {
        return None;
    }
    if result.is_ok() {
        Box::pin(tidy(cx, parts, control)).await;
    }
    Box::pin(progress::finish(
        cx, parts, control, goal, result, results, before,
    ))
    .await
    .ok()
}

/// Walks the stack until no signal is withdrawn, adds the outputs that can be computed, and
/// gives the exports.
async fn bring_up(
    cx: &Cx,
    parts: &Parts,
    control: &RunControl,
    walker: &Walker<'_, Applier<'_>>,
    scope: &Scope,
    outputs: &mut Map,
) -> Result<Exports, StepError> {
    for _ in 0..MAX_WALKS {
        control.begin_walk();
        let values = ScopeValues::default();
        let mut result = walker.walk(cx, scope, &values).await;
        if result.is_ok() {
            if control.has_withdrawn() {
                continue;
            }
            result = until_ready(cx, &parts.supervisor, control, |id| {
                lock(walker.live_set).is_settled(id)
            })
            .await;
        }
        for (name, value) in scope.outputs(&values) {
            match value {
                Ok(value) if value.is_fully_known() => drop(outputs.insert(name, value)),
                Ok(_) => {}
                Err(problem) => {
                    let reason = parts
                        .journal
                        .masked(&format!("output {name}: {}", problem.summary()));
                    result = result.and(Err(StepError::Failed(reason.into())));
                }
            }
        }
        return result.map(|()| values.exports(scope));
    }
    control.stop(StopReason::Unsettled);
    Err(StepError::Failed(StopReason::Unsettled.to_string().into()))
}
