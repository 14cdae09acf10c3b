//! `stepclock logs`.

use serde_json::json;
use stepclock_engine::ResourceStatus;
use stepclock_engine::stack::suggestion;
use stepclock_resources::resource::Types;
use stepclock_resources::text::printable;

use super::Stop;
use super::args::LogsArgs;
use super::place::finish;
use crate::console::{print, print_json};
use crate::exit::{Exit, Fatal};

pub(super) fn run(args: &LogsArgs, types: &Types) -> Result<Exit, Stop> {
    let (engine, status) = args.place.require(types)?;
    let wanted = args.resource.as_deref();
    let logs = finish(async |cx| engine.logs(cx, wanted).await)?;
    if let Some(path) = wanted.filter(|path| logs.is_empty() && status.resource(path).is_none()) {
        let advice = suggestion(path, status.resources().iter().map(ResourceStatus::path));
        return Err(Fatal::failure(format!("the stack has no resource {path:?}{advice}")).into());
    }
    if args.place.file.json {
        print_json(&json!(logs))?;
        return Ok(Exit::Success);
    }
    let paths = logs.iter().map(|log| log.path().chars().count());
    let width = paths.max().unwrap_or(0);
    for log in &logs {
        let prefix = match wanted == Some(log.path()) {
            true => String::new(),
            false => format!("{:width$} | ", printable(log.path())),
        };
        print(escaped(&prefix, log.text()).as_bytes())?;
    }
    Ok(Exit::Success)
}

/// Each line after `prefix`, with every control character escaped but the tab.
pub(super) fn escaped(prefix: &str, text: &str) -> String {
    let line = |line: &str| {
        let cells: Vec<_> = line.split('\t').map(printable).collect();
        format!("{prefix}{}\n", cells.join("\t"))
    };
    text.lines().map(line).collect()
}
