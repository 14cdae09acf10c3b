//! An engine, its pretend cloud and its clock.

use std::collections::BTreeMap;
use std::time::Duration;

use stepclock::{BoxRunner, Cx, FakeClock, TaskRunner};
use stepclock_engine::stack::{Bundle, Stack};
use stepclock_engine::{
    Down, Engine, Error, PastRequest, Plan, RequestDetails, Resolution, Rollback, RunOutcome,
    SavedPlan, StackStatus, Store, Summary, Up,
};
use stepclock_resources::wait::Signal;

use crate::cloud::Cloud;

pub(crate) const SECOND: Duration = Duration::from_secs(1);

pub(crate) struct Rig {
    pub(crate) engine: Engine,
    pub(crate) cloud: Cloud,
    pub(crate) clock: FakeClock,
}

pub(crate) type Running<'a> = BoxRunner<'a, Summary, Error>;

impl Rig {
    pub(crate) fn new() -> Self {
        Self::on(Store::memory())
    }

    pub(crate) fn on(store: Store) -> Self {
        let cloud = Cloud::default();
        Self {
            engine: Engine::new(store, cloud.types()).seed(1),
            cloud,
            clock: FakeClock::new(),
        }
    }

    pub(crate) fn stack(&self, text: &str) -> Up {
        self.stack_with(text, &[])
    }

    pub(crate) fn stack_with(&self, text: &str, files: &[(&str, &str)]) -> Up {
        let main = Bundle::new("stack.yaml", text);
        let sources = files
            .iter()
            .fold(main, |all, (path, text)| all.file(path, text));
        let stack = Stack::from_bundle(sources, &self.cloud.types());
        Up::new(stack.unwrap_or_else(|problems| panic!("{problems}")), ".")
    }

    pub(crate) fn run<T>(
        &self,
        task: impl AsyncFnOnce(&Cx) -> Result<T, Error>,
    ) -> Result<T, Error> {
        TaskRunner::with_clock(self.clock.clone(), task).run()
    }

    pub(crate) fn start(&self, up: Up) -> Running<'_> {
        TaskRunner::with_clock(self.clock.clone(), async |cx| self.engine.up(cx, up).await).boxed()
    }

    /// Starts an `up`, and leaves it running after so many seconds.
    pub(crate) fn pending(&self, text: &str, seconds: u32) -> Running<'_> {
        let mut runner = self.start(self.stack(text));
        assert!(runner.run_for(SECOND * seconds).is_pending());
        runner
    }

    pub(crate) fn apply(&self, up: Up) -> Summary {
        self.start(up).run().unwrap()
    }

    #[track_caller]
    pub(crate) fn up(&self, text: &str) -> Summary {
        succeeded(self.apply(self.stack(text)))
    }

    #[track_caller]
    pub(crate) fn up_fails(&self, text: &str) -> Summary {
        let summary = self.apply(self.stack(text));
        assert_eq!(summary.outcome(), RunOutcome::Failed, "{summary:#?}");
        summary
    }

    pub(crate) fn try_down(&self, down: Down) -> Summary {
        self.run(async |cx| self.engine.down(cx, down).await)
            .unwrap()
    }

    #[track_caller]
    pub(crate) fn down(&self) -> Summary {
        succeeded(self.try_down(Down::new()))
    }

    pub(crate) fn plan(&self, up: &Up) -> Plan {
        self.run(async |cx| self.engine.plan(cx, up).await).unwrap()
    }

    /// The plan as it is after a trip through a file.
    pub(crate) fn saved_plan(&self, up: &Up) -> SavedPlan {
        SavedPlan::from_json(&self.plan(up).save().to_string()).unwrap()
    }

    /// Why an `up` is refused. It must have called no type, and changed no status.
    #[track_caller]
    pub(crate) fn refusal(&self, up: Up) -> String {
        let stored = || {
            self.run(async |cx| self.engine.status(cx).await)
                .map(|it| serde_json::json!(it))
                .unwrap()
        };
        let before = stored();
        self.cloud.calls();
        let result = self.start(up).run();
        let Err(Error::Refused(reason)) = result else {
            panic!("{result:#?}");
        };
        assert_eq!(self.cloud.calls(), [""; 0]);
        assert_eq!(stored(), before);
        reason
    }

    pub(crate) fn history(&self) -> Vec<PastRequest> {
        self.run(async |cx| self.engine.history(cx).await).unwrap()
    }

    pub(crate) fn details(&self, number: u64) -> Result<RequestDetails, Error> {
        self.run(async |cx| self.engine.request_details(cx, number).await)
    }

    pub(crate) fn rollback(&self, number: Option<u64>) -> Result<Up, Error> {
        let rollback = self.run(async |cx| {
            self.engine
                .prepare_rollback(cx, number, &BTreeMap::new())
                .await
        });
        rollback.map(Rollback::into_up)
    }

    pub(crate) fn resolve(&self, path: &str, resolution: Resolution) -> Result<(), Error> {
        self.run(async |cx| self.engine.resolve(cx, path, resolution).await)
    }

    pub(crate) fn signal(&self, handle: &str, signal: Signal) {
        self.run(async |cx| self.engine.signal(cx, handle, signal).await)
            .unwrap();
    }

    pub(crate) fn status(&self) -> StackStatus {
        self.run(async |cx| self.engine.status(cx).await)
            .unwrap()
            .unwrap()
    }

    /// Each resource as `path STATUS`.
    pub(crate) fn statuses(&self) -> Vec<String> {
        let status = self.status();
        let resources = status.resources().iter();
        resources
            .map(|one| format!("{} {}", one.name(), one.status()))
            .collect()
    }

    pub(crate) fn reason(&self, path: &str) -> String {
        self.status().resource(path).unwrap().reason().to_owned()
    }
}

#[track_caller]
pub(crate) fn succeeded(summary: Summary) -> Summary {
    assert_eq!(summary.outcome(), RunOutcome::Succeeded, "{summary:#?}");
    summary
}

/// An output as JSON text, with its secrets masked.
pub(crate) fn output(summary: &Summary, name: &str) -> String {
    summary.outputs().get(name).unwrap().to_string()
}

pub(crate) fn with(up: Up, name: &str, value: &str) -> Up {
    up.parameters([(name, value)])
}
