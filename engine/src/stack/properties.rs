//! Fitting the properties of a resource to its type.

use stepclock_resources::resource::{Map, Mismatch, Schema, Value};

use super::expression::Expression;
use super::position::Span;
use super::report::Report;
use super::template::Template;
use super::wording::{described, quoted};

/// The evaluated properties of a resource, and where they are written.
pub(super) struct Given<'a> {
    pub(super) value: Value,
    pub(super) written: &'a Expression,
}

impl Given<'_> {
    /// `None` if not even their names are known.
    fn map(&self, report: &mut Report) -> Option<Map> {
        let value = &self.value;
        if value.as_map().is_none() && !value.is_null() && !value.is_unknown() {
            let message = format!("properties must be a map, not {}", described(value));
            report.error(self.written.span, message);
        }
        value
            .as_map()
            .cloned()
            .or_else(|| value.is_null().then(Map::new))
    }

    pub(super) fn coerce(&self, type_name: &str, schema: &Schema, report: &mut Report) -> Map {
        let coerced = self.map(report).and_then(|map| {
            let refuse = |mismatches: Vec<_>| self.refuse(&mismatches, type_name, report);
            schema.coerce(&map).map_err(refuse).ok()
        });
        let unknown = || {
            schema
                .properties()
                .iter()
                .map(|one| (one.name(), Value::UNKNOWN))
                .collect()
        };
        coerced.unwrap_or_else(unknown)
    }

    fn refuse(&self, mismatches: &[Mismatch], type_name: &str, report: &mut Report) {
        let owner = format!(" for {type_name}");
        for mismatch in mismatches {
            let (path, message) = (mismatch.path(), mismatch.message());
            if report.is_full() {
                return;
            } else if let Some((key, known)) = mismatch.unknown_key() {
                let span = self.written.locate(&path[..path.len() - 1]).key_span(key);
                report.unknown(
                    span,
                    ("property", key, &owner),
                    known.iter().map(String::as_str),
                );
            } else if path.is_empty() {
                report.error(self.written.span, format!("{message}{owner}"));
            } else {
                let (span, message) = self.place(mismatch, report);
                report.error(span, message);
            }
        }
    }

    pub(super) fn warn(&self, warnings: &[Mismatch], report: &mut Report) {
        for warning in warnings {
            let (span, message) = self.place(warning, report);
            report.warn(span, message);
        }
    }

    /// A mistake in a text that `get_file` has read is shown in that file.
    fn place(&self, mismatch: &Mismatch, report: &Report) -> (Span, String) {
        let (path, message) = (mismatch.path(), mismatch.message());
        let value = path
            .iter()
            .try_fold(&self.value, |value, key| value.as_map()?.get(key));
        let text = value.and_then(Value::as_str).zip(mismatch.offset());
        let in_file = text.and_then(|(text, offset)| report.place_in_content(text, offset));
        let joint = if message.starts_with("must ") {
            ""
        } else {
            ":"
        };
        let message = format!("{}{joint} {message}", quoted(&path.join(".")));
        (
            in_file.unwrap_or_else(|| self.written.locate(path).span),
            message,
        )
    }

    /// A value for each parameter of a nested template.
    pub(super) fn arguments(&self, template: &Template, report: &mut Report) -> Vec<Value> {
        let parameters = &template.parameters;
        let Some(given) = self.map(report) else {
            return vec![Value::UNKNOWN; parameters.len()];
        };
        let owner = format!(" for {}", template.path);
        for key in given.keys().filter(|key| !parameters.contains_key(*key)) {
            if !template.ignores_unknown_properties && !report.is_full() {
                let known = parameters.keys().map(String::as_str);
                report.unknown(self.written.key_span(key), ("property", key, &owner), known);
            }
        }
        let arguments = parameters.iter().map(|(name, parameter)| {
            let span = self.written.locate(&[name]).span;
            match (given.get(name), &parameter.default) {
                (Some(value), _) if !value.is_null() => parameter.accept(value, span, report),
                (_, Some(default)) => default.clone(),
                // A resource that was mapped to nothing has only nulls to pass on.
                (Some(_), None) => parameter.kind.empty(),
                (None, None) => {
                    report.error(
                        self.written.span,
                        format!("missing property {}{owner}", quoted(name)),
                    );
                    Value::UNKNOWN
                }
            }
        });
        arguments.collect()
    }
}

/// The check of a property whose text must not be empty.
pub(super) fn not_empty(text: &Value) -> Result<(), String> {
    match text.as_str() {
        Some("") => Err("must not be empty".to_owned()),
        _ => Ok(()),
    }
}
