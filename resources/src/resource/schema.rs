//! What a type says about itself.

use std::fmt;
use std::panic::RefUnwindSafe;
use std::sync::Arc;

use super::{Map, Mismatch, Property};

type Refinement = fn(&mut Map) -> Result<(), Mismatch>;

/// Looks at some properties together, though others may be unknown.
#[derive(Clone)]
pub(crate) struct Lint(pub(crate) Arc<Check>);

type Check = dyn Fn(&Map, Severity) -> Vec<Mismatch> + RefUnwindSafe + Send + Sync;

/// What a [`Lint`] is asked for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Severity {
    Error,
    Warning,
}

impl fmt::Debug for Lint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Lint")
    }
}

/// A type's properties and attributes, and how the engine should treat it.
///
/// Validation, coercion, plans and `stepclock types` all come from it.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Schema {
    description: String,
    properties: Vec<Property>,
    attributes: Vec<Attribute>,
    alternatives: Vec<Vec<String>>,
    pub(super) refinement: Option<Refinement>,
    pub(crate) lint: Option<Lint>,
    reference: Option<Attribute>,
    takes_anything: bool,
    only_waits: bool,
    is_pure: bool,
    is_delete_first: bool,
    delete_first_exception: Option<String>,
    is_host_bound: bool,
    is_handle: bool,
    has_drift_check: bool,
    is_live: bool,
    is_stoppable: bool,
    reload_property: Option<String>,
    splay_property: Option<String>,
    signal_timeout_property: Option<String>,
    undo_properties: Option<(String, String)>,
    file_property: Option<String>,
}

impl Schema {
    /// A type with no properties and no attributes, which acts on the world.
    pub fn new(description: impl Into<String>) -> Self {
        Self {
            description: description.into(),
            ..Self::default()
        }
    }

    /// Adds a property.
    pub fn property(mut self, property: Property) -> Self {
        self.properties.push(property);
        self
    }

    /// Adds an attribute.
    pub fn attribute(mut self, attribute: Attribute) -> Self {
        self.attributes.push(attribute);
        self
    }

    /// One of these properties must be given, and no more than one.
    pub fn exactly_one_of(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let names = names.into_iter().map(Into::into);
        self.alternatives.push(names.collect());
        self
    }

    /// Checks or adjusts the properties together, once each is coerced and all are known.
    pub fn refine(mut self, refinement: fn(&mut Map) -> Result<(), Mismatch>) -> Self {
        self.refinement = Some(refinement);
        self
    }

    /// Makes a field of the state what `get_resource` and `Ref` give, in place of the resource's
    /// path. It is as secret as the attribute of that name. If the field is not an attribute, pass
    /// an [`Attribute`] instead of a name to say whether it is secret.
    pub fn reference(mut self, field: impl Into<Attribute>) -> Self {
        self.reference = Some(field.into());
        self
    }

    /// The type accepts any properties, and they all change in place. Any attribute can be read,
    /// and is null.
    pub fn accepts_anything(mut self) -> Self {
        self.takes_anything = true;
        self
    }

    /// Its actions only wait. They do not count towards `--parallel`, and a failure elsewhere
    /// interrupts them at once.
    pub fn waits_only(mut self) -> Self {
        self.only_waits = true;
        self
    }

    /// As [`waits_only`](Self::waits_only), for a type that waits for nothing but signals. This
    /// property holds its timeout. A worker may then put its stack out of memory until a signal
    /// comes or that time has passed, and [recover](super::Resource::recover) the action as after a
    /// crash.
    pub fn waits_for_signals(mut self, timeout_property: impl Into<String>) -> Self {
        self.signal_timeout_property = Some(timeout_property.into());
        self.waits_only()
    }

    /// Its actions leave nothing but their result. No intent is stored for them, they do not count
    /// towards `--parallel`, and after a crash they simply run again.
    pub fn pure(mut self) -> Self {
        self.is_pure = true;
        self
    }

    /// Two cannot exist at once, so a replacement deletes the old one before it creates the new.
    pub fn delete_first(mut self) -> Self {
        self.is_delete_first = true;
        self
    }

    /// It is [delete-first](Self::delete_first), except where this property is true.
    pub fn delete_first_unless(mut self, property: impl Into<String>) -> Self {
        self.delete_first_exception = Some(property.into());
        self.delete_first()
    }

    /// What it makes is on the machine that made it.
    pub fn host_bound(mut self) -> Self {
        self.is_host_bound = true;
        self
    }

    /// Each resource of the type collects signals, in its [mailbox](super::Site::own_mailbox).
    pub fn handle(mut self) -> Self {
        self.is_handle = true;
        self
    }

    /// `plan` and `up` ask its resources for their [drift](super::Resource::drift).
    pub fn checks_drift(mut self) -> Self {
        self.has_drift_check = true;
        self
    }

    /// It [checks drift](Self::checks_drift), and its resources are
    /// [supervised](super::Resource::supervise).
    pub fn live(mut self) -> Self {
        self.is_live = true;
        self.checks_drift()
    }

    /// It is [live](Self::live), and its resources are [stopped](super::Resource::stop) when their
    /// supervisor ends.
    pub fn stoppable(mut self) -> Self {
        self.is_stoppable = true;
        self.live()
    }

    /// This property lists the paths of the live resources that one of this type follows. A
    /// [change](super::Site::begin_change) of any of them [reloads](super::Resource::reload) it.
    pub fn reload_on(mut self, property: impl Into<String>) -> Self {
        self.reload_property = Some(property.into());
        self
    }

    /// Each reload first waits a random time, up to the duration in this property. The resource is
    /// supervised meanwhile.
    pub fn splay(mut self, property: impl Into<String>) -> Self {
        self.splay_property = Some(property.into());
        self
    }

    /// Its delete runs the command in the property `undo`, in the folder that the property `folder`
    /// names. So it may undo the work of any other resource with the same command and folder.
    ///
    /// If such a resource leaves a stack while an identical one arrives, it counts as renamed, and
    /// nothing is created or deleted. If the two only share these properties, the run is refused.
    pub fn undone_by(mut self, undo: impl Into<String>, folder: impl Into<String>) -> Self {
        self.undo_properties = Some((undo.into(), folder.into()));
        self
    }

    /// It writes the file whose path is in this property. Two resources with one file are an error.
    pub fn owns_file(mut self, property: impl Into<String>) -> Self {
        self.file_property = Some(property.into());
        self
    }

    /// What the type is for.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// Its properties, in the order added.
    pub fn properties(&self) -> &[Property] {
        &self.properties
    }

    /// Its attributes, in the order added.
    pub fn attributes(&self) -> &[Attribute] {
        &self.attributes
    }

    /// The property with this name.
    pub fn find_property(&self, name: &str) -> Option<&Property> {
        self.properties.iter().find(|known| known.name() == name)
    }

    /// The attribute with this name.
    pub fn find_attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|known| known.name() == name)
    }

    /// Each set of properties of which it takes [exactly one](Self::exactly_one_of).
    pub fn alternatives(&self) -> &[Vec<String>] {
        &self.alternatives
    }

    /// Whether it [refines](Self::refine) its properties once all are known.
    pub fn has_refinement(&self) -> bool {
        self.refinement.is_some()
    }

    /// The field that is its [reference](Self::reference).
    pub fn reference_field(&self) -> Option<&Attribute> {
        let field = self.reference.as_ref()?;
        let declared = self.attributes.iter().find(|it| it.name() == field.name());
        Some(declared.filter(|_| !field.is_secret()).unwrap_or(field))
    }

    /// Whether it [accepts anything](Self::accepts_anything).
    pub fn takes_anything(&self) -> bool {
        self.takes_anything
    }

    /// Whether it [waits only](Self::waits_only).
    pub fn only_waits(&self) -> bool {
        self.only_waits
    }

    /// Whether it is [pure](Self::pure).
    pub fn is_pure(&self) -> bool {
        self.is_pure
    }

    /// Whether it is [delete-first](Self::delete_first).
    pub fn is_delete_first(&self) -> bool {
        self.is_delete_first
    }

    /// The property that was given to [`delete_first_unless`](Self::delete_first_unless).
    pub fn delete_first_exception(&self) -> Option<&str> {
        self.delete_first_exception.as_deref()
    }

    /// Whether it is [bound to its host](Self::host_bound).
    pub fn is_host_bound(&self) -> bool {
        self.is_host_bound
    }

    /// Whether it is a [handle](Self::handle).
    pub fn is_handle(&self) -> bool {
        self.is_handle
    }

    /// Whether it [checks drift](Self::checks_drift).
    pub fn has_drift_check(&self) -> bool {
        self.has_drift_check
    }

    /// Whether it is [live](Self::live).
    pub fn is_live(&self) -> bool {
        self.is_live
    }

    /// Whether it is [stoppable](Self::stoppable).
    pub fn is_stoppable(&self) -> bool {
        self.is_stoppable
    }

    /// The property that lists what it [reloads on](Self::reload_on).
    pub fn reload_property(&self) -> Option<&str> {
        self.reload_property.as_deref()
    }

    /// The property that has its [splay](Self::splay).
    pub fn splay_property(&self) -> Option<&str> {
        self.splay_property.as_deref()
    }

    /// The property that has its timeout, if it [waits for signals](Self::waits_for_signals).
    pub fn signal_timeout_property(&self) -> Option<&str> {
        self.signal_timeout_property.as_deref()
    }

    /// The two properties that it is [undone by](Self::undone_by).
    pub fn undo_properties(&self) -> Option<(&str, &str)> {
        let (undo, folder) = self.undo_properties.as_ref()?;
        Some((undo, folder))
    }

    /// The property that has the path of [its file](Self::owns_file).
    pub fn file_property(&self) -> Option<&str> {
        self.file_property.as_deref()
    }
}

/// One attribute of a type: the field of that name in its state, or null if there is none.
///
/// Unless it says otherwise, it is secret when any of the resource's properties is.
#[derive(Clone, Debug)]
#[must_use]
pub struct Attribute {
    name: String,
    description: String,
    is_secret: Option<bool>,
    secret_keys_property: Option<String>,
}

impl Attribute {
    /// An attribute with this name. The description is for `stepclock types`.
    pub fn new(name: impl Into<String>, description: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            description: description.into(),
            is_secret: None,
            secret_keys_property: None,
        }
    }

    /// It is always secret.
    pub fn secret(mut self) -> Self {
        self.is_secret = Some(true);
        self
    }

    /// It is not made from the properties, so their secrecy does not pass to it.
    pub fn never_secret(mut self) -> Self {
        self.is_secret = Some(false);
        self
    }

    /// It is a map, and this property lists those of its keys whose values are secret.
    pub fn secret_keys_in(mut self, property: impl Into<String>) -> Self {
        self.secret_keys_property = Some(property.into());
        self
    }

    /// The property that lists its [secret keys](Self::secret_keys_in).
    pub fn secret_keys_property(&self) -> Option<&str> {
        self.secret_keys_property.as_deref()
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it gives.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// Whether it is always [secret](Self::secret).
    pub fn is_secret(&self) -> bool {
        self.is_secret == Some(true)
    }

    /// Whether it is [never secret](Self::never_secret).
    pub fn is_never_secret(&self) -> bool {
        self.is_secret == Some(false)
    }
}

impl From<&str> for Attribute {
    fn from(name: &str) -> Self {
        Self::new(name, "")
    }
}
