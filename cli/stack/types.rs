//! `stepclock types`.

use serde_json::{Map, Value, json};
use stepclock_engine::stack::{json_schema, schemas, suggestion};
use stepclock_resources::resource::{Attribute, Kind, Property, Schema, Types};

use super::args::TypesArgs;
use super::table::table;
use crate::console::{print, print_json};
use crate::exit::{Exit, Fatal};

pub(super) fn run(args: &TypesArgs, types: &Types) -> Result<Exit, Fatal> {
    match (&args.name, args.json) {
        _ if args.schema => print_json(&json_schema(types)),
        (None, true) => {
            let all = schemas(types).map(|(name, schema)| (name.to_owned(), as_json(schema)));
            print_json(&all.collect::<Map<_, _>>().into())
        }
        (None, false) => {
            let rows =
                schemas(types).map(|(name, schema)| [name, schema.description()].map(String::from));
            print(table("", rows).as_bytes())
        }
        (Some(name), true) => print_json(&as_json(find(name, types)?)),
        (Some(name), false) => print(page(name, find(name, types)?).as_bytes()),
    }?;
    Ok(Exit::Success)
}

fn find<'a>(name: &str, types: &'a Types) -> Result<&'a Schema, Fatal> {
    let found = schemas(types).find(|&(known, _)| known == name);
    found.map(|(_, schema)| schema).ok_or_else(|| {
        let advice = suggestion(name, schemas(types).map(|(known, _)| known));
        Fatal::usage(format!("unknown type {name:?}{advice}"))
    })
}

fn page(name: &str, schema: &Schema) -> String {
    let mut page = format!("{name}\n  {}\n", schema.description());
    let properties = table("  ", rows("", schema.properties()));
    let attributes = schema.attributes().iter().map(|attribute| {
        let secret = if is_secret(schema, attribute) {
            " (secret)"
        } else {
            ""
        };
        [
            attribute.name().to_owned(),
            format!("{}{secret}", attribute.description()),
        ]
    });
    let choices = schema
        .alternatives()
        .iter()
        .map(|names| format!("  {}\n", names.join(", ")));
    for (heading, section) in [
        ("Properties", properties),
        ("Exactly one of", choices.collect()),
        ("Attributes", table("  ", attributes)),
    ] {
        if !section.is_empty() {
            page += &format!("\n{heading}:\n{section}");
        }
    }
    page
}

/// A row for each property, and under it those of its fields.
fn rows(prefix: &str, properties: &[Property]) -> Vec<[String; 3]> {
    let described = properties.iter().flat_map(|property| {
        let name = format!("{prefix}{}", property.name());
        let mut notes = Vec::new();
        notes.extend(property.is_required().then(|| "required".to_owned()));
        notes.extend(
            property
                .default_value()
                .map(|value| format!("default {value}")),
        );
        notes.extend(property.bounds().map(|bounds| match bounds {
            (min, f64::INFINITY) => format!("at least {min}"),
            (f64::NEG_INFINITY, max) => format!("at most {max}"),
            (min, max) => format!("{min} to {max}"),
        }));
        notes.extend(property.is_secret().then(|| "secret".to_owned()));
        if prefix.is_empty() && !property.is_in_place() {
            notes.push("a change replaces the resource".to_owned());
        }
        let description = match notes.join("; ").as_str() {
            "" => property.description().to_owned(),
            notes => format!("{} ({notes})", property.description()),
        };
        let inner = rows(&format!("{name}."), fields(property.kind()));
        [[name, property.kind().to_string(), description]]
            .into_iter()
            .chain(inner)
    });
    described.collect()
}

fn fields(kind: &Kind) -> &[Property] {
    match kind {
        Kind::Object(fields) => fields,
        Kind::List(item) | Kind::Map(item) => fields(item),
        Kind::Either(kinds) => kinds
            .iter()
            .map(fields)
            .find(|found| !found.is_empty())
            .unwrap_or_default(),
        _ => &[],
    }
}

/// Whether it is secret by its own word, or by that of a property.
fn is_secret(schema: &Schema, attribute: &Attribute) -> bool {
    let inherits = schema.properties().iter().any(Property::is_secret);
    attribute.is_secret() || (inherits && !attribute.is_never_secret())
}

fn as_json(schema: &Schema) -> Value {
    let attributes = schema.attributes().iter().map(|attribute| {
        let about =
            json!({"description": attribute.description(), "secret": is_secret(schema, attribute)});
        (attribute.name().to_owned(), about)
    });
    json!({
        "description": schema.description(),
        "properties": properties_as_json(schema.properties()),
        "exactly_one_of": schema.alternatives(),
        "attributes": attributes.collect::<Map<_, _>>(),
    })
}

fn properties_as_json(properties: &[Property]) -> Map<String, Value> {
    let described = properties.iter().map(|property| {
        let about = json!({
            "type": property.kind().to_string(),
            "description": property.description(),
            "required": property.is_required(),
            "default": property.default_value().map(|value| value.masked()),
            "range": property.bounds(),
            "secret": property.is_secret(),
            "replaces": !property.is_in_place(),
            "fields": properties_as_json(fields(property.kind())),
        });
        (property.name().to_owned(), about)
    });
    described.collect()
}
