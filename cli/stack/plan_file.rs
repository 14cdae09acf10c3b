//! The file that `plan --out` writes and `--plan` reads.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use stepclock_engine::SavedPlan;
use stepclock_engine::stack::Stack;

use crate::console::{Console, Label};
use crate::exit::Fatal;
use crate::text_file;

const MAX_MEBIBYTES: u64 = 256;

pub(super) fn write(path: &Path, plan: &SavedPlan) -> Result<(), Fatal> {
    fs::write(path, plan.to_string()).map_err(|error| {
        Fatal::failure(format!(
            "cannot write the plan to {}: {error}",
            path.display()
        ))
    })
}

pub(super) fn read(path: &Path) -> Result<SavedPlan, Fatal> {
    let text = text_file::read(path, MAX_MEBIBYTES).map_err(|error| error.to_string());
    let plan = text.and_then(|text| SavedPlan::from_json(&text).map_err(|error| error.to_string()));
    plan.map_err(|problem| {
        Fatal::usage(format!("cannot use the plan {}: {problem}", path.display()))
    })
}

/// A run takes no parameter from its plan, and with others it may be refused, or do less.
pub(super) fn warn_of_other_parameters(
    plan: &SavedPlan,
    stack: &Stack,
    given: &BTreeMap<String, String>,
    console: &Console,
) {
    let differs = |(name, value): &(&String, &String)| {
        stack.has_parameter(name) && given.get(*name) != Some(value)
    };
    let options = BTreeSet::from_iter(
        plan.parameters()
            .iter()
            .filter(differs)
            .map(|(name, _)| format!("-p {name}")),
    );
    if !options.is_empty() {
        let options = Vec::from_iter(options).join(", ");
        console.say(
            Label::Warning,
            &format!("the plan was made with other values of {options}; give `up` the same"),
        );
    }
}
