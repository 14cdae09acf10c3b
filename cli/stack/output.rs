//! `stepclock output`.

use std::io::{self, IsTerminal};

use serde_json::Value as Json;
use stepclock_engine::stack::suggestion;
use stepclock_resources::resource::{Map, Types, Value};
use stepclock_resources::text::{Colours, printable, readable};

use super::Stop;
use super::args::OutputArgs;
use crate::console::{Console, Label, print, print_json};
use crate::exit::{Exit, Fatal};

pub(super) fn run(args: &OutputArgs, types: &Types) -> Result<Exit, Stop> {
    let (_, status) = args.place.require(types)?;
    let (outputs, json) = (status.outputs(), args.place.file.json);
    let Some(name) = &args.output else {
        if json {
            print_json(&as_json(outputs, args.reveal))?;
        } else {
            print(lines(outputs, args.reveal).as_bytes())?;
        }
        return Ok(Exit::Success);
    };
    let value = outputs.get(name).ok_or_else(|| {
        let (state, advice) = (status.status(), suggestion(name, outputs.keys()));
        Fatal::failure(format!(
            "the stack, which is {state}, has no output {name:?}{advice}"
        ))
    })?;
    if value.has_secret() && !args.reveal {
        Console::new(false).say(Label::Warning, "it holds a secret, which --reveal prints");
    }
    match shown(value, args.reveal) {
        // A program that reads it must get the very text.
        Json::String(text) if !json && !io::stdout().is_terminal() => {
            print(format!("{text}\n").as_bytes())?;
        }
        Json::String(text) if !json => {
            print(super::logs::escaped("", &text, Colours::Drop).as_bytes())?;
        }
        other => print_json(&other)?,
    }
    Ok(Exit::Success)
}

fn shown(value: &Value, reveal: bool) -> Json {
    if reveal {
        value.reveal()
    } else {
        value.masked()
    }
}

pub(super) fn as_json(outputs: &Map, reveal: bool) -> Json {
    outputs
        .iter()
        .map(|(name, value)| (name, shown(value, reveal)))
        .collect()
}

/// A line for each output.
pub(super) fn lines(outputs: &Map, reveal: bool) -> String {
    let line = |(name, value)| {
        let text = match shown(value, reveal) {
            Json::String(text) => text,
            other => other.to_string(),
        };
        format!("{}: {}\n", printable(name), readable(&text, Colours::Drop))
    };
    outputs.iter().map(line).collect()
}
