//! Writes a plan as JSON.

use serde::Serialize;

use super::SavedPlan;
use super::{Change, Difference, Plan, PlannedStep};
use crate::state::{Allows, PlanRecord, SavedStep};

/// What binds the run, and then what explains it to a reviewer.
#[derive(Serialize)]
struct WrittenStep<'a> {
    #[serde(flatten)]
    saved: &'a SavedStep,
    change: Change,
    certain: bool,
    #[serde(skip_serializing_if = "str::is_empty")]
    reason: &'a str,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    differences: &'a [Difference],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    drift: Vec<&'a str>,
}

impl<'a> WrittenStep<'a> {
    fn of(step: &'a PlannedStep) -> Self {
        Self {
            saved: &step.saved,
            change: step.change,
            certain: step.certain,
            reason: &step.reason,
            // Those of a new resource are its pinned properties.
            differences: if step.change == Change::Create {
                &[]
            } else {
                &step.differences
            },
            drift: step.drift.iter().flat_map(|text| text.lines()).collect(),
        }
    }
}

pub(super) fn save(plan: &Plan) -> SavedPlan {
    let matters = |step: &&PlannedStep| {
        step.change != Change::Keep
            || !step.certain
            || step.saved.allows != Allows::Nothing
            || !step.differences.is_empty()
    };
    let steps = Vec::from_iter(plan.steps.iter().filter(matters));
    let written = Vec::from_iter(steps.iter().map(|step| WrittenStep::of(step)));
    let mut json = serde_json::json!(plan.record);
    json["steps"] = serde_json::json!(written);
    let record = PlanRecord {
        steps: steps.iter().map(|step| step.saved.clone()).collect(),
        ..plan.record.clone()
    };
    SavedPlan::new(record, format!("{:#}\n", json))
}
