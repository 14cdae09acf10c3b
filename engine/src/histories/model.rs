//! What must be true of a history. It uses none of the engine's logic.

use super::script::{Kind, Node, Round};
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
            text += &text_of(round, find(round, job));
        }
        for path in paths {
            let text = text.clone();
            things.push(Thing { path, text });
        }
    }
    things.sort();
    things
}

fn find<'a>(round: &'a Round, name: &str) -> &'a Node {
    round.nodes.iter().find(|node| node.name == name).unwrap()
}

fn text_of(round: &Round, node: &Node) -> String {
    match (node.kind, node.first_after(Kind::Volume)) {
        (Kind::Volume, Some(other)) => text_of(round, find(round, other)),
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
            if !calls.contains(&(step.resource().to_owned(), *call)) {
                details.push(format!("{call:?} of {} was not done", step.resource()));
            }
        }
    }
    let violation = |detail| Violation::new(Guarantee::PlanMatchesUp, detail);
    details.into_iter().map(violation).collect()
}
