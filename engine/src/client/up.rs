//! `up` and `plan`: a stack to bring up, and how.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use stepclock::Cx;

use super::clear_failures::clear_failures;
use super::request::{check_for_holder, check_knows_options, make_request, sign, worker_holding};
use crate::controller::{Setup, Stay, Terms};
use crate::error::Error;
use crate::goal::{Goal, bind};
use crate::history::{Destination, History, rollback_request};
use crate::plan::{Plan, SavedPlan};
use crate::stack::{Problems, Scope, Stack};
use crate::state::{
    Author, ChangeOptions, Listen, Remembered, Request, RunOptions, Summary, UpRequest,
};

/// A stack to bring up, and how.
#[derive(Clone, Debug)]
#[must_use]
pub struct Up {
    /// None for a rollback to an empty stack.
    stack: Option<Stack>,
    directory: PathBuf,
    given: Remembered,
    options: RunOptions,
    change: ChangeOptions,
    message: String,
    terms: Terms,
    on_workers: bool,
    bound: Option<Bound>,
}

/// A stack with the parameters that it has been given, under one name.
#[derive(Clone)]
struct Bound {
    name: String,
    scope: Scope,
}

impl Up {
    /// Brings up `stack`, whose file is in `folder`, with no listener.
    pub fn new(stack: Stack, folder: impl Into<PathBuf>) -> Self {
        let directory = folder.into();
        let given = Remembered {
            environments: stack.bundle().environments().map(PathBuf::from).collect(),
            ..Remembered::default()
        };
        Self {
            stack: Some(stack),
            directory: std::path::absolute(directory.join(".")).unwrap_or(directory),
            given,
            ..Self::restored(Request::default(), None)
        }
    }

    /// The request of a rollback, and the stack of its files.
    pub(super) fn restored(request: Request, stack: Option<Stack>) -> Self {
        let (directory, given) = request
            .up
            .map(|up| (up.directory, up.given))
            .unwrap_or_default();
        Self {
            stack,
            directory,
            given,
            options: request.options,
            change: request.change,
            message: String::new(),
            terms: Terms::default(),
            on_workers: false,
            bound: None,
        }
    }

    /// Gives parameters their values, as text.
    pub fn parameters(
        mut self,
        parameters: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        for (name, value) in parameters {
            self.given.parameters.insert(name.into(), value.into());
        }
        self.bound = None;
        self
    }

    /// Checks the parameters for the stack called `name`, before there is a store. So invalid
    /// parameters leave no state behind. An engine for a stack of this name does not check them
    /// again.
    ///
    /// # Errors
    ///
    /// Every parameter that is missing or does not fit.
    pub fn checked(mut self, name: &str) -> Result<Self, Problems> {
        if let Some(stack) = &self.stack {
            let scope = stack.bind(name, &self.given.parameters, None)?;
            // Its imports are known only once there is a store.
            self.bound = (!stack.has_imports()).then(|| Bound {
                scope,
                name: name.to_owned(),
            });
        }
        Ok(self)
    }

    /// Takes signals over HTTP while it runs, if the stack has a handle.
    pub fn listen(mut self, listen: Listen) -> Self {
        self.given.listen = Some(listen);
        self
    }

    /// Lets only so many steps act at once. Waits do not count. The default, and 0, is no limit.
    pub fn parallel(mut self, limit: usize) -> Self {
        self.options.parallel = NonZeroUsize::new(limit);
        self
    }

    /// After a failure, still runs whatever does not depend on it.
    pub fn keep_going(mut self, keep_going: bool) -> Self {
        self.options.keep_going = keep_going;
        self
    }

    /// Touches only the resources at these paths and what they need, and deletes nothing else.
    pub fn targets(mut self, paths: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.change
            .targets
            .extend(paths.into_iter().map(Into::into));
        self
    }

    /// Makes the resources at these paths anew, even if they have not changed. A command runs again,
    /// and its `on_delete` does not.
    pub fn replace(mut self, paths: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.change
            .replace
            .extend(paths.into_iter().map(Into::into));
        self
    }

    /// Lets the run do less than this plan, and never more. The run uses the plan's
    /// [targets](Self::targets) and [replacements](Self::replace), unless this `Up` sets its own.
    pub fn plan(mut self, plan: &SavedPlan) -> Self {
        self.change.plan = Some(plan.record.clone());
        self
    }

    /// If the run fails, goes back to the last `up` that succeeded. The outcome is still a failure,
    /// and [`Summary::rollback`] says how the rollback went. A rollback is never rolled back.
    pub fn rollback_on_failure(mut self, on_failure: bool) -> Self {
        self.change.rolls_back_on_failure = on_failure && self.change.rollback.is_none();
        self
    }

    /// Sets a message that explains the request in the [history](crate::Engine::history).
    pub fn message(mut self, message: impl Into<String>) -> Self {
        self.message = message.into();
        self
    }

    /// Has a worker of a shared database run the request, while this process only reports its
    /// progress. An interrupt stops the reports, and the worker carries on.
    pub fn on_workers(mut self, on_workers: bool) -> Self {
        self.on_workers = on_workers;
        self
    }

    /// Interrupts the run after this long. Unlike a runner's timeout, it does not end the
    /// [supervision](crate::Engine::supervise) of a stack that is up by then.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.terms.timeout = Some(timeout);
        self
    }

    /// Gives interrupted steps this long to clean up. The rest of the runner's grace is then left
    /// for stopping the services. By default the steps may take all of it.
    pub fn grace(mut self, grace: Duration) -> Self {
        self.terms.grace = Some(grace);
        self
    }

    /// When the supervisor ends, it leaves running the services that it found running.
    pub fn leave_adopted(mut self, leave: bool) -> Self {
        self.terms.spares_adopted = leave;
        self
    }

    async fn bind(&self, cx: &Cx, setup: &Setup) -> Result<Option<Scope>, Error> {
        if let Some(bound) = self.bound.as_ref().filter(|bound| bound.name == setup.name) {
            return Ok(Some(bound.scope.clone()));
        }
        let Some(stack) = self.stack.clone() else {
            return Ok(None);
        };
        let scope = bind(
            cx,
            &setup.store,
            &setup.name,
            stack,
            self.given.parameters.clone(),
        );
        Ok(Some(scope.await?))
    }

    fn into_request(self, scope: Option<&Scope>) -> Request {
        let mut change = self.change;
        if let Some(plan) = &change.plan {
            for (own, planned) in [
                (&mut change.targets, &plan.targets),
                (&mut change.replace, &plan.replace),
            ] {
                if own.is_empty() {
                    own.clone_from(planned);
                }
            }
        }
        Request {
            up: self.stack.map(|stack| UpRequest {
                sources: stack.bundle().clone(),
                directory: self.directory,
                given: self.given,
                imports: scope.map(Scope::imports).unwrap_or_default(),
            }),
            options: self.options,
            on_workers: self.on_workers,
            change,
            author: Author {
                message: self.message,
                ..Author::default()
            },
        }
    }
}

pub(super) async fn plan(cx: &Cx, setup: &Setup, up: &Up) -> Result<Plan, Error> {
    let scope = up.bind(cx, setup).await?;
    let goal = Goal::new(0, &up.clone().into_request(scope.as_ref()), scope);
    crate::plan::plan(cx, &setup.store, &setup.types, &setup.name, &goal).await
}

pub(super) async fn up(cx: &Cx, setup: &Setup, up: Up, stay: Stay) -> Result<Summary, Error> {
    let scope = up.bind(cx, setup).await?;
    let terms = Terms { stay, ..up.terms };
    make_request(cx, setup, up.into_request(scope.as_ref()), scope, terms).await
}

pub(super) async fn remembered(cx: &Cx, setup: &Setup) -> Result<Option<Remembered>, Error> {
    let Setup { store, name, .. } = setup;
    let Some((
        version,
        Request {
            up: Some(mut up), ..
        },
    )) = store.latest_request(cx, name).await?
    else {
        return Ok(None);
    };
    let progress = cx.io(store.backend().progress(name)).await??;
    let progress = progress.filter(|it| it.request == version);
    // The next `up` must not bring back the parameters that have been rolled back.
    if progress
        .as_ref()
        .and_then(|it| it.rollback_of(version))
        .is_some_and(|it| it.has_begun)
    {
        let history = History::load(cx, store, name).await?;
        let (request, _) = rollback_request(
            cx,
            &history,
            &setup.types,
            Destination::Unchanged,
            &BTreeMap::new(),
        )
        .await?;
        up = request.up.unwrap_or(up);
    }
    // The project may have been moved or copied with its state since.
    let followed = store
        .folder()
        .zip(progress)
        .and_then(|(folder, it)| folder.project(&it));
    let directory = followed.unwrap_or(up.directory);
    Ok(Some(Remembered {
        file: directory.join(up.sources.entry()),
        ..up.given
    }))
}

pub(super) async fn submit(cx: &Cx, setup: &Setup, up: Up) -> Result<(), Error> {
    let scope = up.bind(cx, setup).await?;
    let mut request = up.on_workers(true).into_request(scope.as_ref());
    if let Some(worker) = worker_holding(cx, setup).await? {
        check_knows_options(&worker, &request)?;
    }
    sign(cx, setup, &mut request).await?;
    check_for_holder(cx, setup, &Goal::new(0, &request, scope), true).await?;
    clear_failures(cx, &setup.store, &setup.name).await?;
    setup.store.put_request(cx, &setup.name, &request).await?;
    Ok(())
}

impl fmt::Debug for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Bound").field(&self.name).finish()
    }
}
