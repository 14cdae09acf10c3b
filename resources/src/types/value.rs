//! `OS::Heat::Value`.

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use stepclock::Cx;

use crate::resource::{
    Attribute, Kind, Map, Mismatch, Previous, Property, Resource, ResourceError, Schema, Site,
    Updated, Value,
};

const TYPES: [&str; 5] = [
    "string",
    "number",
    "comma_delimited_list",
    "json",
    "boolean",
];

pub(super) struct Constant;

#[derive(Deserialize, Serialize)]
pub(super) struct Held {
    #[serde(default)]
    value: Json,
}

impl Resource for Constant {
    type Props = Held;
    type State = Held;

    fn schema(&self) -> Schema {
        let kind = Property::new("type", Kind::choice(TYPES), "What to make of the value.");
        Schema::new("Gives an expression a name.")
            .property(Property::new("value", Kind::Any, "The expression.").in_place())
            .property(kind.in_place())
            .refine(convert)
            .attribute(Attribute::new("value", "What it came to."))
            .pure()
    }

    async fn create(&self, _: &Cx, _: &Site, props: Held) -> Result<Held, ResourceError> {
        Ok(props)
    }

    async fn update(
        &self,
        _: &Cx,
        _: &Site,
        props: Held,
        _: Previous<Held, Held>,
    ) -> Result<Updated<Held>, ResourceError> {
        Ok(Updated::InPlace(props))
    }
}

fn convert(props: &mut Map) -> Result<(), Mismatch> {
    let (Some(value), Some(kind)) = (props.get("value"), props.get("type")) else {
        return Ok(());
    };
    let converted = match (kind.as_str(), value.as_str()) {
        (Some("string"), _) => Kind::String.coerce(value),
        (Some("number"), _) => Kind::Number.coerce(value),
        (Some("boolean"), _) => Kind::Boolean.coerce(value),
        (Some("json"), Some(text)) => match serde_json::from_str::<Json>(text) {
            Ok(json) => Ok(json.into()),
            Err(error) => Err(vec![Mismatch::new(format!("is not JSON: {error}"))]),
        },
        (Some("json"), None) => Ok(value.clone()),
        (_, Some(text)) => Ok(text.split_terminator(',').map(Value::from).collect()),
        (_, None) => Kind::list(Kind::Any).coerce(value),
    };
    let converted = converted.map_err(|mut found| found.swap_remove(0).under("value"))?;
    props.insert("value", converted.secret_if(value.is_secret()));
    Ok(())
}
