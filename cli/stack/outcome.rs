//! The exit status and the standard output of a run.

use serde_json::{Value, json};
use stepclock_engine::{RunOutcome, Summary};

use super::output;
use crate::console::json_line;
use crate::exit::Exit;

pub(super) fn exit(summary: &Summary) -> Exit {
    match summary.outcome() {
        RunOutcome::Succeeded => Exit::Success,
        RunOutcome::Interrupted if summary.interrupt().is_some_and(|why| why.is_timeout()) => {
            Exit::Timeout
        }
        _ => Exit::Failure,
    }
}

/// What goes on stdout. There is no summary if the run was cut short.
pub(super) fn text(summary: Option<&Summary>, exit: Exit, json: bool) -> String {
    match summary {
        Some(summary) if json => json_line(&as_json(summary)),
        None if json && exit == Exit::Timeout => json_line(&json!({"outcome": "timeout"})),
        None if json => json_line(&json!({"outcome": "interrupted"})),
        Some(summary) if exit == Exit::Success => output::lines(summary.outputs(), false),
        _ => String::new(),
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
        "rollback": summary.rollback().map(|rollback| match rollback {
            Ok(summary) => as_json(summary),
            Err(reason) => json!({"outcome": "refused", "reason": reason}),
        }),
        "outputs": output::as_json(summary.outputs(), false),
    })
}
