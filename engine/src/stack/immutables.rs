//! The values that the `immutable` parameters of one template have had.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::evaluate::Instance;
use super::wording::quoted;
use crate::digest::digest;

/// The digest of each value, by the name of its parameter.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub(crate) struct Immutables(BTreeMap<String, String>);

impl Immutables {
    /// Those whose values are known.
    pub(super) fn of(instance: &Instance) -> Self {
        let mut digests = BTreeMap::new();
        for (parameter, value) in instance
            .template
            .parameters
            .values()
            .zip(&instance.inputs.parameters)
        {
            if parameter.immutable && value.is_fully_known() {
                let mut json = value.reveal();
                json.sort_all_objects();
                digests.insert(parameter.name.clone(), digest([json.to_string()]));
            }
        }
        Self(digests)
    }

    /// Why these cannot follow `stored`, if they cannot.
    pub(crate) fn refuse_after(&self, stored: &Self) -> Option<String> {
        let has_changed =
            |&(name, new): &(&String, &String)| stored.0.get(name).is_some_and(|old| old != new);
        let (name, _) = self.0.iter().find(has_changed)?;
        Some(format!(
            "the parameter {} is immutable, and would change; give it the value that it had",
            quoted(name)
        ))
    }
}
