//! Several probes, checked together.

use std::fmt;
use std::sync::Mutex;

use stepclock::{Cx, TaskGroup};

use super::watch::Watcher;
use super::{Probe, ProbeError, TargetState};
use crate::sync::lock;

type Callback = Box<dyn Fn(usize, &TargetState) + Send + Sync>;

/// Several probes that are checked together, so that they share one deadline.
///
/// Each is a task named after its target. One that has been ready is not checked again.
///
/// ```
/// use stepclock::TaskRunner;
/// use stepclock_resources::probe::{Probe, Probes};
///
/// let targets = ["file:/".parse()?, "cmd:exit 3".parse()?];
/// let probes: Probes = targets.into_iter().map(Probe::new).collect();
/// assert!(!TaskRunner::new(async |cx| probes.check(cx).await).run()?);
/// assert_eq!(probes.states()[1].detail(), "exited with status 3");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "probes do nothing until they are waited for"]
pub struct Probes {
    probes: Vec<Probe>,
    states: Mutex<Vec<TargetState>>,
    on_change: Option<Callback>,
}

#[derive(Clone, Copy)]
enum Until {
    Ready,
    Checked,
}

impl Probes {
    /// Calls `callback` with a probe's position and state whenever what it sees changes.
    ///
    /// It is called inside a step, so it must not block.
    pub fn on_change(
        mut self,
        callback: impl Fn(usize, &TargetState) + Send + Sync + 'static,
    ) -> Self {
        self.on_change = Some(Box::new(callback));
        self
    }

    /// Waits until all are ready.
    ///
    /// # Errors
    ///
    /// An interrupt lists every target that is not ready. One failure ends the whole wait.
    pub async fn wait(&self, cx: &Cx) -> Result<(), ProbeError> {
        self.run(cx, Until::Ready).await.map(drop)
    }

    /// Checks each once, and says whether all were ready.
    ///
    /// # Errors
    ///
    /// As for [`wait`](Self::wait).
    pub async fn check(&self, cx: &Cx) -> Result<bool, ProbeError> {
        self.run(cx, Until::Checked).await
    }

    /// What each probe saw last, in their order. It can be read during a wait, and after any end.
    pub fn states(&self) -> Vec<TargetState> {
        lock(&self.states).clone()
    }

    async fn run(&self, cx: &Cx, until: Until) -> Result<bool, ProbeError> {
        *lock(&self.states) = fresh_states(&self.probes);
        let mut group = TaskGroup::new();
        for (index, probe) in self.probes.iter().enumerate() {
            group.add(probe.target.to_string(), async move {
                let report = |state: &TargetState| self.record(index, state);
                let watcher = Watcher::new(probe, &report);
                let state = match until {
                    Until::Ready => watcher.wait(cx).await,
                    Until::Checked => watcher.check(cx).await,
                };
                state.map(|state| state.is_ready())
            });
        }
        match group.run(cx).await.into_result() {
            Ok(ready) => Ok(!ready.contains(&false)),
            Err(ProbeError::Interrupted { interrupt, .. }) => {
                let pending = self
                    .states()
                    .into_iter()
                    .filter(|state| !state.is_ready())
                    .collect();
                Err(ProbeError::Interrupted { interrupt, pending })
            }
            Err(failure) => Err(failure),
        }
    }

    fn record(&self, index: usize, state: &TargetState) {
        let before = std::mem::replace(&mut lock(&self.states)[index], state.clone());
        let has_changed = before.detail != state.detail || before.is_ready() != state.is_ready();
        if let Some(callback) = self.on_change.as_ref().filter(|_| has_changed) {
            callback(index, state);
        }
    }
}

fn fresh_states(probes: &[Probe]) -> Vec<TargetState> {
    probes
        .iter()
        .map(|probe| TargetState::new(&probe.target))
        .collect()
}

impl FromIterator<Probe> for Probes {
    fn from_iter<I: IntoIterator<Item = Probe>>(probes: I) -> Self {
        let probes = Vec::from_iter(probes);
        Self {
            states: Mutex::new(fresh_states(&probes)),
            probes,
            on_change: None,
        }
    }
}

impl fmt::Debug for Probes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Probes").field(&self.states()).finish()
    }
}
