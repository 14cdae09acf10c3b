//! The result as JSON.

use serde_json::{Value, json};
use stepclock_resources::probe::TargetState;
use stepclock_resources::wait::{BarrierError, Signals};

use super::outcome::Outcome;

/// One line. `roll_call` is the signals, and the expected ids that are missing.
pub(super) fn report(
    outcome: &Outcome,
    targets: &[TargetState],
    (signals, missing): &(Signals, Vec<String>),
) -> Vec<u8> {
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
    let report = json!({
        "status": status,
        "error": error,
        "targets": targets.iter().map(target).collect::<Value>(),
        "signals": signals,
        "missing": missing,
        "refused": signals.counts().refused(),
    });
    escape_controls(&format!("{report}\n")).into_bytes()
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

/// JSON may leave DEL and the C1 controls bare, and a terminal obeys some of those.
fn escape_controls(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        match c {
            '\u{7f}'..='\u{9f}' => escaped += &format!("\\u{:04x}", u32::from(c)),
            c => escaped.push(c),
        }
    }
    escaped
}
