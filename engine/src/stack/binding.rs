//! What the templates of a stack get from outside it, beside their parameters.

use std::sync::Arc;

use stepclock_resources::resource::Value;

use super::environment::Environment;
use super::imports::ImportTable;
use super::pseudo::Pseudo;

/// What becomes of a parameter, a dynamic reference or a region that has no value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Missing {
    Refused,
    Unknown,
}

#[derive(Debug)]
pub(super) struct Binding {
    pub(super) pseudo: Pseudo,
    pub(super) missing: Missing,
    pub(super) environment: Arc<Environment>,
    /// None if the other stacks of the state are not known.
    pub(super) imports: Option<ImportTable>,
}

impl Binding {
    /// The value of a pseudo parameter in the nested template at `path`.
    pub(super) fn pseudo_value(&self, name: &str, path: &str) -> Value {
        if self.missing == Missing::Unknown && self.pseudo.is_placeholder(name) {
            return Value::UNKNOWN;
        }
        self.pseudo.value(name, path)
    }

    /// An environment file comes before the other stacks. `name` is `None` if it is not known yet.
    pub(super) fn import(&self, name: Option<&str>) -> Result<Value, String> {
        if let Some(value) = name.and_then(|name| self.environment.imports.get(name)) {
            return Ok(value.clone());
        }
        match &self.imports {
            Some(table) => {
                table.take(name.ok_or("the name of an import cannot depend on a resource")?)
            }
            None => Ok(Value::UNKNOWN),
        }
    }
}
