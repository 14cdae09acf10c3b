//! `Fn::Sub`, and the dynamic references in its text.

use std::borrow::Cow;

use stepclock_resources::resource::Value;

use super::argument::{Argument, Stop, gather};
use super::strings::{concatenated, inline};
use crate::stack::binding::Binding;
use crate::stack::budget::Budget;
use crate::stack::dynamic_reference::{self, END, START};

enum Piece<'a> {
    Text(&'a str),
    Variable(&'a str),
}

/// `${name}` is a variable, and `${!name}` is the text `${name}`.
fn pieces(mut text: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    while let Some((before, opened)) = text.split_once("${") {
        if let Some(rest) = opened.strip_prefix('!') {
            pieces.extend([Piece::Text(before), Piece::Text("${")]);
            text = rest;
        } else if let Some((name, rest)) = opened.split_once('}') {
            pieces.extend([Piece::Text(before), Piece::Variable(name.trim())]);
            text = rest;
        } else {
            break;
        }
    }
    pieces.push(Piece::Text(text));
    pieces
}

/// The names that `text` uses.
pub(in crate::stack) fn variables(text: &str) -> impl Iterator<Item = &str> {
    pieces(text).into_iter().filter_map(|piece| match piece {
        Piece::Variable(name) => Some(name),
        Piece::Text(_) => None,
    })
}

/// The arguments are the text, and a value for every variable that has one.
///
/// Only the text can begin or end a reference. A variable may hold a signal's data, and that must not
/// be able to ask for a secret.
pub(super) fn sub(
    all: Argument<'_>,
    binding: Option<&Binding>,
    budget: &mut Budget,
) -> Result<Value, Stop> {
    let ([template, values], _) = all.positional(0)?;
    let text = template.text()?;
    let values = values.map()?;
    let mut output = Vec::new();
    // Where the reference that is open begins in the output.
    let mut open = None;
    let mut has_secret = false;
    for piece in pieces(&text) {
        let mut rest = match piece {
            Piece::Text(text) => text,
            Piece::Variable(name) => {
                let value = values.get(name).unwrap_or(const { &Value::NULL });
                budget.take(value, 0)?;
                output.push(inline(value));
                continue;
            }
        };
        while let Some((before, after)) = rest.split_once(if open.is_some() { END } else { START })
        {
            output.push(Ok(Cow::Borrowed(before)));
            rest = after;
            let Some(start) = open.take() else {
                open = Some(output.len());
                continue;
            };
            let found = gather(output.drain(start..)).and_then(|parts| {
                let key = Value::from(parts.concat()).secret_if(all.value.has_secret());
                let found =
                    dynamic_reference::resolve(&key, binding).map_err(|it| template.bad(it))?;
                budget.take(&found, 0)?;
                has_secret |= found.is_secret();
                Ok(Cow::Owned(inline(&found)?.into_owned()))
            });
            output.push(found);
        }
        output.push(Ok(Cow::Borrowed(rest)));
    }
    if open.is_some() {
        let message = format!("{START} has no {END}; to put one together, use Fn::Sub or Fn::Join");
        return Err(template.bad(message));
    }
    Ok(concatenated(&gather(output)?, budget)?.secret_if(has_secret))
}
