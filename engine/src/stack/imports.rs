//! What `Fn::ImportValue` finds among the exports of the other stacks.

use std::collections::BTreeMap;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use stepclock_resources::resource::Value;

use super::wording::{nearest, quoted};
use crate::sync::lock;

/// An export of another stack.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct Import {
    pub(crate) stack: String,
    pub(crate) value: Value,
}

/// By name.
pub(crate) type Imports = BTreeMap<String, Import>;

/// Each name that another stack exports, with its value or the reason that it cannot be imported.
pub(crate) type Offers = BTreeMap<String, Result<Import, String>>;

/// Notes which offers a stack takes while it is bound. After that it can have no others, since a
/// run protects only the imports that it knows before it begins.
#[derive(Debug)]
pub(super) struct ImportTable(Mutex<State>);

#[derive(Debug)]
struct State {
    /// None once it is closed.
    offers: Option<Offers>,
    taken: Imports,
}

impl ImportTable {
    pub(super) fn new(offers: Offers) -> Self {
        Self(Mutex::new(State {
            offers: Some(offers),
            taken: Imports::new(),
        }))
    }

    pub(super) fn take(&self, name: &str) -> Result<Value, String> {
        let mut state = lock(&self.0);
        if let Some(import) = state.taken.get(name) {
            return Ok(import.value.clone());
        }
        let Some(offers) = &state.offers else {
            return Err(format!(
                "it was not known before the run that {} is needed; import it in the main template, \
                 and pass it as a property",
                quoted(name)
            ));
        };
        let import = offers
            .get(name)
            .ok_or_else(|| not_offered(name, offers))?
            .clone()?;
        let value = import.value.clone();
        state.taken.insert(name.to_owned(), import);
        Ok(value)
    }

    pub(super) fn close(&self) {
        lock(&self.0).offers = None;
    }

    pub(super) fn taken(&self) -> Imports {
        lock(&self.0).taken.clone()
    }
}

fn not_offered(name: &str, offers: &Offers) -> String {
    let near = nearest(name, offers.keys().map(String::as_str));
    let guess = near.map(|near| format!(" (did you mean {}?)", quoted(near)));
    let name = quoted(name);
    format!(
        "no other stack of this state exports {name}{}; bring that stack up first, with the same \
         --state and its own --name, or put `imports: {{{name}: VALUE}}` in an environment file",
        guess.unwrap_or_default()
    )
}
