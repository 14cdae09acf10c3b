//! Templates that follow what they read. Needs the `render` feature.
//!
//! A [`Template`] reads its inputs by calling functions such as `key("app/port")`. Each function
//! is a [`Source`]. A [`Rendering`] finds out which inputs its template reads, and has them watched
//! for as long as it does. Renderings that share their [`Sources`] share those watches.
//!
//! ```
//! use stepclock::{FakeClock, TaskRunner};
//! use stepclock_resources::render::{Rendered, Sources, Template};
//!
//! let sources = Sources::from_variables(|name| (name == "WHO").then(|| "world".into()));
//! let template = Template::new("Hello, {{ env('WHO') }}");
//! let rendered = TaskRunner::with_clock(FakeClock::new(), async |cx| {
//!     sources.with_rendering(cx, template, async |mut it| it.render(cx).await).await
//! })
//! .run()?;
//! assert_eq!(rendered, Rendered::Text("Hello, world".into()));
//! # stepclock::ok(())
//! ```

mod consul;
mod evaluation;
mod file;
mod go;
mod inputs;
pub(crate) mod isolated;
mod jinja;
mod memory;
mod pattern;
mod reads;
mod rendering;
mod server;
mod source;
mod template;
mod vault;
mod warnings;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use stepclock::{Cx, Interrupt, OnFailure, Semaphore, TaskGroup};

use self::consul::Consul;
#[cfg(feature = "local")]
pub(crate) use self::file::read as read_file;
pub use self::inputs::Feed;
use self::inputs::{Inputs, Key};
#[cfg(feature = "local")]
pub(crate) use self::memory::Memory;
#[cfg(feature = "local")]
pub(crate) use self::rendering::Facts;
pub use self::rendering::{Rendered, Rendering};
#[cfg(feature = "local")]
pub(crate) use self::server::check_name;
use self::source::Function;
pub use self::source::Source;
use self::template::Flaw;
pub use self::template::Template;
#[cfg(feature = "local")]
pub(crate) use self::template::{Occasion, Use};
use self::vault::Vault;
use self::warnings::Warnings;
use crate::command::keeper::Keeper;
use crate::sync::lock;

/// The most that a template may give, and that `file(..)` reads.
pub(crate) const MAX_TEXT_BYTES: usize = 16 << 20;

/// Each evaluation has a thread, and may fill its allowance of memory.
const MAX_EVALUATIONS: usize = 4;

type Variables = Arc<dyn Fn(&str) -> Option<String> + Send + Sync>;

/// The functions that templates read with, and the watches that they share. Cheap to clone.
#[derive(Clone)]
#[must_use]
pub struct Sources {
    /// A name with a dot is that of a built-in source, which templates reach through a function of
    /// their syntax.
    functions: Arc<BTreeMap<Arc<str>, Function>>,
    /// The names that [`with`](Self::with) was given.
    added: Arc<Vec<String>>,
    consul: Consul,
    vault: Vault,
    warnings: Warnings,
    variables: Variables,
    inputs: Inputs,
    evaluations: Semaphore,
    /// Starts the processes in which templates that could run wild are evaluated.
    keeper: Option<Keeper>,
}

impl Sources {
    /// The built-in sources: files, variables, Consul and Vault. Nothing is opened until a template
    /// asks for it.
    pub fn new() -> Self {
        Self::from_variables(|name| std::env::var(name).ok())
    }

    /// Evaluates risky templates in a separate process, which `keeper` starts with limits on memory
    /// and time. A template is risky if it could build a value of unbounded size. Otherwise such a
    /// template can end this process.
    pub fn isolated(mut self, keeper: Keeper) -> Self {
        self.keeper = Some(keeper);
        self
    }

    /// Calls `warn` once for each problem that does not stop a render, such as a Consul or Vault
    /// variable that has no effect. This applies to all clones.
    pub fn on_warning(self, warn: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.warnings.send_to(Arc::new(warn));
        self
    }

    /// The names of the sources that templates call by name.
    pub(crate) fn names(&self) -> Vec<String> {
        let names = self.functions.keys().filter(|name| !name.contains('.'));
        names.map(ToString::to_string).collect()
    }

    /// Whether it is an input from Consul that is the same on every host.
    /// A listing that holds the shared inputs would change each time that it was shared.
    fn may_share(&self, key: &Key, prefix: &str) -> bool {
        consul::is_the_same_everywhere(key)
            && !consul::lists(key, prefix)
            && !self.added.iter().any(|it| **it == *key.function)
    }

    #[cfg(feature = "local")]
    pub(crate) fn keeper(&self) -> Option<&Keeper> {
        self.keeper.as_ref()
    }

    /// The same as [`new`](Self::new), with `variable` in place of this process's environment, for `env`
    /// and for finding Consul and Vault.
    pub fn from_variables(
        variable: impl Fn(&str) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        let variables: Variables = Arc::new(variable);
        let warnings = Warnings::default();
        let consul = Consul::new(variables.clone(), warnings.clone());
        let vault = Vault::new(variables.clone(), warnings.clone());
        Self::of(variables, warnings, consul, &vault)
    }

    fn of(variables: Variables, warnings: Warnings, consul: Consul, vault: &Vault) -> Self {
        let mut functions = BTreeMap::from_iter(consul.sources().chain(vault.sources()));
        functions.insert("file".into(), Arc::new(file::Files::default()));
        Self {
            functions: Arc::new(functions),
            added: Arc::default(),
            consul,
            vault: vault.clone(),
            warnings,
            variables,
            inputs: Inputs::default(),
            keeper: None,
            evaluations: Semaphore::new(MAX_EVALUATIONS),
        }
    }

    /// Gives templates the function `name`, in place of any that had this name. The result shares
    /// no watch with earlier clones.
    pub fn with(mut self, name: &str, source: impl Source) -> Self {
        Arc::make_mut(&mut self.functions).insert(name.into(), Arc::new(source));
        Arc::make_mut(&mut self.added).push(name.to_owned());
        self.inputs = Inputs::default();
        self
    }

    /// Runs `work` with a rendering of `template`, whose inputs are watched until `work` ends.
    ///
    /// # Errors
    ///
    /// If `work` fails.
    pub async fn with_rendering<T, E, F>(
        &self,
        cx: &Cx,
        template: Template,
        work: impl FnOnce(Rendering) -> F,
    ) -> Result<T, E>
    where
        E: From<Interrupt>,
        F: Future<Output = Result<T, E>>,
    {
        let mut watchers = TaskGroup::new()
            .on_failure(OnFailure::Continue)
            .forget_submitted();
        let rendering = Rendering::new(cx, self.clone(), template, watchers.handle());
        let watching = async {
            drop(watchers.run(cx).await);
            // Whatever has ended the watchers, the result is for `work` to give.
            cx.wait(std::future::pending()).await.map_err(E::from)
        };
        cx.race(work(rendering), watching).await
    }
}

impl Default for Sources {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Sources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.names()).finish()
    }
}
