//! The result as JSON.

use serde_json::{Value, json};
use stepclock_resources::probe::TargetState;
use stepclock_resources::wait::{BarrierError, Received, Signals};

use super::outcome::Outcome;

/// `who_reported` is the signals, and the expected ids that are missing.
pub(super) fn report(
    outcome: &Outcome,
    targets: &[TargetState],
    (signals, missing): &(Signals, Vec<String>),
    tolerates: bool,
) -> Value {
    let (status, error) = match outcome {
        Outcome::Ready => ("ready", None),
        Outcome::NotReady => ("failure", Some("not ready".to_owned())),
        Outcome::Unmet(error @ BarrierError::Timeout(_)) => ("timeout", Some(error.to_string())),
        Outcome::Unmet(error) => ("failure", Some(error.to_string())),
        Outcome::Signal(number) => (
            "interrupted",
            Some(format!("ended by Unix signal {number}")),
        ),
    };
    let mut report = json!({
        "status": status,
        "error": error,
        "targets": targets.iter().map(target).collect::<Value>(),
        "signals": signals,
        "missing": missing,
        "refusals": signals.counts().refusals(),
    });
    if tolerates && matches!(outcome, Outcome::Ready) {
        report["tolerated"] = signals.failures().map(Received::id).collect();
    }
    report
}

fn target(state: &TargetState) -> Value {
    json!({
        "target": state.target().to_string(),
        "ready": state.is_ready(),
        "detail": state.detail(),
        "attempts": state.attempts(),
        "seconds": state.ready_after().map(|time| time.as_millis() as f64 / 1000.0),
    })
}
