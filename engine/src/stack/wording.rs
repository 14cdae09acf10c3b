//! The parts that messages share: quotations, lists and suggestions.

use std::fmt::Display;

use stepclock_resources::resource::Value;
pub(super) use stepclock_resources::text::nearest;

/// The characters of a name or a value that a message quotes.
const QUOTED: usize = 100;
/// The items that a message lists.
const LISTED: usize = 12;

/// The start of a text, if it is long.
pub(crate) fn shortened(text: &str) -> String {
    match text.char_indices().nth(QUOTED) {
        Some((place, _)) => format!("{}...", &text[..place]),
        None => text.to_owned(),
    }
}

pub(super) fn quoted(name: &str) -> String {
    format!("\"{}\"", shortened(name))
}

/// A scalar as it was written, or the kind of anything else. It never shows a secret.
pub(super) fn described(value: &Value) -> String {
    match value.text() {
        Some(_) if value.is_secret() => "a secret value".to_owned(),
        Some(text) if value.as_str().is_some() => quoted(&text),
        Some(text) => shortened(&text),
        None => value.kind_name().to_owned(),
    }
}

/// The first few items, with `separator` between them.
pub(super) fn listed(items: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    let mut items = items.into_iter();
    let first = items.by_ref().take(LISTED);
    let mut shown: Vec<_> = first.map(|item| shortened(&item.to_string())).collect();
    match items.count() {
        0 => {}
        more => shown.push(format!("({more} more)")),
    }
    shown.join(separator)
}

/// The hint that ends a message about an unknown name. It suggests the closest known name, or lists
/// a few known names if none is close.
///
/// ```
/// use stepclock_engine::stack::suggestion;
///
/// assert_eq!(suggestion("timout", ["count", "timeout"]), r#"; did you mean "timeout"?"#);
/// assert_eq!(suggestion("size", ["count", "timeout"]), "; expected one of: count, timeout");
/// ```
pub fn suggestion<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<_> = known.into_iter().collect();
    match nearest(name, known.iter().copied()) {
        Some(nearest) => format!("; did you mean {}?", quoted(nearest)),
        None if known.is_empty() => "; there are none".to_owned(),
        None => format!("; expected one of: {}", listed(known, ", ")),
    }
}
