//! `up` and `plan`: a stack to bring up, and how.

use std::fmt;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use stepclock::Cx;

use super::clear_failures::clear_failures;
use super::request::{make_request, worker_holding};
use crate::controller::{Setup, Stay, Terms};
use crate::error::Error;
use crate::plan::Plan;
use crate::stack::{Problems, Scope, Stack};
use crate::state::{Listen, Remembered, Request, RunOptions, Summary, UpRequest};

/// A stack to bring up, and how.
#[derive(Clone, Debug)]
#[must_use]
pub struct Up {
    stack: Stack,
    directory: PathBuf,
    given: Remembered,
    options: RunOptions,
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
            stack,
            directory: std::path::absolute(directory.join(".")).unwrap_or(directory),
            given,
            options: RunOptions::default(),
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

    /// Checks the parameters for the stack called `name`, before there is a store. A refusal then
    /// leaves no state behind, and the engine with this name does not check them again.
    ///
    /// # Errors
    ///
    /// Every parameter that is missing or does not fit.
    pub fn checked(mut self, name: &str) -> Result<Self, Problems> {
        self.bound = Some(Bound {
            scope: self.stack.bind(name, &self.given.parameters)?,
            name: name.to_owned(),
        });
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

    /// Leaves the work to the workers of a shared database, and only follows it. An interrupt then
    /// stops the following, and not the work.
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

    async fn bind(&self, cx: &Cx, setup: &Setup) -> Result<Scope, Error> {
        if let Some(bound) = self.bound.as_ref().filter(|bound| bound.name == setup.name) {
            return Ok(bound.scope.clone());
        }
        let stack = self.stack.clone();
        let name = setup.name.clone();
        let parameters = self.given.parameters.clone();
        Ok(setup
            .store
            .offload(cx, move || stack.bind(&name, &parameters))
            .await??)
    }

    fn into_request(self) -> Request {
        Request {
            up: Some(UpRequest {
                sources: self.stack.bundle().clone(),
                directory: self.directory,
                given: self.given,
            }),
            options: self.options,
            on_workers: self.on_workers,
        }
    }
}

pub(super) async fn plan(cx: &Cx, setup: &Setup, up: &Up) -> Result<Plan, Error> {
    let Setup {
        store, types, name, ..
    } = setup;
    let scope = up.bind(cx, setup).await?;
    let listen = up.given.listen.as_ref();
    crate::plan::plan(cx, store, types, name, &scope, up.directory.clone(), listen).await
}

pub(super) async fn up(cx: &Cx, setup: &Setup, up: Up, stay: Stay) -> Result<Summary, Error> {
    let scope = up.bind(cx, setup).await?;
    let terms = Terms { stay, ..up.terms };
    make_request(cx, setup, up.into_request(), Some(scope), terms).await
}

pub(super) async fn remembered(cx: &Cx, setup: &Setup) -> Result<Option<Remembered>, Error> {
    let Setup { store, name, .. } = setup;
    let Some((version, Request { up: Some(up), .. })) = store.latest_request(cx, name).await?
    else {
        return Ok(None);
    };
    // The project may have been moved or copied with its state since.
    let progress = cx.io(store.backend().progress(name)).await??;
    let progress = progress.filter(|it| it.request == version);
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
    up.bind(cx, setup).await?;
    worker_holding(cx, setup).await?;
    clear_failures(cx, &setup.store, &setup.name).await?;
    setup
        .store
        .put_request(cx, &setup.name, &up.on_workers(true).into_request())
        .await?;
    Ok(())
}

impl fmt::Debug for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Bound").field(&self.name).finish()
    }
}
