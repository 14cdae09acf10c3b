//! `stepclock history`.

mod chart;

use std::io;

use rustix::termios;
use serde_json::json;
use stepclock_engine::{PastRequest, PastStep, RequestDetails, RequestKind, RunOutcome};
use stepclock_resources::resource::Types;
use stepclock_resources::text::{Colours, printable};

use super::Stop;
use super::args::HistoryArgs;
use super::logs::escaped;
use super::place::finish;
use super::table::{table, tally};
use crate::console::{Console, Label, print, print_json};
use crate::duration::rough;
use crate::exit::Exit;

/// How many steps have their changes listed. The JSON has them all.
const LISTED_STEPS: usize = 100;

/// How wide a chart is, if it does not go to a terminal.
const DEFAULT_COLUMNS: usize = 80;

pub(super) fn run(args: &HistoryArgs, types: &Types) -> Result<Exit, Stop> {
    let (engine, _) = args.place.require(types)?;
    let json = args.place.file.json;
    if let Some(number) = args.number {
        let details = finish(async |cx| engine.request_details(cx, number).await)?;
        if json {
            print_json(&json!(details))?;
        } else {
            print(page(&details).as_bytes())?;
        }
        return Ok(Exit::Success);
    }
    let requests = finish(async |cx| engine.history(cx).await)?;
    if json {
        print_json(&json!({"requests": requests}))?;
    } else if requests.is_empty() {
        Console::new(false).say(
            Label::Warning,
            "the history is empty; it begins with the next `up`",
        );
    } else {
        print(list(&requests).as_bytes())?;
    }
    Ok(Exit::Success)
}

fn list(requests: &[PastRequest]) -> String {
    let heading = [
        "N",
        "BEGAN",
        "BY",
        "REQUEST",
        "OUTCOME",
        "RESOURCES",
        "MESSAGE",
    ]
    .map(String::from);
    let rows = requests.iter().map(|request| {
        [
            request.number().to_string(),
            humantime::format_rfc3339_seconds(request.began()).to_string(),
            format!("{}@{}", request.user(), request.host()),
            asked_for(request),
            outcome(request).to_owned(),
            counts(request),
            request
                .message()
                .lines()
                .next()
                .unwrap_or_default()
                .to_owned(),
        ]
    });
    table("", [heading].into_iter().chain(rows))
}

fn asked_for(request: &PastRequest) -> String {
    let mut words = vec![request.kind().to_string()];
    match (request.kind(), request.back_to()) {
        (_, Some(number)) => words.push(format!("to {number}")),
        (RequestKind::Rollback, None) => words.push("to empty".to_owned()),
        _ => {}
    }
    if !request.targets().is_empty() {
        words.push(format!("(only {})", request.targets().join(", ")));
    }
    words.join(" ")
}

fn outcome(request: &PastRequest) -> &'static str {
    match request.outcome() {
        Some(RunOutcome::Succeeded) => "succeeded",
        Some(RunOutcome::Interrupted) => "interrupted",
        Some(_) => "failed",
        None if request.is_running() => "running",
        None => "unfinished",
    }
}

fn counts(request: &PastRequest) -> String {
    tally([
        (request.created(), "created"),
        (request.updated(), "updated"),
        (request.deleted(), "deleted"),
        (request.unchanged(), "unchanged"),
        (request.failed(), "failed"),
    ])
}

fn page(details: &RequestDetails) -> String {
    let request = details.request();
    let mut heading = format!(
        "Request {}: {}, {}",
        request.number(),
        asked_for(request),
        outcome(request)
    );
    if let Some(ended) = request.ended() {
        heading += &format!(
            " after {}",
            rough(ended.duration_since(request.began()).unwrap_or_default())
        );
    }
    let began = humantime::format_rfc3339_seconds(request.began());
    let mut facts = vec![[
        "began".to_owned(),
        format!("{began}, by {}@{}", request.user(), request.host()),
    ]];
    let parameters = Vec::from_iter(
        details
            .parameters()
            .iter()
            .map(|(name, value)| format!("{name}={value}")),
    );
    for (label, lines) in [
        ("message", Vec::from_iter(request.message().lines())),
        (
            "parameters",
            parameters.iter().map(String::as_str).collect(),
        ),
        ("resources", vec![&counts(request)]),
        ("reason", request.reason().lines().take(1).collect()),
    ] {
        let labels = [label].into_iter().chain(std::iter::repeat(""));
        facts.extend(
            labels
                .zip(lines)
                .map(|(label, line)| [label, line].map(String::from)),
        );
    }
    let mut page = format!("{}\n{}", printable(&heading), table("  ", facts));
    if !details.steps().is_empty() {
        page += &changes(details.steps());
        page += &format!(
            "\nSteps:\n{}",
            chart::draw(request, details.steps(), columns())
        );
    }
    page
}

/// What the chart does not show: the values that changed, and the reasons.
fn changes(steps: &[PastStep]) -> String {
    let has_more = |step: &&PastStep| !step.differences().is_empty() || !step.reason().is_empty();
    let steps = Vec::from_iter(steps.iter().filter(has_more));
    if steps.is_empty() {
        return String::new();
    }
    let mut text = "\nChanges:\n".to_owned();
    for step in steps.iter().take(LISTED_STEPS) {
        text += &format!("  {} {}\n", step.change(), printable(step.resource()));
        for line in step.differences() {
            text += &format!("    {}\n", printable(line));
        }
        text += &escaped("    ", step.reason(), Colours::Drop);
    }
    if steps.len() > LISTED_STEPS {
        text += &format!(
            "  ({} more, which --json lists)\n",
            steps.len() - LISTED_STEPS
        );
    }
    text
}

fn columns() -> usize {
    let size = termios::tcgetwinsize(io::stdout())
        .ok()
        .filter(|size| size.ws_col > 0);
    size.map_or(DEFAULT_COLUMNS, |size| size.ws_col.into())
}
