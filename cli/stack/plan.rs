//! `stepclock plan`.

use serde_json::json;
use stepclock_engine::{Change, Difference, Plan, PlannedStep, Store};
use stepclock_resources::resource::{Types, Value};
use stepclock_resources::text::{Colours, printable};

use super::args::PlanArgs;
use super::logs::escaped;
use super::place::{finish, is_same_file};
use super::table::tally;
use super::{Stop, plan_file, request};
use crate::console::{Console, Label, print, print_json};
use crate::exit::{Exit, Fatal};

/// The characters of a value that are shown. The JSON has them all.
const VALUE_CHARS: usize = 200;

const MAX_UNSURE_NAMES: usize = 10;

pub(super) fn run(args: &PlanArgs, types: &Types) -> Result<Exit, Stop> {
    let place = &args.request.place;
    if args
        .out
        .as_ref()
        .is_some_and(|out| is_same_file(out, &place.file.file))
    {
        return Err(Fatal::usage("--out names the stack file").into());
    }
    let empty = || place.engine(Store::memory(), types);
    let plan = if args.down {
        let engine = place.find(types)?.map_or_else(empty, |(engine, _)| engine);
        finish(async |cx| engine.plan_down(cx).await)?
    } else {
        let up = request::read(
            &args.request,
            &args.listener,
            None,
            types,
            &Console::new(false),
        )?;
        let engine = place.existing(types)?.unwrap_or_else(empty);
        finish(async |cx| engine.plan(cx, &up).await)?
    };
    if let Some(path) = &args.out {
        plan_file::write(path, &plan.save())?;
        warn_of_unpinned_inputs(&plan);
    }
    if args.graph {
        print(format!("{}\n", plan.mermaid().trim_end()).as_bytes())?;
    } else {
        show(&plan, place.file.json)?;
    }
    if args.exit_code && !plan.is_empty() {
        return Ok(Exit::Changes);
    }
    Ok(Exit::Success)
}

fn warn_of_unpinned_inputs(plan: &Plan) {
    let console = Console::new(false);
    for step in plan.steps().iter().filter(|it| it.has_unpinned_inputs()) {
        let warning = format!(
            "the saved plan does not fix the contents of what {} reads, since an earlier step may write that",
            step.resource()
        );
        console.tell(Label::Warning, &warning);
    }
}

pub(super) fn show(plan: &Plan, json: bool) -> Result<(), Fatal> {
    if json {
        print_json(&json!(plan))
    } else {
        print(page(plan).as_bytes())
    }
}

fn page(plan: &Plan) -> String {
    let changed = plan
        .steps()
        .iter()
        .filter(|step| step.change() != Change::Keep || !step.differences().is_empty());
    let counts = [
        (Change::Create, "to create"),
        (Change::Update, "to update"),
        (Change::Replace, "to replace"),
        (Change::Move, "to move"),
        (Change::Delete, "to delete"),
        (Change::Recover, "to recover"),
        (Change::Blocked, "blocked"),
        (Change::Undecided, "undecided"),
        (Change::Keep, "unchanged"),
    ];
    let count = |change| {
        plan.steps()
            .iter()
            .filter(|step| step.change() == change)
            .count()
    };
    let total = tally(counts.map(|(change, words)| (count(change), words)));
    format!(
        "{}{}{total}\n",
        changed.map(paragraph).collect::<String>(),
        unsure_keeps(plan)
    )
}

/// A line that names the resources which are unchanged now, and may not be when their turn comes.
fn unsure_keeps(plan: &Plan) -> String {
    let unsure = plan
        .steps()
        .iter()
        .filter(|step| step.change() == Change::Keep && !step.is_certain());
    let mut names = Vec::from_iter(unsure.map(|step| printable(step.resource())));
    if names.is_empty() {
        return String::new();
    }
    if names.len() > MAX_UNSURE_NAMES {
        let rest = names.split_off(MAX_UNSURE_NAMES).len();
        names.push(format!("and {rest} more").into());
    }
    format!(
        "{:<9} {}, unless an earlier step changes an input\n",
        Change::Keep,
        names.join(", ")
    )
}

fn paragraph(step: &PlannedStep) -> String {
    let doubt = if step.is_certain() { "" } else { ", perhaps" };
    let (path, kind, reason) = (step.resource(), step.type_name(), step.reason());
    let heading = format!("{:<9} {path} ({kind}){doubt}: {reason}", step.change());
    let differences = step
        .differences()
        .iter()
        .map(|one| difference(step.change(), one));
    let lines = [heading.trim_end_matches(": ").to_owned()]
        .into_iter()
        .chain(differences);
    let lines: String = lines
        .map(|line| format!("{}\n", printable(&line)))
        .collect();
    lines
        + &escaped(
            &" ".repeat(12),
            step.drift().unwrap_or_default(),
            Colours::Drop,
        )
}

fn difference(change: Change, difference: &Difference) -> String {
    let new = shown(difference.new_value());
    let values = match change {
        Change::Create => new,
        _ => format!("{} -> {new}", shown(difference.old_value())),
    };
    format!("{:12}{}: {values}", "", difference.property())
}

fn shown(value: Option<&Value>) -> String {
    let text = match value {
        None => return "(not set)".to_owned(),
        Some(value) if value.is_unknown() => return "(not known yet)".to_owned(),
        Some(value) if value.is_secret() => return Value::MASK.to_owned(),
        Some(value) => value.to_string(),
    };
    match text.char_indices().nth(VALUE_CHARS) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}
