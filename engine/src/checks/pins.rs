//! Pins the values of a step in a saved plan, and compares them with those of a run, part by part.

use serde_json::Value as Json;
use stepclock::Cx;
use stepclock_resources::resource::{Data, Map, Value};

use super::inputs::has_plain_fingerprint;
use crate::digest::digest;
use crate::stack::{Declaration, expression_digest, shortened};
use crate::state::{Pins, json_pointer};
use crate::walk::Resource;

/// The pointer to all of the properties.
const WHOLE: &str = "";

/// Pins all that a nested stack is made from.
pub(crate) fn pin_nested(declaration: &Declaration) -> Pins {
    let mut pins = Pins::default();
    pins.expressions
        .insert(WHOLE.into(), expression_digest(declaration, &[], false));
    pins
}

pub(crate) fn pin_properties(resource: &Resource<'_>) -> Pins {
    let declaration = resource.node.declaration;
    let mut pins = Pins::default();
    // Once all are known, the type may change any of them.
    if resource.driver.schema().has_refinement() && !resource.is_known() {
        pins = pin_nested(declaration);
    }
    for (name, value) in resource.inputs().props.iter() {
        pins.properties.insert(name.to_owned(), value.masked());
        pin_hidden_parts(&mut pins, declaration, &mut vec![name.to_owned()], value);
    }
    pins
}

fn pin_hidden_parts(
    pins: &mut Pins,
    declaration: &Declaration,
    keys: &mut Vec<String>,
    value: &Value,
) {
    if value.is_secret() || value.is_unknown() {
        let digest = digest_at(declaration, keys, value.is_secret());
        pins.expressions.insert(json_pointer(keys), digest);
    } else if value.has_secret() || !value.is_fully_known() {
        for (key, part) in keyed_parts(value) {
            keys.push(key);
            pin_hidden_parts(pins, declaration, keys, part);
            keys.pop();
        }
    }
}

fn digest_at(declaration: &Declaration, keys: &[String], is_secret: bool) -> String {
    expression_digest(
        declaration,
        &Vec::from_iter(keys.iter().map(String::as_str)),
        is_secret,
    )
}

fn keyed_parts(value: &Value) -> Vec<(String, &Value)> {
    match value.data() {
        Data::Map(map) => map
            .iter()
            .map(|(key, part)| (key.to_owned(), part))
            .collect(),
        _ => value
            .parts()
            .enumerate()
            .map(|(place, part)| (place.to_string(), part))
            .collect(),
    }
}

/// The digest of what the step would read, mixed with the state's `key`. The type is asked with the
/// pinned properties, so the answer is made from no secret, and is the same once all is known.
pub(crate) async fn pin_inputs(
    cx: &Cx,
    resource: &Resource<'_>,
    pins: &Pins,
    key: &str,
) -> stepclock::Result<Option<String>> {
    let Resource {
        driver,
        queries,
        node,
        ..
    } = resource;
    let schema = driver.schema();
    let mut props = Map::new();
    for (name, json) in &pins.properties {
        if !pins.expressions.contains_key(&json_pointer(&[name])) {
            props.insert(name, json.clone().into());
        } else if let Some(default) = schema.find_property(name).and_then(|it| it.default_value()) {
            props.insert(name, default.clone());
        }
    }
    let path = &node.place.path;
    let folder = &node.place.placement.folder;
    let mut found = queries.input_digest(cx, driver, path, folder, &props).await;
    if matches!(found, Ok(None))
        && pins.expressions.is_empty()
        && has_plain_fingerprint(schema, &props)
    {
        found = queries.fingerprint(cx, driver, path, folder, &props).await;
    }
    match cx.interrupt() {
        Some(interrupt) => Err(interrupt),
        None => Ok(found.ok().flatten().map(|found| digest([key, &found]))),
    }
}

/// How the first part that differs from its pin does so. A part that is not known yet passes.
pub(super) fn first_difference(
    pins: &Pins,
    declaration: &Declaration,
    props: &Map,
) -> Option<String> {
    if let Some(pinned) = pins.expressions.get(WHOLE) {
        let has_changed = *pinned != expression_digest(declaration, &[], false);
        return has_changed.then(|| "its definition is not the one that was planned".into());
    }
    let mut comparison = Comparison {
        pins,
        declaration,
        keys: Vec::new(),
    };
    comparison.maps(&pins.properties, props)
}

struct Comparison<'a> {
    pins: &'a Pins,
    declaration: &'a Declaration,
    /// Those that lead to the part that is being compared.
    keys: Vec<String>,
}

impl Comparison<'_> {
    fn maps(&mut self, planned: &serde_json::Map<String, Json>, found: &Map) -> Option<String> {
        let added = found.keys().filter(|key| !planned.contains_key(*key));
        let mut keys = planned.keys().map(String::as_str).chain(added);
        keys.find_map(|key| self.part(key.to_owned(), planned.get(key), found.get(key)))
    }

    fn part(
        &mut self,
        key: String,
        planned: Option<&Json>,
        found: Option<&Value>,
    ) -> Option<String> {
        self.keys.push(key);
        let difference = self.values(planned, found);
        self.keys.pop();
        difference
    }

    fn values(&mut self, planned: Option<&Json>, found: Option<&Value>) -> Option<String> {
        if let Some(pinned) = self.pins.expressions.get(&json_pointer(&self.keys)) {
            let was_secret = planned.and_then(Json::as_str) == Some(Value::MASK);
            let has_changed = *pinned != digest_at(self.declaration, &self.keys, was_secret);
            let what = if was_secret {
                "a secret"
            } else {
                "a value that was not known"
            };
            return has_changed.then(|| {
                format!(
                    "{} is made from {what}, and would be made in another way than was planned",
                    self.keys.join(".")
                )
            });
        }
        match (planned, found.map(|found| (found, found.data()))) {
            (_, Some((_, Data::Unknown))) => None,
            (Some(Json::Object(planned)), Some((whole, Data::Map(found))))
                if !whole.is_secret() =>
            {
                self.maps(planned, found)
            }
            (Some(Json::Array(planned)), Some((whole, Data::List(found))))
                if !whole.is_secret() =>
            {
                let mut places = 0..planned.len().max(found.len());
                places.find_map(|at| self.part(at.to_string(), planned.get(at), found.get(at)))
            }
            (Some(planned), Some((found, _))) if *planned == found.reveal() => None,
            _ => Some(self.describe(planned, found.map(Value::masked).as_ref())),
        }
    }

    fn describe(&self, planned: Option<&Json>, found: Option<&Json>) -> String {
        let mut name = self.keys.join(".");
        let mut both = [planned, found].map(|it| it.cloned());
        if let (Some(Json::String(planned)), Some(Json::String(found))) = (planned, found)
            && planned.contains('\n')
        {
            let line = |text: &str, number| text.split('\n').nth(number).map(Json::from);
            let pairs = planned.split('\n').zip(found.split('\n'));
            let number = pairs.take_while(|(old, new)| old == new).count();
            name = format!("line {} of {name}", number + 1);
            both = [line(planned, number), line(found, number)];
        }
        let [planned, found] =
            both.map(|it| it.map_or("not set".into(), |it| shortened(&it.to_string())));
        format!("{name} is {planned} in the plan, and would be {found}")
    }
}
