//! Reads what a command has printed as JSON.

use serde_json::Value as Json;

/// A deeper value could not be read back from the state.
const MAX_DEPTH: usize = 64;

/// The error says what is wrong with the text.
pub(super) fn as_json(text: &str) -> Result<Json, String> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let json = serde_json::from_str(text).map_err(|error| error.to_string())?;
    if depth(&json) > MAX_DEPTH {
        return Err(format!("more than {MAX_DEPTH} levels deep"));
    }
    Ok(json)
}

fn depth(json: &Json) -> usize {
    match json {
        Json::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Json::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
