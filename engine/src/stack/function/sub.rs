//! `Fn::Sub`.

use std::borrow::Cow;

use stepclock_resources::resource::Value;

use super::argument::{Argument, Stop, gather};
use super::strings::{concatenated, inline};
use crate::stack::budget::Budget;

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
pub(super) fn sub(all: Argument<'_>, budget: &mut Budget) -> Result<Value, Stop> {
    let ([template, values], _) = all.positional(0)?;
    let (text, values) = (template.text()?, values.map()?);
    let pieces = pieces(&text).into_iter().map(|piece| match piece {
        Piece::Text(text) => Ok(Cow::Borrowed(text)),
        Piece::Variable(name) => {
            let value = values.get(name).unwrap_or(const { &Value::NULL });
            budget.take(value, 0)?;
            inline(value)
        }
    });
    concatenated(&gather(pieces)?, budget)
}
