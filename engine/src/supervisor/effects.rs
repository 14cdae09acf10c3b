//! Passes on what a resource type reports during a call.

use std::pin::Pin;
use std::sync::Arc;

use stepclock::Cx;
use stepclock_resources::resource::host::ChangeGuard;

use super::{HealthTracker, Hooks};
use crate::call::Effects;
use crate::journal::NotStored;
use crate::state::InstanceId;

type LogObserver = Arc<dyn Fn(&str, &str) + Send + Sync>;

pub(crate) struct CallEffects {
    pub(crate) health: Arc<HealthTracker>,
    pub(crate) hooks: Arc<Hooks>,
    pub(crate) defers_hooks: bool,
    pub(crate) on_log: Option<LogObserver>,
}

impl Effects for CallEffects {
    fn health_changed(&self, id: &InstanceId) {
        self.health.track(id);
        self.health.count_event();
    }

    fn log(&self, path: &str, text: &str) {
        if let Some(observer) = &self.on_log {
            observer(path, text);
        }
    }

    fn begin_change(&self, is_in_run: bool) -> (u64, ChangeGuard) {
        self.hooks.begin_change(is_in_run && self.defers_hooks)
    }

    fn enqueue_hooks<'a>(
        &'a self,
        cx: &'a Cx,
        change: u64,
        path: &'a str,
        key: Option<String>,
    ) -> Pin<Box<dyn Future<Output = Result<(), NotStored>> + Send + 'a>> {
        Box::pin(self.hooks.enqueue(cx, change, path, key))
    }
}
