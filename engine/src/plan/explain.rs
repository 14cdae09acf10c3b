//! Puts the decision about one resource into words.

use stepclock_resources::resource::Value;

use super::{Change, Difference, PlannedStep};
use crate::state::{Inputs, Placement, SavedStep};
use crate::walk::{Decision, RENEWED_HANDLE, Step, Target};

impl PlannedStep {
    pub(super) fn new(path: String, type_name: &str) -> Self {
        Self {
            saved: SavedStep {
                resource: path.clone(),
                type_name: type_name.to_owned(),
                ..SavedStep::default()
            },
            resource: path,
            type_name: type_name.to_owned(),
            change: Change::Keep,
            certain: true,
            reason: String::new(),
            differences: Vec::new(),
            drift: None,
            after: Vec::new(),
            has_unpinned_inputs: false,
        }
    }

    pub(super) fn decide(&mut self, change: Change, reason: impl Into<String>) {
        self.change = change;
        self.reason = reason.into();
    }

    /// Adds to the reason.
    pub(super) fn remark(&mut self, remark: &str) {
        if !self.reason.is_empty() {
            self.reason += "; ";
        }
        self.reason += remark;
    }

    pub(super) fn explain(&mut self, step: &Step, target: Target<'_>, doubt: Option<String>) {
        self.explain_decision(step.final_decision(), target, doubt);
        if step.is_forced {
            self.certain = true;
            let reason = match target.type_name {
                RENEWED_HANDLE => "its type is replaced by every `up`",
                _ => "--replace names it",
            };
            self.decide(Change::Replace, reason);
        }
        let is_replaced = self.change == Change::Replace;
        match &step.decision {
            Decision::Blocked(row) => self.decide(Change::Blocked, row.reason()),
            Decision::Recover(row) => {
                self.decide(Change::Recover, format!("it was left {}", row.status()))
            }
            _ => return,
        }
        self.certain = true;
        if is_replaced {
            self.remark("then it may be replaced");
        }
    }

    fn explain_decision(&mut self, decision: &Decision, target: Target<'_>, doubt: Option<String>) {
        let (row, change) = match (decision, doubt) {
            (Decision::Keep(_), None) | (Decision::Blocked(_) | Decision::Recover(_), _) => return,
            (Decision::Keep(_), Some(doubt)) => {
                self.certain = false;
                return self.decide(Change::Update, doubt);
            }
            (Decision::Create, _) => (None, Change::Create),
            (Decision::Apply(row), _) if row.applied.is_none() => (Some(row), Change::Create),
            (Decision::Apply(row), _) => (Some(row), Change::Update),
            (Decision::Delete(row) | Decision::Replace(row), _) => (Some(row), Change::Replace),
        };
        let old = row.and_then(|row| row.applied.as_ref().or(row.latest_inputs()));
        self.differences = differences(target, old.filter(|_| change != Change::Create));
        let Some(row) = row else {
            return self.decide(change, "");
        };

        let causes = || {
            self.differences
                .iter()
                .filter(|d| d.replaces || change == Change::Update)
        };
        let names = |known: bool| {
            let causes =
                causes().filter(|d| d.new.as_ref().is_none_or(Value::is_fully_known) == known);
            Vec::from_iter(causes.map(|d| d.property.as_str())).join(", ")
        };
        let is_retry = !row.is_complete();
        let reason = match (names(true), names(false)) {
            _ if row.type_name != target.type_name => format!("its type was {}", row.type_name),
            (known, _) if !known.is_empty() => format!("{known} changed"),
            _ if is_retry => format!("it was left {}", row.status()),
            (_, unknown) if !unknown.is_empty() => {
                self.certain = false;
                format!("{unknown} may change")
            }
            _ if target.schema.is_handle() => "the listener's options changed".into(),
            _ => "its inputs changed".into(),
        };
        self.decide(change, reason);
    }

    /// Adds a change of `deletion_policy` or `protect`. It needs no action, and decides what a later
    /// run may delete.
    pub(super) fn explain_policies(&mut self, decision: &Decision, new: &Placement) {
        self.saved.protect = new.protect;
        self.saved.retain = new.retain;
        let (Decision::Keep(row) | Decision::Apply(row)) = decision else {
            return;
        };
        let policy = |retains| Value::from(if retains { "retain" } else { "delete" });
        let old = &row.placement;
        for (key, old, new) in [
            ("deletion_policy", policy(old.retain), policy(new.retain)),
            ("protect", old.protect.into(), new.protect.into()),
        ] {
            if old == new || row.applied.is_none() {
                continue;
            }
            self.differences.push(Difference {
                property: key.into(),
                old: Some(old),
                new: Some(new),
                replaces: false,
            });
            if self.reason.is_empty() {
                self.reason = format!("{key} changed");
            }
        }
    }
}

fn differences(target: Target<'_>, old: Option<&Inputs>) -> Vec<Difference> {
    let new = &target.inputs.props;
    let difference = |name: &str| {
        let was = old.and_then(|old| old.props.get(name));
        let new = new.get(name);
        // The old value of what is now secret may be the same secret, or the one before it.
        let is_secret = new.is_some_and(Value::has_secret) && !was.is_some_and(Value::has_secret);
        Difference {
            property: name.to_owned(),
            old: was.map(|was| was.clone().secret_if(is_secret)),
            new: new.cloned(),
            replaces: old.is_some_and(|old| target.forces_replacement(name, &old.props)),
        }
    };
    match old {
        Some(old) => target.changes(&old.props).map(difference).collect(),
        None => new.keys().map(difference).collect(),
    }
}
