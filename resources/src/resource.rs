//! The contract between an engine and the types of resource that it manages.
//!
//! A type implements [`Resource`], and describes itself with a [`Schema`]. The engine lends each
//! action a [`Site`]. [`Types`] holds the types by name, and [`testing`] tests one alone.
//! [`host`] is for those who write an engine.

mod coerce;
mod error;
pub mod host;
mod live;
mod mailbox;
mod map;
mod panic;
mod property;
mod registry;
mod schema;
mod seconds;
mod site;
mod stored;
mod surroundings;
pub mod testing;
mod value;

use serde::Serialize;
use serde::de::DeserializeOwned;
use stepclock::Cx;

pub use self::coerce::Mismatch;
pub use self::error::ResourceError;
pub use self::live::{Health, PendingChange, ProcessInfo};
pub use self::mailbox::Mailbox;
pub use self::map::Map;
pub use self::property::{Kind, Property};
pub use self::registry::Types;
pub use self::schema::{Attribute, Schema};
#[cfg(feature = "local")]
pub(crate) use self::schema::{Lint, Severity};
pub use self::seconds::{InvalidDuration, Seconds};
pub use self::site::{Attempt, Site};
pub use self::surroundings::Surroundings;
pub use self::value::{Data, Value};
pub use crate::log_file::{LogEntry, LogFile, LogPosition};

/// A type of resource: how to create, change and delete one, and how to find it after a crash.
///
/// The engine stores its intent before it calls an action, and the result before anything relies
/// on it. Write the methods as `async fn`s. They are tasks: they wait through `cx`, and never block.
///
/// ```
/// use serde::{Deserialize, Serialize};
/// use stepclock::Cx;
/// use stepclock_resources::resource::{
///     Attribute, Kind, Property, Resource, ResourceError, Schema, Site, Types,
/// };
///
/// struct Greeting;
///
/// #[derive(Deserialize)]
/// struct Props { name: String }
///
/// #[derive(Deserialize, Serialize)]
/// struct State { text: String }
///
/// impl Resource for Greeting {
///     type Props = Props;
///     type State = State;
///
///     fn schema(&self) -> Schema {
///         Schema::new("Greets someone.")
///             .property(Property::new("name", Kind::String, "Whom to greet.").required())
///             .attribute(Attribute::new("text", "The greeting."))
///             .pure()
///     }
///
///     async fn create(&self, _: &Cx, _: &Site, props: Props) -> Result<State, ResourceError> {
///         Ok(State { text: format!("Hello, {}", props.name) })
///     }
/// }
///
/// let types = Types::new().with("Acme::Greeting", Greeting);
/// assert!(types.schema("Acme::Greeting").is_some());
/// ```
pub trait Resource: Send + Sync + 'static {
    /// The properties, resolved and coerced by the schema, with defaults filled in.
    type Props: DeserializeOwned + Send;

    /// What is stored about a resource. Each attribute is the field of the same name.
    ///
    /// Later versions of the type must go on reading what this one stores. A create that
    /// `stepclock resolve --done` settles gets the state `{}` if this type can be deserialized from
    /// it, and otherwise has no state.
    type State: Serialize + DeserializeOwned + Send;

    /// The properties, the attributes, and how the engine should treat the type. Asked once.
    fn schema(&self) -> Schema;

    /// Makes the resource, and ends when it is ready for its dependents.
    ///
    /// After a failure the next run calls it again, with the checkpoint that it left.
    fn create(
        &self,
        cx: &Cx,
        site: &Site,
        props: Self::Props,
    ) -> impl Future<Output = Result<Self::State, ResourceError>> + Send;

    /// Updates the resource after a change of the [fingerprint](Self::fingerprint), or of
    /// properties that are all [in place](Property::in_place). The default asks for a replacement.
    fn update(
        &self,
        cx: &Cx,
        site: &Site,
        props: Self::Props,
        previous: Previous<Self::Props, Self::State>,
    ) -> impl Future<Output = Result<Updated<Self::State>, ResourceError>> + Send {
        let _ = (cx, site, props, previous);
        async { Ok(Updated::Replace) }
    }

    /// Removes the resource, or whatever a create that never finished left of it. After such a
    /// create there is no `state`, and the [checkpoint](Site::last_checkpoint) and the
    /// [id](Site::id) tell what to look for. The default does nothing.
    ///
    /// It gets the properties of the latest create or update, whether or not that succeeded. After a
    /// crash it is called again, so finding nothing to remove is a success.
    fn delete(
        &self,
        cx: &Cx,
        site: &Site,
        props: Self::Props,
        state: Option<Self::State>,
    ) -> impl Future<Output = Result<(), ResourceError>> + Send {
        let _ = (cx, site, props, state);
        async { Ok(()) }
    }

    /// Finds out what became of a create or an update that a crash or an interrupt cut short.
    ///
    /// It gets that action's properties, [key](Site::key) and [checkpoint](Site::last_checkpoint),
    /// and for an update the [previous state](Site::previous_state). It may wait for work that is
    /// still under way. The default returns [`Recovered::Unknown`].
    fn recover(
        &self,
        cx: &Cx,
        site: &Site,
        props: Self::Props,
    ) -> impl Future<Output = Result<Recovered<Self::State>, ResourceError>> + Send {
        let _ = (cx, site, props);
        async {
            Ok(Recovered::Unknown(
                "it was cut short, and left no result".into(),
            ))
        }
    }

    /// Sums up what the resource is made from beside its properties, such as a file's contents.
    /// When that changes, the resource is updated. The default is nothing.
    ///
    /// A plan asks too, so it must change nothing.
    fn fingerprint(
        &self,
        cx: &Cx,
        site: &Site,
        props: Self::Props,
    ) -> impl Future<Output = Result<Option<String>, ResourceError>> + Send {
        let _ = (cx, site, props);
        async { Ok(None) }
    }

    /// Sums up the files and other outside data that an action would read. A saved plan stores this
    /// digest, and refuses the action if the digest has changed. If there is no digest, the plan
    /// stores the [fingerprint](Self::fingerprint) instead, unless a property is secret or names a
    /// handle.
    ///
    /// It must change nothing. In `props`, a property that is secret or not known yet has its
    /// default, or is left out. If only a part of a property is secret or unknown, a placeholder
    /// text replaces that part.
    fn input_digest(
        &self,
        cx: &Cx,
        site: &Site,
        props: Self::Props,
    ) -> impl Future<Output = Result<Option<String>, ResourceError>> + Send {
        let _ = (cx, site, props);
        async { Ok(None) }
    }

    /// Says how the world differs from `props`, for a person to read. Only a type that
    /// [checks drift](Schema::checks_drift) is asked, and it must change nothing. The default is that it does not differ.
    ///
    /// A plan shows the answer, and asks with no `state` about a resource that is yet to be made. A
    /// run asks about a resource that has not changed, even while it is supervised, and
    /// [updates](Self::update) it if it has drifted.
    fn drift(
        &self,
        cx: &Cx,
        site: &Site,
        props: Self::Props,
        state: Option<Self::State>,
    ) -> impl Future<Output = Result<Option<String>, ResourceError>> + Send {
        let _ = (cx, site, props, state);
        async { Ok(None) }
    }

    /// Whether a resource of a [live](Schema::live) type has anything to
    /// [supervise](Self::supervise). The default is `true`.
    fn stays_live(&self, state: &Self::State) -> bool {
        let _ = state;
        true
    }

    /// Looks after a resource of a [live](Schema::live) type, until it is interrupted. It can
    /// [report](Site::report) its health, and [publish](Site::publish) attributes that its
    /// dependents then follow.
    ///
    /// The engine interrupts it, and waits for its end, before it updates, reloads, stops or
    /// deletes the resource. So an interrupt should leave the resource as it is. `Ok` means that
    /// there is nothing more to do. After any other error the resource is failed, until a
    /// `resolve` or an `up` updates it.
    ///
    /// Unless the type is [stoppable](Schema::stoppable), it is also called after an update has
    /// failed, with that update's properties. Reporting [`Health::Ready`] then completes the update.
    fn supervise(
        &self,
        cx: &Cx,
        site: &Site,
        props: Self::Props,
        state: Self::State,
    ) -> impl Future<Output = Result<(), ResourceError>> + Send {
        let _ = (cx, site, props, state);
        async { Ok(()) }
    }

    /// Stops a resource of a [stoppable](Schema::stoppable) type, and deletes nothing. The next
    /// run starts it again with an [update](Self::update). Finding it stopped is a success.
    fn stop(
        &self,
        cx: &Cx,
        site: &Site,
        props: Self::Props,
    ) -> impl Future<Output = Result<(), ResourceError>> + Send {
        let _ = (cx, site, props);
        async { Ok(()) }
    }

    /// Runs the follow-up to a [change](PendingChange::owe) of this resource, such as an
    /// `on_change` command. It is called until it has succeeded, across a crash too, and may run
    /// beside [`supervise`](Self::supervise).
    fn after_change(
        &self,
        cx: &Cx,
        site: &Site,
        props: Self::Props,
    ) -> impl Future<Output = Result<(), ResourceError>> + Send {
        let _ = (cx, site, props);
        async { Ok(()) }
    }

    /// Reloads this resource after a change of a resource that it [follows](Schema::reload_on). It
    /// is called until it has succeeded, across a crash too, unless the resource is updated first.
    fn reload(
        &self,
        cx: &Cx,
        site: &Site,
        props: Self::Props,
        state: Self::State,
    ) -> impl Future<Output = Result<(), ResourceError>> + Send {
        let _ = (cx, site, props, state);
        async { Ok(()) }
    }

    /// Watches what a [stoppable](Schema::stoppable) resource was started from, such as its files.
    /// Returns `true` once any of that has changed since the resource's last action or reload. The
    /// default, `false`, means that it watches nothing.
    ///
    /// The engine then [reloads](Self::reload) the resource, or starts it again if it has failed or
    /// ended. It runs beside [`supervise`](Self::supervise), and can store nothing.
    fn watch(
        &self,
        cx: &Cx,
        site: &Site,
        props: Self::Props,
    ) -> impl Future<Output = Result<bool, ResourceError>> + Send {
        let _ = (cx, site, props);
        async { Ok(false) }
    }

    /// What `stepclock ps` shows of a [stoppable](Schema::stoppable) resource, beside its status.
    /// It is not a task: it may read a few files, and must change nothing. The default is that
    /// nothing is known.
    fn process_info(&self, site: &Site, state: Option<Self::State>) -> ProcessInfo {
        let _ = (site, state);
        ProcessInfo::default()
    }

    /// The variables, folder and user with which `stepclock exec` runs a command for this resource.
    /// It must change nothing. The default is that the type runs no commands.
    fn surroundings(
        &self,
        cx: &Cx,
        site: &Site,
        props: Self::Props,
    ) -> impl Future<Output = Result<Option<Surroundings>, ResourceError>> + Send {
        let _ = (cx, site, props);
        async { Ok(None) }
    }
}

/// A resource as its last successful create or update left it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Previous<P, S> {
    /// The properties that it had.
    pub props: P,
    /// The state that it had.
    pub state: S,
    /// The [fingerprint](Resource::fingerprint) that it had.
    pub fingerprint: Option<String>,
}

impl<P, S> Previous<P, S> {
    /// One with no fingerprint, to call [`Resource::update`] in a test.
    pub fn new(props: P, state: S) -> Self {
        Self {
            props,
            state,
            fingerprint: None,
        }
    }
}

/// How [`Resource::update`] dealt with a change.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum Updated<S> {
    /// It made the change, and this is the new state.
    InPlace(S),
    /// It touched nothing. The change needs a new resource.
    Replace,
}

/// What [`Resource::recover`] found.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum Recovered<S> {
    /// The action has finished, with this state.
    Done(S),
    /// It is safe to call the action again. It keeps its key and its checkpoint.
    Redo,
    /// The outcome cannot be determined, for this reason. A person has to `resolve` it.
    Unknown(String),
}
