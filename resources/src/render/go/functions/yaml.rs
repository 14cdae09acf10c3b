//! Reads and writes YAML as consul-template does, which follows YAML 1.1.

mod reader;
mod scalar;
mod writer;

pub(super) use self::reader::parse;
pub(super) use self::writer::encode;
use super::json;
use crate::render::go::shape;

/// For the filter of Jinja templates.
pub(in crate::render) fn json_as_yaml(json: &serde_json::Value) -> Result<String, String> {
    Ok(encode(&shape::of_given(json))?.text()?.into_owned())
}

/// For the filter of Jinja templates.
pub(in crate::render) fn yaml_as_json(text: &str) -> Result<serde_json::Value, String> {
    let json = json::encode(
        &parse(text)?,
        json::Style {
            is_pretty: false,
            escapes_html: false,
        },
    )?;
    serde_json::from_slice(json.bytes()?).map_err(|error| error.to_string())
}
