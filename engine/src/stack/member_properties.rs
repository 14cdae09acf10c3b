//! The properties of a group's members. What does not hold the index is shared among them.

use stepclock_resources::resource::{Data, Map, Value};

use super::budget::{Budget, Excess};
use super::function::{Keys, substitute};

#[derive(Debug)]
pub(super) struct MemberProperties {
    placeholder: String,
    root: Part,
}

#[derive(Debug)]
enum Part {
    /// It is the same for every member, and has this weight.
    Shared(Value, usize),
    /// A string with the placeholder in it.
    Text(Value),
    List {
        items: Vec<Part>,
        is_secret: bool,
    },
    Map {
        entries: Vec<(String, Part)>,
        is_secret: bool,
    },
}

impl MemberProperties {
    pub(super) fn new(properties: &Value, placeholder: &str) -> Self {
        Self {
            placeholder: placeholder.to_owned(),
            root: Part::new(properties, placeholder),
        }
    }

    pub(super) fn placeholder(&self) -> &str {
        &self.placeholder
    }

    /// The properties of one member. If it `is_stored`, it pays for the shared parts too.
    pub(super) fn fill(
        &self,
        index: usize,
        is_stored: bool,
        budget: &mut Budget,
    ) -> Result<Value, Excess> {
        self.root
            .fill(&[(&self.placeholder, &index.into())], is_stored, budget)
    }
}

impl Part {
    fn new(value: &Value, placeholder: &str) -> Self {
        if !holds(value, placeholder) {
            let mut budget = Budget::default();
            // The evaluation that made it has kept it within the limits.
            let weight = budget
                .take(value, 0)
                .map_or(usize::MAX, |()| budget.spent());
            return Self::Shared(value.clone(), weight);
        }
        let is_secret = value.is_secret();
        let part = |value| Self::new(value, placeholder);
        match value.data() {
            Data::List(items) => Self::List {
                items: items.iter().map(part).collect(),
                is_secret,
            },
            Data::Map(map) => Self::Map {
                entries: map
                    .iter()
                    .map(|(key, value)| (key.to_owned(), part(value)))
                    .collect(),
                is_secret,
            },
            _ => Self::Text(value.clone()),
        }
    }

    fn fill(
        &self,
        pairs: &[(&str, &Value)],
        is_stored: bool,
        budget: &mut Budget,
    ) -> Result<Value, Excess> {
        match self {
            Self::Shared(value, weight) if is_stored => {
                budget.spend(0, *weight).map(|()| value.clone())
            }
            Self::Shared(value, _) => budget.spend(1, 0).map(|()| value.clone()),
            Self::Text(text) => substitute(text, pairs, Keys::Kept, budget),
            Self::List { items, is_secret } => {
                budget.spend(1, 0)?;
                let items = items.iter().map(|item| item.fill(pairs, is_stored, budget));
                Ok(items.collect::<Result<Value, _>>()?.secret_if(*is_secret))
            }
            Self::Map { entries, is_secret } => {
                let mut map = Map::new();
                for (key, part) in entries {
                    budget.spend(0, key.len())?;
                    map.insert(key, part.fill(pairs, is_stored, budget)?);
                }
                budget.spend(1, 0)?;
                Ok(Value::from(map).secret_if(*is_secret))
            }
        }
    }
}

fn holds(value: &Value, placeholder: &str) -> bool {
    value
        .as_str()
        .is_some_and(|text| text.contains(placeholder))
        || value.parts().any(|part| holds(part, placeholder))
}
