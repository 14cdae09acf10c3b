//! What a caller asks of the engine.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::listen::Listen;
use crate::stack::{Problems, Scope, Stack};
use crate::terms::Terms;

/// A stack to bring up, and how.
#[derive(Clone, Debug)]
#[must_use]
pub struct Up {
    pub(crate) stack: Stack,
    pub(crate) directory: PathBuf,
    pub(crate) given: Remembered,
    pub(crate) pace: Pace,
    pub(crate) terms: Terms,
    pub(crate) on_workers: bool,
    pub(crate) bound: Option<Bound>,
}

/// A stack with the parameters that it has been given, under one name.
#[derive(Clone)]
pub(crate) struct Bound {
    pub(crate) name: String,
    pub(crate) scope: Scope,
}

/// How to take a stack down.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Down {
    pub(crate) pace: Pace,
    pub(crate) on_workers: bool,
}

/// What the last `up` was given beside its files. `down` forgets it.
#[derive(Clone, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Remembered {
    /// The parameters. Hidden ones are here as they were given.
    pub parameters: BTreeMap<String, String>,
    /// Where its environment files were, from the folder of the stack file.
    pub environments: Vec<PathBuf>,
    /// The listener's options.
    pub listen: Option<Listen>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(default)]
pub(crate) struct Pace {
    pub(crate) parallel: Option<NonZeroUsize>,
    pub(crate) keep_going: bool,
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
            pace: Pace::default(),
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
        let given = parameters.into_iter();
        (self.given.parameters).extend(given.map(|(name, value)| (name.into(), value.into())));
        self.bound = None;
        self
    }

    /// Checks the parameters before there is a store, so that a refusal leaves no state behind. The
    /// engine with this name then need not.
    #[doc(hidden)]
    pub fn checked(mut self, name: &str) -> Result<Self, Problems> {
        let (scope, name) = (self.stack.bind(name, &self.given.parameters)?, name.into());
        self.bound = Some(Bound { name, scope });
        Ok(self)
    }

    /// Takes signals over HTTP while it runs, if the stack has a handle.
    pub fn listen(mut self, listen: Listen) -> Self {
        self.given.listen = Some(listen);
        self
    }

    /// Lets only so many steps act at once. Waits do not count. The default, and 0, is no limit.
    pub fn parallel(mut self, limit: usize) -> Self {
        self.pace.parallel = NonZeroUsize::new(limit);
        self
    }

    /// After a failure, still runs whatever does not depend on it.
    pub fn keep_going(mut self, keep_going: bool) -> Self {
        self.pace.keep_going = keep_going;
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
        self.terms.timeout = timeout;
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
}

impl Down {
    /// With no limit, and stopping at a failure.
    pub fn new() -> Self {
        Self::default()
    }

    /// As [`Up::parallel`].
    pub fn parallel(mut self, limit: usize) -> Self {
        self.pace.parallel = NonZeroUsize::new(limit);
        self
    }

    /// After a failure, still deletes whatever the failed resource does not need.
    pub fn keep_going(mut self, keep_going: bool) -> Self {
        self.pace.keep_going = keep_going;
        self
    }

    /// As [`Up::on_workers`].
    pub fn on_workers(mut self, on_workers: bool) -> Self {
        self.on_workers = on_workers;
        self
    }
}

/// Leaves out the values of the parameters, since some may be hidden.
impl fmt::Debug for Remembered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Remembered")
            .field("parameters", &self.parameters.keys())
            .field("environments", &self.environments)
            .field("listen", &self.listen)
            .finish()
    }
}

impl fmt::Debug for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Bound").field(&self.name).finish()
    }
}
