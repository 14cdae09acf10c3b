//! `stepclock status`.

use serde_json::json;
use stepclock_engine::{Event, StackStatus};
use stepclock_resources::resource::Types;
use stepclock_resources::text::printable;

use super::Stop;
use super::args::PlaceArgs;
use super::table::table;
use crate::console::{print, print_json};
use crate::duration::rough;
use crate::exit::Exit;

/// How many of the last run's events are shown. The JSON has them all.
const EVENTS: usize = 40;

pub(super) fn run(args: &PlaceArgs, types: &Types) -> Result<Exit, Stop> {
    let (_, status) = args.require(types)?;
    if args.file.json {
        print_json(&json!(status))?;
    } else {
        print(page(&status).as_bytes())?;
    }
    Ok(Exit::Success)
}

fn page(stack: &StackStatus) -> String {
    let mut heading = format!("{} is {}", stack.name(), stack.status());
    if let Some(holder) = stack.holder() {
        heading += &format!(", held by {holder}");
    }
    if let Some(host) = stack.home() {
        heading += &format!(", stays on host {host}");
    }
    if let Some(reason) = stack.reason().lines().next() {
        heading += &format!(": {reason}");
    }
    let resources = stack.resources().iter().flat_map(|resource| {
        let note = resource.note().unwrap_or_default();
        let mut lines = note.lines().chain(resource.reason().lines());
        let status = resource.status().to_string();
        let first = [
            resource.name(),
            resource.type_name(),
            &status,
            lines.next().unwrap_or(""),
        ];
        let first = first.map(String::from);
        [first]
            .into_iter()
            .chain(lines.map(|line| ["", "", "", line].map(String::from)))
    });
    format!(
        "{}\n{}{}",
        printable(&heading),
        table("  ", resources),
        timeline(stack.timeline())
    )
}

fn timeline(events: &[Event]) -> String {
    let Some(first) = events.first() else {
        return String::new();
    };
    let (earlier, shown) = events.split_at(events.len().saturating_sub(EVENTS));
    let rows = shown.iter().map(|event| {
        let offset = event
            .time()
            .duration_since(first.time())
            .unwrap_or_default();
        [
            event.resource().to_owned(),
            event.status().to_string(),
            format!("after {}", rough(offset)),
        ]
    });
    let began = humantime::format_rfc3339_seconds(first.time());
    let cut = match earlier.len() {
        0 => String::new(),
        count => format!("  ({count} earlier events, which --json lists)\n"),
    };
    format!("\nLast run, from {began}:\n{cut}{}", table("  ", rows))
}
