//! `STEPCLOCK_LOG`: the engine's own diagnostics, on stderr.

use std::{env, io};

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::debug_fn;
use tracing_subscriber::prelude::*;

use crate::console::shown;
use crate::exit::Fatal;

const VARIABLE: &str = "STEPCLOCK_LOG";

pub(crate) fn start() -> Result<(), Fatal> {
    let value = env::var_os(VARIABLE).unwrap_or_default();
    let value = value.to_string_lossy();
    if value.is_empty() {
        return Ok(());
    }
    let level: LevelFilter = value.parse().map_err(|_| {
        Fatal::usage(format!(
            "{VARIABLE} is {value:?}; use off, error, warn, info, debug or trace"
        ))
    })?;
    let fields = debug_fn(|writer, field, value| {
        let value = shown(&format!("{value:?}"));
        match field.name() {
            "message" => write!(writer, "{value}"),
            name => write!(writer, "{name}={value}"),
        }
    });
    // Only the crates that mask secrets. A database driver would print its statements.
    let subscriber = tracing_subscriber::fmt()
        .with_writer(io::stderr)
        .with_ansi(false)
        .with_max_level(level)
        .fmt_fields(fields.delimited(" "))
        .finish()
        .with(Targets::new().with_targets([("stepclock_engine", level), ("stepclock_cli", level)]));
    // A program with plugins may have set a subscriber of its own, which then gets the diagnostics.
    if let Err(error) = tracing::subscriber::set_global_default(subscriber) {
        tracing::debug!(%error, "{VARIABLE} is ignored");
    }
    Ok(())
}
