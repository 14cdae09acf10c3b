//! Listens from the moment of configuration. Only an apply that needs the port minds if it is busy.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_executor::Executor;
use stepclock::TaskRunner;

use crate::inbox::Inbox;
use crate::lock;
use crate::protocol::Diagnostic;
use crate::settings::{Settings, sentence};

/// The process of the plan may still have the port for a moment.
const TRIES: usize = 20;
const PAUSE: Duration = Duration::from_millis(100);

pub(super) struct Listening {
    executor: Arc<Executor<'static>>,
    inbox: Inbox,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    settings: Option<Settings>,
    is_bound: bool,
    warning: Option<Diagnostic>,
}

impl Listening {
    pub(super) fn new(executor: &Arc<Executor<'static>>, inbox: &Inbox) -> Self {
        Self {
            executor: executor.clone(),
            inbox: inbox.clone(),
            state: Mutex::default(),
        }
    }

    pub(super) fn configure(&self, settings: Settings) {
        lock(&self.state).settings = Some(settings);
        if let Err(reason) = self.bind() {
            crate::progress::log(&reason);
        }
    }

    /// None until they are known.
    pub(super) fn settings(&self) -> Option<Settings> {
        lock(&self.state).settings.clone()
    }

    /// Gives a warning too, if the URL and the address disagree about who can reach the listener.
    pub(super) async fn require(&self) -> Result<(Settings, Option<Diagnostic>), Diagnostic> {
        let cannot = |detail| Diagnostic::error("Cannot listen for signals", detail);
        let settings = self
            .settings()
            .ok_or_else(|| cannot("The provider's settings are not known.".into()))?;
        let mut bound = self.bind();
        for _ in 1..TRIES {
            if bound.is_ok()
                || TaskRunner::new(async |cx| cx.sleep(PAUSE).await)
                    .await
                    .is_err()
            {
                break;
            }
            bound = self.bind();
        }
        bound.map_err(|reason| {
            cannot(format!(
                "{reason} Is another apply running? The provider's `listen` sets the address."
            ))
        })?;
        Ok((settings, lock(&self.state).warning.take()))
    }

    fn bind(&self) -> Result<(), String> {
        let mut state = lock(&self.state);
        let Some(settings) = state.settings.as_ref().filter(|_| !state.is_bound) else {
            return Ok(());
        };
        let listener = settings.bind()?;
        state.is_bound = true;
        state.warning = listener
            .reachability_warning()
            .map(|it| Diagnostic::warning("Machines may not reach the handle", sentence(&it)));
        let inbox = self.inbox.clone();
        let serving = TaskRunner::new(async move |cx| listener.serve(cx, &inbox).await);
        self.executor.spawn(serving).detach();
        Ok(())
    }
}
