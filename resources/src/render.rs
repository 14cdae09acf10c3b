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
mod file;
mod inputs;
pub(crate) mod isolated;
mod jinja;
mod rendering;
mod source;

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Map, Value as Json};
use stepclock::{Cx, Interrupt, OnFailure, Semaphore, TaskGroup};

pub use self::inputs::Feed;
use self::inputs::Inputs;
pub use self::rendering::{Rendered, Rendering};
use self::source::Function;
pub use self::source::Source;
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
    functions: Arc<BTreeMap<Arc<str>, Function>>,
    variables: Variables,
    inputs: Inputs,
    evaluations: Semaphore,
    /// Starts the processes in which templates that could run wild are evaluated.
    keeper: Option<Keeper>,
}

impl Sources {
    /// `file`, `env`, `key`, `ls` and `service`. Nothing is opened until a template asks for it.
    pub fn new() -> Self {
        Self::from_variables(|name| std::env::var(name).ok())
    }

    /// Has each template that could build a value without end evaluated in a process that `keeper`
    /// starts, under limits on memory and time. Otherwise such a template can end this process.
    pub fn isolated(mut self, keeper: Keeper) -> Self {
        self.keeper = Some(keeper);
        self
    }

    #[cfg(feature = "local")]
    pub(crate) fn keeper(&self) -> Option<&Keeper> {
        self.keeper.as_ref()
    }

    /// The same as [`new`](Self::new), with `variable` in place of this process's environment, for `env` and for
    /// finding Consul.
    pub fn from_variables(
        variable: impl Fn(&str) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        let consul = consul::Consul::find(&variable);
        let sources = Self {
            functions: Arc::default(),
            variables: Arc::new(variable),
            inputs: Inputs::default(),
            keeper: None,
            evaluations: Semaphore::new(MAX_EVALUATIONS),
        };
        sources
            .with("file", file::Files::default())
            .with("key", consul.source(consul::Lookup::Key))
            .with("ls", consul.source(consul::Lookup::Folder))
            .with("service", consul.source(consul::Lookup::Service))
    }

    /// Gives templates the function `name`, in place of any that had this name. The result shares
    /// no watch with earlier clones.
    pub fn with(mut self, name: &str, source: impl Source) -> Self {
        Arc::make_mut(&mut self.functions).insert(name.into(), Arc::new(source));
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
        let rendering = Rendering::new(self.clone(), template, watchers.handle());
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
        f.debug_set().entries(self.functions.keys()).finish()
    }
}

/// A Jinja template, and what it is rendered with.
#[derive(Clone)]
#[must_use]
pub struct Template {
    text: String,
    vars: Map<String, Json>,
    directory: PathBuf,
}

impl Template {
    /// A template with no variables, whose paths are relative to the current folder.
    pub fn new(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            vars: Map::new(),
            directory: ".".into(),
        }
    }

    /// Gives it a variable.
    pub fn var(mut self, name: impl Into<String>, value: impl Into<Json>) -> Self {
        self.vars.insert(name.into(), value.into());
        self
    }

    /// Sets the folder that its paths are relative to.
    pub fn folder(mut self, folder: impl Into<PathBuf>) -> Self {
        self.directory = folder.into();
        self
    }

    /// What is wrong with its syntax, if anything is. It reads no input.
    pub fn syntax_error(&self) -> Option<String> {
        jinja::syntax_error(&self.text)
    }
}

/// Leaves out the text and the variables, which may be secret.
impl fmt::Debug for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Template").finish_non_exhaustive()
    }
}
