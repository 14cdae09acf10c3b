//! What a run for a request records of its steps: that it has changed the stack, and which step each
//! one last waited for.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use crate::goal::Goal;
use crate::journal::Write;
use crate::state::path::lineage;
use crate::state::{InstanceId, StepDetail};
use crate::sync::lock;

/// The default records nothing, for a run that is in no request's history.
#[derive(Default)]
pub(in crate::apply) struct StepLog(Option<Mutex<State>>);

#[derive(Default)]
struct State {
    /// Whether the run leaves the stack's latest plan valid.
    keeps_plan: bool,
    has_noted_change: bool,
    latest: Option<Ended>,
    /// The step that whatever needs this path waits for last.
    last_at: HashMap<String, Ended>,
    /// The step that the batch of this member waited for.
    gates: HashMap<String, Ended>,
}

/// A step that has ended. The later of two is the greater.
#[derive(Clone, Eq, Ord, PartialEq, PartialOrd)]
pub(in crate::apply) struct Ended {
    order: usize,
    path: Arc<str>,
}

impl StepLog {
    pub(super) fn new(goal: &Goal) -> Self {
        Self(Some(Mutex::new(State {
            keeps_plan: goal.plan_id.is_some() || goal.is_automatic,
            ..State::default()
        })))
    }

    fn with<T>(&self, work: impl FnOnce(&mut State) -> T) -> Option<T> {
        self.0.as_ref().map(|state| work(&mut lock(state)))
    }

    /// Is called with each write that changes the stack. The first makes other plans stale.
    pub(in crate::apply) fn note_change(&self, write: &mut Write<'_>) {
        self.with(|state| {
            if std::mem::replace(&mut state.has_noted_change, true) {
                return;
            }
            let now = write.now();
            write.progress(|progress| {
                progress.note_change(now);
                progress.version.plan.take_if(|_| !state.keeps_plan);
            });
        });
    }

    pub(in crate::apply) fn latest(&self) -> Option<Ended> {
        self.with(|state| state.latest.clone())?
    }

    /// The last step to end of those that a resource waits for, its own earlier ones included.
    pub(in crate::apply) fn awaited_by(&self, path: &str, needs: &[InstanceId]) -> Option<Ended> {
        self.with(|state| state.awaited_by(path, needs))?
    }

    /// The detail of a step that begins now, if steps are recorded.
    pub(in crate::apply) fn detail(&self, after: Option<Ended>) -> Option<StepDetail> {
        self.with(|_| StepDetail {
            after: after.map(|it| it.path.to_string()),
            ..StepDetail::default()
        })
    }

    pub(in crate::apply) fn end(&self, path: &str) {
        self.with(|state| {
            let ended = Ended {
                order: state.latest.as_ref().map_or(0, |it| it.order + 1),
                path: path.into(),
            };
            state.set(path, &ended);
            state.latest = Some(ended);
        });
    }

    /// Is called for a resource that has no step. What needs it has waited for what it needs.
    pub(in crate::apply) fn pass_on(&self, path: &str, needs: &[InstanceId]) {
        self.with(|state| {
            if let Some(ended) = state.awaited_by(path, needs) {
                state.set(path, &ended);
            }
        });
    }

    /// Says that these members have waited for all that has happened in their group.
    pub(in crate::apply) fn begin_batch(&self, group: &str, members: &[String]) {
        self.with(|state| {
            if let Some(gate) = state.last_at.get(group) {
                state
                    .gates
                    .extend(members.iter().map(|member| (member.clone(), gate.clone())));
            }
        });
    }
}

impl State {
    fn awaited_by(&self, path: &str, needs: &[InstanceId]) -> Option<Ended> {
        self.latest.as_ref()?;
        let needed = needs.iter().map(|need| need.path.as_str()).chain([path]);
        let needed = needed.filter_map(|path| self.last_at.get(path));
        needed
            .chain(lineage(path).filter_map(|it| self.gates.get(it)))
            .max()
            .cloned()
    }

    fn set(&mut self, path: &str, ended: &Ended) {
        for path in lineage(path) {
            if self.last_at.get(path).is_none_or(|earlier| earlier < ended) {
                self.last_at.insert(path.to_owned(), ended.clone());
            }
        }
    }
}
