//! `stepclock validate`, and how what is wrong with a file is shown.

use serde_json::json;
use stepclock_engine::stack::{Problem, Problems, Stack};
use stepclock_resources::resource::Types;

use super::Stop;
use super::args::{DEFAULT_NAME, ValidateArgs};
use super::parameters::parameters;
use crate::console::{self, Console, Label, print_json};
use crate::exit::{Exit, Fatal};

pub(super) fn run(args: &ValidateArgs, types: &Types) -> Result<Exit, Stop> {
    let (file, parameters) = (&args.file.file, parameters(&args.input.values)?);
    let stack = Stack::load(file, &args.input.environments, types)?;
    warn(stack.warnings());
    stack.validate(DEFAULT_NAME, &parameters)?;
    Console::new(args.file.json).tell(Label::Valid, &file.to_string_lossy());
    if args.file.json {
        print_json(&json!({"status": "valid", "errors": [], "warnings": stack.warnings()}))?;
    }
    Ok(Exit::Success)
}

pub(super) fn warn(warnings: &[Problem]) {
    for warning in warnings {
        Console::new(false).say(Label::Warning, &warning.summary());
    }
}

/// Each error starts its line with its position, where editors look for one.
pub(super) fn refuse(problems: &Problems, json: bool) -> Result<Exit, Fatal> {
    console::write(&format!("{problems}\n"));
    if json {
        let errors: Vec<_> = problems.iter().collect();
        print_json(&json!({"status": "invalid", "errors": errors, "warnings": []}))?;
    }
    Ok(Exit::Usage)
}
