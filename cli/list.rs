//! `stepclock list`.

use std::path::PathBuf;

use serde_json::json;
use stepclock::TaskRunner;
use stepclock_engine::{Action, Phase, StackListing};

use crate::console::{print, print_json};
use crate::exit::{Exit, Fatal};
use crate::stack::table::table;
use crate::state::State;

#[derive(Debug, clap::Args)]
pub(crate) struct ListArgs {
    /// A folder, or a postgres:// URL
    #[arg(long, value_name = "STATE", default_value = ".stepclock")]
    #[arg(env = "STEPCLOCK_STATE", hide_env_values = true)]
    state: PathBuf,

    /// List the stacks that have been deleted too
    #[arg(short, long)]
    all: bool,

    /// Print the result as JSON on stdout
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: &ListArgs) -> Result<Exit, Fatal> {
    let mut stacks = match State::parse(&args.state)?.open_existing()? {
        Some(store) => TaskRunner::new(async |cx| store.list(cx).await).run(),
        None => Ok(Vec::new()),
    }
    .map_err(Fatal::failure)?;
    stacks.retain(|stack| {
        let status = stack.status();
        args.all || (status.action(), status.phase()) != (Action::Delete, Phase::Complete)
    });
    if args.json {
        print_json(&json!(stacks))?;
    } else {
        print(table("", stacks.iter().map(row)).as_bytes())?;
    }
    Ok(Exit::Success)
}

fn row(stack: &StackListing) -> [String; 3] {
    let remarks = [
        stack.holder().map(|holder| format!("held by {holder}")),
        stack.home().map(|host| format!("stays on host {host}")),
        stack.reason().lines().next().map(str::to_owned),
    ];
    let remarks = Vec::from_iter(remarks.into_iter().flatten()).join("; ");
    [stack.name().to_owned(), stack.status().to_string(), remarks]
}
