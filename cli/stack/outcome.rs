//! The exit status and the standard output of a run.

use serde_json::{Value, json};
use stepclock_engine::{RunOutcome, Summary};

use super::output;
use crate::console::{self, print_json};
use crate::exit::{Exit, Fatal};

pub(super) fn exit(summary: &Summary) -> Exit {
    match summary.outcome() {
        RunOutcome::Succeeded => Exit::Success,
        RunOutcome::Interrupted if summary.interrupt().is_some_and(|why| why.is_timeout()) => {
            Exit::Timeout
        }
        _ => Exit::Failure,
    }
}

/// There is no summary if the run was cut short.
pub(super) fn print(summary: Option<&Summary>, exit: Exit, json: bool) -> Result<(), Fatal> {
    match summary {
        Some(summary) if json => print_json(&as_json(summary)),
        None if json && exit == Exit::Timeout => print_json(&json!({"outcome": "timeout"})),
        None if json => print_json(&json!({"outcome": "interrupted"})),
        Some(summary) if exit == Exit::Success => {
            console::print(output::lines(summary.outputs(), false).as_bytes())
        }
        _ => Ok(()),
    }
}

fn as_json(summary: &Summary) -> Value {
    let outcome = match (exit(summary), summary.outcome()) {
        (Exit::Success, _) => "success",
        (Exit::Timeout, _) => "timeout",
        (_, RunOutcome::Interrupted) => "interrupted",
        _ => "failure",
    };
    json!({
        "outcome": outcome,
        "status": summary.status(),
        "reason": summary.reason(),
        "created": summary.created(),
        "updated": summary.updated(),
        "deleted": summary.deleted(),
        "unchanged": summary.unchanged(),
        "failures": summary.failures(),
        "outputs": output::as_json(summary.outputs(), false),
    })
}
