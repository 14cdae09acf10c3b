//! The properties of a `Local::Resource`.

use serde::Deserialize;
use serde_json::{Map as JsonMap, Value as Json};

use crate::resource::{Attribute, Kind, Map, Mismatch, Property, Schema, Value};
use crate::types::local::Strings;
use crate::types::local::attempts::Attempts;
use crate::types::local::program::{Program, command_property};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Action {
    Create,
    Read,
    Update,
    Delete,
}

#[derive(Deserialize)]
pub(in crate::types::local) struct Props {
    create: Option<Strings>,
    read: Option<Strings>,
    update: Option<Strings>,
    delete: Option<Strings>,
    program: Option<Strings>,
    #[serde(default)]
    pub(super) input: JsonMap<String, Json>,
    #[serde(default)]
    pub(super) secret_state: Vec<String>,
    #[serde(flatten)]
    pub(super) surroundings: Program,
    #[serde(flatten)]
    attempts: Attempts,
}

impl Action {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Read => "read",
            Self::Update => "update",
            Self::Delete => "delete",
        }
    }
}

impl Props {
    pub(super) fn schema() -> Schema {
        let input =
            "What the scripts are given. A change runs update, or replaces if there is none.";
        let replace_on = "The keys of input whose change replaces the object.";
        let create_first = "Whether a replacement makes the new object before it deletes the old.";
        let secret_state = "The keys of the state that are secret.";
        let own = [
            command_property("create", "Makes the object, and prints its state as a JSON object."),
            command_property("read", "Prints the state as it is now, or null if the object is gone.").for_delete(),
            command_property("update", "Changes the object, and prints its state."),
            command_property("delete", "Removes the object.").for_delete(),
            command_property("program", "Is run for any action that has no script of its own, with the action as its last argument.").for_delete(),
            Property::new("input", Kind::map(Kind::Any), input).replaces_if(needs_another_object),
            Property::new("replace_on", Kind::list(Kind::String), replace_on),
            Property::new("create_first", Kind::Boolean, create_first).default(false),
            Property::new("secret_state", Kind::list(Kind::String), secret_state).for_delete(),
        ];
        let state = Attribute::new("state", "What the last script printed.");
        own.into_iter()
            .chain(
                Program::surroundings().map(|property| match property.name() {
                    // They may hold a credential that has expired.
                    "env" | "env_file" => property.for_delete(),
                    _ => property,
                }),
            )
            .chain(Attempts::properties())
            .map(Property::in_place)
            .fold(
                Schema::new("Manages an object with scripts in any language."),
                Schema::property,
            )
            .attribute(state.secret_keys_in("secret_state"))
            .refine(check)
            .delete_first_unless("create_first")
            .checks_drift()
            .host_bound()
    }

    /// The command for an action, and the property that it comes from.
    pub(super) fn script(&self, action: Action) -> Option<(Strings, &'static str)> {
        let own = match action {
            Action::Create => &self.create,
            Action::Read => &self.read,
            Action::Update => &self.update,
            Action::Delete => &self.delete,
        };
        if let Some(own) = own {
            return Some((own.clone(), action.name()));
        }
        let with_action = match self.program.as_ref()? {
            Strings::One(line) => Strings::One(format!("{} {}", line.trim_end(), action.name())),
            Strings::Many(words) => {
                Strings::Many([&words[..], &[action.name().to_owned()]].concat())
            }
        };
        Some((with_action, "program"))
    }

    pub(super) fn has(&self, action: Action) -> bool {
        self.script(action).is_some()
    }

    /// With `read`, each further attempt first looks at what is there, so it is safe.
    pub(super) fn attempts(&self) -> Attempts {
        let mut attempts = self.attempts;
        attempts.repeatable |= self.has(Action::Read);
        attempts
    }
}

fn given<'a>(props: &'a Map, name: &str) -> Option<&'a Value> {
    props.get(name).filter(|value| !value.is_null())
}

fn replace_on(props: &Map) -> impl Iterator<Item = &str> {
    let keys = props.get("replace_on").into_iter().flat_map(Value::parts);
    keys.filter_map(Value::as_str)
}

fn input_at<'a>(props: &'a Map, key: &str) -> Option<&'a Value> {
    given(props.get("input")?.as_map()?, key)
}

fn needs_another_object(old: &Map, new: &Map) -> bool {
    let can_update = given(new, "update").or(given(new, "program")).is_some();
    !can_update || replace_on(new).any(|key| input_at(old, key) != input_at(new, key))
}

fn check(props: &mut Map) -> Result<(), Mismatch> {
    if given(props, "create").or(given(props, "program")).is_none() {
        return Err(Mismatch::new("it needs create or program"));
    }
    let input = props.get("input").and_then(Value::as_map);
    match replace_on(props).find(|key| !input.is_some_and(|input| input.contains_key(key))) {
        Some(key) => Err(Mismatch::new(format!(
            "replace_on names {key:?}, which is no key of input"
        ))),
        None => Ok(()),
    }
}
