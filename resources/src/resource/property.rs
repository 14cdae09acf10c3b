//! What a type says about one of its properties.

use std::fmt;

use super::{Map, Value};

/// What a property holds. A value is coerced to it, so `"3"` is a fine [`Integer`](Self::Integer).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Kind {
    /// Anything, as it is.
    Any,
    /// `true` or `false`. `yes`, `no`, `on` and `off` are read too, in any letter case.
    Boolean,
    /// A whole number.
    Integer,
    /// Any number.
    Number,
    /// Text. A number or a boolean arrives as it was written.
    String,
    /// Seconds, or text such as `5m`. It arrives as [`Seconds`](super::Seconds).
    Duration,
    /// The reference of a wait condition handle, as a string, for
    /// [`Site::mailbox`](super::Site::mailbox).
    Handle,
    /// One of these strings.
    Choice(Vec<String>),
    /// A list of this kind.
    List(Box<Kind>),
    /// A map from any keys to this kind.
    Map(Box<Kind>),
    /// A map with these keys.
    Object(Vec<Property>),
    /// The first of these kinds that fits.
    Either(Vec<Kind>),
}

impl Kind {
    /// A list of `item`s.
    pub fn list(item: Self) -> Self {
        Self::List(Box::new(item))
    }

    /// A map from any keys to `value`s.
    pub fn map(value: Self) -> Self {
        Self::Map(Box::new(value))
    }

    /// One of these strings.
    pub fn choice(choices: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::Choice(choices.into_iter().map(Into::into).collect())
    }
}

/// A short name, such as `list of string`.
impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any => f.write_str("any"),
            Self::Boolean => f.write_str("boolean"),
            Self::Integer => f.write_str("integer"),
            Self::Number => f.write_str("number"),
            Self::String => f.write_str("string"),
            Self::Duration => f.write_str("duration"),
            Self::Handle => f.write_str("handle"),
            Self::Choice(choices) => f.write_str(&choices.join(" | ")),
            Self::List(item) => write!(f, "list of {item}"),
            Self::Map(value) => write!(f, "map of {value}"),
            Self::Object(properties) => {
                let names: Vec<_> = properties.iter().map(Property::name).collect();
                write!(f, "{{{}}}", names.join(", "))
            }
            Self::Either(kinds) => {
                let names: Vec<_> = kinds.iter().map(Self::to_string).collect();
                f.write_str(&names.join(" or "))
            }
        }
    }
}

pub(super) type Check = fn(&Value) -> Result<(), String>;

/// One property of a type. By default it is optional, and a change replaces the resource.
///
/// ```
/// use stepclock_resources::resource::{Kind, Property};
///
/// let size = Property::new("size", Kind::Integer, "Gigabytes.").range(1.0, 1024.0).in_place();
/// assert_eq!(size.coerce(&"20".into()).unwrap(), 20.into());
/// assert_eq!(size.coerce(&0.into()).unwrap_err()[0].message(), "must be from 1 to 1024, not 0");
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Property {
    name: String,
    kind: Kind,
    description: String,
    default: Option<Value>,
    bounds: Option<(f64, f64)>,
    pub(super) check: Option<Check>,
    is_required: bool,
    is_in_place: bool,
    replaces_if: Option<fn(&Map, &Map) -> bool>,
    is_for_delete: bool,
    is_secret: bool,
}

impl Property {
    /// A property with this name and kind. The description is for `stepclock types` and editors.
    pub fn new(name: impl Into<String>, kind: Kind, description: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            kind,
            description: description.into(),
            default: None,
            bounds: None,
            check: None,
            is_required: false,
            is_in_place: false,
            replaces_if: None,
            is_for_delete: false,
            is_secret: false,
        }
    }

    /// It must be given, and not be null.
    pub fn required(mut self) -> Self {
        self.is_required = true;
        self
    }

    /// What it is when it is left out or null.
    pub fn default(mut self, value: impl Into<Value>) -> Self {
        self.default = Some(value.into());
        self
    }

    /// A number, or a duration in seconds, must be from `min` to `max`. Either may be infinite.
    pub fn range(mut self, min: f64, max: f64) -> Self {
        self.bounds = Some((min, max));
        self
    }

    /// A further test of the value, once it is coerced and wholly known. The error says what is
    /// wrong; it is not shown if the value holds a secret.
    pub fn check(mut self, check: fn(&Value) -> Result<(), String>) -> Self {
        self.check = Some(check);
        self
    }

    /// A change goes to [`Resource::update`](super::Resource::update), and forces no replacement.
    pub fn in_place(mut self) -> Self {
        self.is_in_place = true;
        self
    }

    /// It changes [in place](Self::in_place), unless `test` says that the change needs another
    /// resource. `test` gets all the old properties, and all the new. In a plan, some may be
    /// unknown.
    pub fn replaces_if(mut self, test: fn(&Map, &Map) -> bool) -> Self {
        self.replaces_if = Some(test);
        self.in_place()
    }

    /// Marks a property, such as a credential, whose wrong value can make a delete fail. If only
    /// such properties have changed since a delete failed, the next `up` tries it with their new
    /// values. Do not say this of a property that tells *what* to delete.
    pub fn for_delete(mut self) -> Self {
        self.is_for_delete = true;
        self
    }

    /// Its value is secret, wherever it came from.
    pub fn secret(mut self) -> Self {
        self.is_secret = true;
        self
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it holds.
    pub fn kind(&self) -> &Kind {
        &self.kind
    }

    /// What it is for.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// Its [default](Self::default).
    pub fn default_value(&self) -> Option<&Value> {
        self.default.as_ref()
    }

    /// Its [range](Self::range).
    pub fn bounds(&self) -> Option<(f64, f64)> {
        self.bounds
    }

    /// Whether it is [required](Self::required).
    pub fn is_required(&self) -> bool {
        self.is_required
    }

    /// Whether it changes [in place](Self::in_place).
    pub fn is_in_place(&self) -> bool {
        self.is_in_place
    }

    /// Whether its change replaces a resource whose properties go from `old` to `new`.
    pub fn replaces(&self, old: &Map, new: &Map) -> bool {
        !self.is_in_place || self.replaces_if.is_some_and(|test| test(old, new))
    }

    /// Whether it is [for a delete](Self::for_delete).
    pub fn is_for_delete(&self) -> bool {
        self.is_for_delete
    }

    /// Whether it is [secret](Self::secret).
    pub fn is_secret(&self) -> bool {
        self.is_secret
    }
}
