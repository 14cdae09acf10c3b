//! What an `up` would do.

mod deletes;
mod explain;
mod file;
mod planner;
mod recorder;
mod saved;
mod uncertainty;

use std::collections::HashMap;
use std::fmt;

use serde::{Serialize, Serializer};
use stepclock::Graph;
use stepclock_resources::resource::{Map, Value};

pub(crate) use self::planner::{check, check_exports, plan};
pub use self::saved::SavedPlan;
use crate::state::{PlanRecord, SavedStep};

/// What an `up` would do, and why. With serde it has its secrets masked.
#[derive(Clone, Debug, Serialize)]
pub struct Plan {
    steps: Vec<PlannedStep>,
    #[serde(serialize_with = "crate::state::masked_outputs")]
    outputs: Map,
    /// Less its steps.
    #[serde(skip)]
    record: PlanRecord,
}

/// What an `up` would do about one resource.
#[derive(Clone, Debug, Serialize)]
pub struct PlannedStep {
    resource: String,
    #[serde(rename = "type")]
    type_name: String,
    change: Change,
    certain: bool,
    reason: String,
    differences: Vec<Difference>,
    drift: Option<String>,
    after: Vec<String>,
    #[serde(skip)]
    saved: SavedStep,
    #[serde(skip)]
    has_unpinned_inputs: bool,
}

/// The kinds of [`PlannedStep`].
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum Change {
    /// It is made.
    Create,
    /// It is left alone.
    Keep,
    /// It is changed in place. A nested stack counts as updated when anything inside it changes.
    Update,
    /// A new one takes its place.
    Replace,
    /// It is removed.
    Delete,
    /// Its last action has no result, so its type is asked what happened.
    Recover,
    /// It waits for `resolve`, and the run would fail there.
    Blocked,
    /// It is a nested stack whose count or conditions are not known yet.
    Undecided,
    /// It has been renamed. Its record gets the new name, and nothing runs.
    Move,
}

/// A property that would get a new value.
#[derive(Clone, Debug, Serialize)]
pub struct Difference {
    property: String,
    #[serde(serialize_with = "masked")]
    old: Option<Value>,
    #[serde(serialize_with = "masked")]
    new: Option<Value>,
    replaces: bool,
}

impl Plan {
    /// A step for every resource, each after those that it waits for. The deletes come last.
    pub fn steps(&self) -> &[PlannedStep] {
        &self.steps
    }

    /// Whether it would leave everything alone.
    pub fn is_empty(&self) -> bool {
        self.steps
            .iter()
            .all(|step| step.change == Change::Keep && step.differences.is_empty())
    }

    /// The plan in a form that can be reviewed, kept in a file, and given to
    /// [`Up::plan`](crate::Up::plan) or [`Down::plan`](crate::Down::plan).
    pub fn save(&self) -> SavedPlan {
        file::save(self)
    }

    /// The outputs, as far as they are known.
    pub fn outputs(&self) -> &Map {
        &self.outputs
    }

    /// The steps and what each waits for, as a Mermaid flowchart.
    pub fn mermaid(&self) -> String {
        let label = |step: &PlannedStep| format!("{} {}", step.change, step.resource);
        let is_delete = |step: &PlannedStep| step.change == Change::Delete;
        let mut by_path = HashMap::new();
        for step in &self.steps {
            by_path.insert((&step.resource, is_delete(step)), step);
        }
        let nodes = self.steps.iter().map(|step| {
            let after = step.after.iter().filter(|path| **path != step.resource);
            let after = after.filter_map(|path| by_path.get(&(path, is_delete(step))));
            (label(step), Vec::from_iter(after.map(|step| label(step))))
        });
        // Generations of one path share a node, so their edges may close a cycle.
        let mut graph = Graph::new();
        for (step, after) in nodes {
            graph.add(step.clone());
            for earlier in after {
                if graph.add_dependency(step.clone(), earlier).is_err() {
                    tracing::debug!(step, "an edge that closes a cycle is not drawn");
                }
            }
        }
        graph.mermaid().to_string()
    }
}

impl PlannedStep {
    /// The resource's name.
    pub fn resource(&self) -> &str {
        &self.resource
    }

    /// The resource's type.
    pub fn type_name(&self) -> &str {
        &self.type_name
    }

    /// What would be done.
    pub fn change(&self) -> Change {
        self.change
    }

    /// Whether the [change](Self::change) is certain. If not, it depends on values that are not
    /// known yet, or on what an earlier step does. Even a [`Keep`](Change::Keep) may be unsure: an
    /// earlier step may write a file that this resource reads.
    pub fn is_certain(&self) -> bool {
        self.certain
    }

    /// Why, such as `size changed`. It is empty where that goes without saying.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// The properties that would get new values. For a new resource, that is all of them.
    pub fn differences(&self) -> &[Difference] {
        &self.differences
    }

    /// Whether it reads files or other inputs that an earlier step may write. A saved plan does not
    /// check the contents of those inputs.
    pub fn has_unpinned_inputs(&self) -> bool {
        self.has_unpinned_inputs
    }

    /// The resources that it waits for.
    pub fn after(&self) -> &[String] {
        &self.after
    }

    /// How the real resource differs from its properties, such as a file's diff. It is left out if
    /// the reason already says so. It may hold any character, so escape it for a terminal.
    pub fn drift(&self) -> Option<&str> {
        self.drift.as_deref()
    }
}

impl Difference {
    /// The property's name.
    pub fn property(&self) -> &str {
        &self.property
    }

    /// What it was, if it was set.
    pub fn old_value(&self) -> Option<&Value> {
        self.old.as_ref()
    }

    /// What it would be, if it would be set. Any part may not be known yet.
    pub fn new_value(&self) -> Option<&Value> {
        self.new.as_ref()
    }

    /// Whether this change forces a replacement.
    pub fn replaces(&self) -> bool {
        self.replaces
    }
}

/// In lower case: `create`.
impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Create => "create",
            Self::Keep => "keep",
            Self::Update => "update",
            Self::Replace => "replace",
            Self::Delete => "delete",
            Self::Recover => "recover",
            Self::Blocked => "blocked",
            Self::Undecided => "undecided",
            Self::Move => "move",
        })
    }
}

impl Serialize for Change {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

fn masked<S: Serializer>(value: &Option<Value>, to: S) -> Result<S::Ok, S::Error> {
    value.as_ref().map(Value::masked).serialize(to)
}
