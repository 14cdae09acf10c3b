//! A JSON Schema of stack files, by which an editor completes and checks them.
//!
//! It is loose where the format is: any value may be a
//! function, any scalar may be read as text, and a type may be one that a registry maps.

use serde_json::{Map, Value as Json, json};
use stepclock_resources::resource::{Kind, Property, Schema, Types};

use super::definition::DELETION_POLICIES;
use super::fields::{self, Keys};
use super::{for_each, parameter, schemas, vocabulary};

/// A JSON Schema (draft 7) of the stack files that use these types.
pub fn json_schema(types: &Types) -> Json {
    let parameter_types: Vec<_> = parameter::TYPES.iter().map(|&(name, _)| name).collect();
    let parameter = object(fields::PARAMETER, |key| match key {
        "type" => suggesting(&parameter_types),
        _ => json!({}),
    });
    let names: Vec<_> = schemas(types).map(|(name, _)| name).collect();
    let mut resource = object(fields::RESOURCE, |key| match key {
        "type" => suggesting(&names),
        "deletion_policy" => or_function(suggesting(DELETION_POLICIES)),
        _ => json!({}),
    });
    resource["allOf"] = schemas(types).flat_map(rules_of_type).collect();
    let mut root = object(fields::TEMPLATE, |key| {
        let each = match key {
            "parameters" => "#/definitions/parameter",
            "resources" => "#/definitions/resource",
            "outputs" => "#/definitions/output",
            _ => return json!({}),
        };
        json!({
            "type": ["object", "null"],
            "patternProperties": {format!("^{}", for_each::PREFIX): {"type": "array"}},
            "additionalProperties": {"$ref": each},
        })
    });
    let functions: Map<_, _> = vocabulary::names()
        .map(|name| (name.to_owned(), json!({})))
        .collect();
    root["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    root["title"] = "A stepclock stack".into();
    root["definitions"] = json!({
        "parameter": parameter,
        "resource": resource,
        "output": object(fields::OUTPUT, |_| json!({})),
        "function": {
            "type": "object",
            "properties": functions,
            "additionalProperties": false,
            "minProperties": 1,
            "maxProperties": 1,
        },
    });
    root
}

fn object(keys: Keys, value: impl Fn(&str) -> Json) -> Json {
    let spelled = keys
        .iter()
        .flat_map(|spellings| spellings.iter().map(|key| (*key, spellings[0])));
    let properties: Map<_, _> = spelled
        .map(|(key, name)| (key.to_owned(), value(name)))
        .collect();
    json!({"type": "object", "properties": properties, "additionalProperties": false})
}

fn suggesting(names: &[&str]) -> Json {
    json!({"anyOf": [{"enum": names}, {"type": "string"}]})
}

fn rules_of_type((name, schema): (&str, &Schema)) -> [Json; 2] {
    [("type", "properties"), ("Type", "Properties")].map(|(type_key, properties_key)| {
        let properties = if schema.takes_anything() {
            json!({})
        } else {
            or_function(record(schema.properties()))
        };
        json!({
            "if": {"properties": {type_key: {"const": name}}, "required": [type_key]},
            "then": {"description": schema.description(), "properties": {properties_key: properties}},
        })
    })
}

fn or_function(written: Json) -> Json {
    json!({"anyOf": [written, {"$ref": "#/definitions/function"}, {"type": "null"}]})
}

fn record(properties: &[Property]) -> Json {
    let described = properties.iter().map(|property| {
        let mut schema = or_function(shape(property.kind()));
        schema["description"] = property.description().into();
        if let Some(default) = property.default_value() {
            schema["default"] = default.masked();
        }
        (property.name().to_owned(), schema)
    });
    let required = properties.iter().filter(|property| property.is_required());
    json!({
        "type": "object",
        "properties": described.collect::<Map<_, _>>(),
        "required": required.map(Property::name).collect::<Vec<_>>(),
        "additionalProperties": false,
    })
}

fn shape(kind: &Kind) -> Json {
    match kind {
        Kind::Boolean => json!({"type": ["boolean", "string"]}),
        Kind::Integer => json!({"type": ["integer", "string"]}),
        Kind::Number | Kind::Duration => json!({"type": ["number", "string"]}),
        Kind::String | Kind::Handle => json!({"type": ["string", "number", "boolean"]}),
        Kind::Choice(choices) => {
            json!({"anyOf": [{"enum": choices}, {"type": ["number", "boolean"]}]})
        }
        Kind::List(item) => json!({"type": "array", "items": or_function(shape(item))}),
        Kind::Map(value) => {
            json!({"type": "object", "additionalProperties": or_function(shape(value))})
        }
        Kind::Object(properties) => record(properties),
        Kind::Either(kinds) => json!({"anyOf": kinds.iter().map(shape).collect::<Vec<_>>()}),
        _ => json!({}),
    }
}
