//! What must be true of a history. It uses none of the engine's logic.

use std::collections::BTreeSet;

use super::script::{Kind, MOVED, Node, Round, UNREVIEWED, find};
use super::world::{Call, Thing};
use crate::{Change, Plan, PlannedStep};

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(super) enum Guarantee {
    /// `up` does what `plan` was certain of, and nothing that `plan` did not list.
    PlanMatchesUp,
    /// A crash, a takeover or an eviction changes no outcome or count, unless it makes one unknown.
    FaultsChangeNothing,
    /// No condition succeeds after a failure that no request has cleared.
    FailureSignalsStand,
    /// No job begins twice without `resolve`, and all that exists is what the stack says.
    NothingRepeatedOrForgotten,
    /// No run does more than its saved plan, or touches what its targets do not need.
    NoRunExceedsItsPlan,
    /// No run deletes what is protected.
    ProtectedStays,
    /// A request is refused only for cause, and then does nothing.
    RefusalsAreJust,
}

#[derive(Debug)]
pub(super) struct Violation {
    pub(super) guarantee: Guarantee,
    pub(super) detail: String,
}

impl Violation {
    pub(super) fn new(guarantee: Guarantee, detail: String) -> Self {
        Self { guarantee, detail }
    }
}

/// What exists after a round that has succeeded, in order.
pub(super) fn expected_things(round: &Round) -> Vec<Thing> {
    let mut things = Vec::new();
    for node in &round.nodes {
        let mut text = text_of(round, node);
        let paths = match node.kind {
            Kind::Delay | Kind::Condition => Vec::new(),
            Kind::Group => {
                Vec::from_iter((0..node.members()).map(|n| format!("{}/{n}", node.name)))
            }
            _ => vec![node.name.clone()],
        };
        if let (Kind::Volume, Some(job)) = (node.kind, node.first_after(Kind::Job)) {
            text += &text_of(round, find(&round.nodes, job));
        }
        for path in paths {
            let text = text.clone();
            things.push(Thing { path, text });
        }
    }
    things.sort();
    things
}

fn text_of(round: &Round, node: &Node) -> String {
    match (node.kind, node.first_after(Kind::Volume)) {
        (Kind::Volume, Some(other)) => text_of(round, find(&round.nodes, other)),
        _ => format!("v{}", node.version),
    }
}

/// The calls that a step is certain to make, if it is certain.
fn certain_calls(step: &PlannedStep) -> Option<&'static [Call]> {
    match step.change() {
        _ if !step.is_certain() => None,
        Change::Create => Some(&[Call::Create]),
        Change::Update => Some(&[Call::Update]),
        Change::Replace => Some(&[Call::Create, Call::Delete]),
        Change::Delete => Some(&[Call::Delete]),
        Change::Keep | Change::Blocked | Change::Move => Some(&[]),
        Change::Recover | Change::Undecided => None,
    }
}

/// How the calls that an `up` made differ from its plan. Only one that succeeded made them all.
pub(super) fn check_plan(plan: &Plan, calls: &[(String, Call)], succeeded: bool) -> Vec<Violation> {
    let mut details = Vec::new();
    for (path, call) in calls {
        let mut steps = plan.steps().iter().filter(|step| step.resource() == path);
        if !steps.any(|step| certain_calls(step).is_none_or(|calls| calls.contains(call))) {
            details.push(format!("{call:?} of {path} was not planned"));
        }
    }
    for step in plan.steps() {
        if !succeeded || !step.type_name().starts_with("Test::") {
            continue;
        }
        for call in certain_calls(step).unwrap_or_default() {
            let may_wait = *call == Call::Delete && step.reason().contains("may stay");
            if !may_wait && !calls.contains(&(step.resource().to_owned(), *call)) {
                details.push(format!("{call:?} of {} was not done", step.resource()));
            }
        }
    }
    let violation = |detail| Violation::new(Guarantee::PlanMatchesUp, detail);
    details.into_iter().map(violation).collect()
}

/// How the calls of all the requests that had one saved plan exceed that.
pub(super) fn check_saved_plan(
    plan: &Plan,
    calls: &[(String, Call)],
    things: &[Thing],
) -> Vec<Violation> {
    let allows = |step: &PlannedStep, call: Call| match (certain_calls(step), call) {
        (Some(calls), Call::Update) if step.change() == Change::Replace => !calls.is_empty(),
        (Some(calls), _) => calls.contains(&call),
        (None, _) => true,
    };
    let mut details = Vec::new();
    for (path, call) in calls {
        // A service stops with the process that started it, and the next one starts it again.
        let is_restart = path.starts_with("service") && *call == Call::Update;
        if !is_restart
            && !plan
                .steps()
                .iter()
                .any(|step| step.resource() == path && allows(step, *call))
        {
            details.push(format!("{call:?} of {path} was not in the saved plan"));
        }
    }
    let unreviewed = things
        .iter()
        .filter(|thing| thing.text.contains(&format!("v{UNREVIEWED}")));
    details.extend(unreviewed.map(|thing| format!("{thing:?} was not reviewed")));
    let violation = |detail| Violation::new(Guarantee::NoRunExceedsItsPlan, detail);
    details.into_iter().map(violation).collect()
}

/// The calls that concern neither the round's target nor anything that it needs.
pub(super) fn check_target(round: &Round, calls: &[(String, Call)]) -> Vec<Violation> {
    let Some(target) = &round.change.target else {
        return Vec::new();
    };
    let mut needed = BTreeSet::from([node_name(target)]);
    for node in round.nodes.iter().rev() {
        if needed.contains(node.name.as_str()) {
            needed.extend(node.after.iter().map(|(name, _)| name.as_str()));
        }
    }
    let strays = calls
        .iter()
        .filter(|(path, _)| !needed.contains(node_name(path)));
    let violation = |call| {
        Violation::new(
            Guarantee::NoRunExceedsItsPlan,
            format!("{call:?} is outside {target}"),
        )
    };
    strays.map(violation).collect()
}

/// The name of the node that a path is in, whether or not that has been moved.
pub(super) fn node_name(path: &str) -> &str {
    path.split('/')
        .next()
        .unwrap_or_default()
        .trim_end_matches(MOVED)
}

/// Whether the reason for a refusal or a failure is one that the round may give.
pub(super) fn is_just(round: &Round, reason: &str, is_refusal: bool) -> bool {
    let change = &round.change;
    if reason.contains("the plan") {
        return change.is_edited;
    }
    !is_refusal
        || reason.contains("it is protected")
        || change.is_rollback
        || (change.target.is_some() && reason.contains("not among the targets"))
}
