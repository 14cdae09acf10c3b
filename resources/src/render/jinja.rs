//! Renders a Jinja template. Everything here blocks, and may recurse deeply.

mod calls;
mod filters;
mod names;

use std::io;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior};
use serde_json::{Map, Value as Json};

pub(super) use self::calls::{Call, Reply, calls};
use self::names::Role;
use super::reads::{FUEL, out_of_fuel, out_of_room};
use super::{Flaw, MAX_TEXT_BYTES};
use crate::text::printable;

pub(super) fn syntax_error(text: &str) -> Option<Flaw> {
    if let Err(error) = environment().template_from_str(text) {
        let offset = error.range().map_or(0, |range| range.start);
        return Some(Flaw::new(offset, reason(&error)));
    }
    let needs_another = |name: &names::Name<'_>| {
        name.role == Role::Statement
            && matches!(name.text, "include" | "extends" | "import" | "from")
    };
    let name = names::find(text).into_iter().find(needs_another)?;
    Some(Flaw::new(
        name.offset,
        format!("`{}` is not supported; a template is one file", name.text),
    ))
}

/// Each use of a function, a filter or a test that there is not.
#[cfg(feature = "local")]
pub(super) fn unknown_names(text: &str, is_source: impl Fn(&str) -> bool) -> Vec<Flaw> {
    let environment = environment();
    let passes = |name: &str, test: &str| {
        let source = format!("name is {test}");
        let verdict = environment
            .compile_expression(&source)
            .and_then(|it| it.eval(minijinja::context! { name }));
        verdict.is_ok_and(|it| it.is_true())
    };
    let names = names::find(text);
    // The template may have given such a name to a macro.
    let own = names
        .iter()
        .filter(|it| it.role == Role::Other)
        .map(|it| it.text);
    let own: std::collections::HashSet<_> = own.collect();
    let is_function = |name: &str| {
        own.contains(name)
            || is_source(name)
            || calls::is_built_in(name)
            || environment.globals().any(|(it, _)| it == name)
    };
    let mut flaws = Vec::new();
    for name in &names {
        let kind = match name.role {
            Role::Filter if !passes(name.text, "filter") => "filter",
            Role::Test if !passes(name.text, "test") => "test",
            Role::Function if !is_function(name.text) => "function",
            _ => continue,
        };
        flaws.push(Flaw::new(
            name.offset,
            format!("there is no {kind} {:?}", name.text),
        ));
    }
    flaws
}

fn environment() -> Environment<'static> {
    let mut environment = Environment::new();
    let syntax = SyntaxConfig::builder().keep_trailing_newline(true).build();
    environment.set_syntax(syntax.unwrap_or_default());
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_fuel(Some(FUEL));
    // Without it, an error would not say which value is undefined.
    environment.set_debug(true);
    environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    filters::add(&mut environment);
    environment
}

pub(super) fn render(
    text: &str,
    vars: &Map<String, Json>,
    functions: &[String],
    call: &Call,
) -> Result<String, String> {
    let mut environment = environment();
    calls::add_functions(&mut environment, text, functions, call);
    let compiled = environment.template_from_str(text).map_err(explain)?;
    let mut output = Bounded(Vec::new());
    let rendered = compiled.render_captured_to(Serde(vars), &mut output);
    rendered.map_err(explain)?;
    String::from_utf8(output.0).map_err(|error| error.to_string())
}

struct Bounded(Vec<u8>);

impl io::Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_TEXT_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn invalid(reason: String) -> Error {
    Error::new(ErrorKind::InvalidOperation, reason)
}

fn reason(error: &Error) -> String {
    match (error.kind(), error.detail()) {
        (ErrorKind::OutOfFuel, _) => out_of_fuel(),
        (ErrorKind::WriteFailure, _) => out_of_room(),
        (ErrorKind::InvalidOperation, Some(detail)) => detail.to_owned(),
        (kind, Some(detail)) => format!("{kind}: {detail}"),
        (kind, None) => kind.to_string(),
    }
}

fn explain(error: Error) -> String {
    let reason = reason(&error);
    match error.line() {
        Some(line) => format!("line {line} of the template: {}", printable(&reason)),
        None => format!("the template: {}", printable(&reason)),
    }
}
