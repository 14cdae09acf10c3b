//! The types that an engine knows.

use std::collections::BTreeMap;
use std::fmt;

use super::host::Driver;
use super::{Resource, Schema};

/// Types of resource, by the names that stack files use. Cheap to clone.
#[derive(Clone, Default)]
#[must_use]
pub struct Types(BTreeMap<String, Driver>);

impl Types {
    /// No types. [`types::standard`](crate::types::standard) has the built-in ones.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a type, in place of any that had this name.
    pub fn with(mut self, name: impl Into<String>, resource: impl Resource) -> Self {
        self.0.insert(name.into(), Driver::new(resource));
        self
    }

    /// Adds all of `others`, in place of any that had their names.
    pub fn with_all(mut self, others: Self) -> Self {
        self.0.extend(others.0);
        self
    }

    /// The names, in alphabetical order.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        self.0.keys().map(String::as_str)
    }

    /// The schema of the type with this name.
    pub fn schema(&self, name: &str) -> Option<&Schema> {
        self.driver(name).map(Driver::schema)
    }

    /// The type with this name, for an engine to call.
    pub fn driver(&self, name: &str) -> Option<&Driver> {
        self.0.get(name)
    }
}

impl fmt::Debug for Types {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.names()).finish()
    }
}
