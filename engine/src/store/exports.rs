//! What the stacks of one store export to each other, and who imports it.

use std::collections::BTreeMap;

use stepclock::Cx;

use super::{Listed, Store};
use crate::error::Error;
use crate::stack::{Export, Exports, Import, Offers};
use crate::state::{HistoryRecord, Progress};

/// How many stacks a message names.
const NAMED: usize = 5;

/// What the other stacks offer `importer`. It reads the progress of every stack.
pub(crate) async fn offers(cx: &Cx, store: &Store, importer: &str) -> Result<Offers, Error> {
    let stacks = store.persist(cx, || store.backend().list()).await?;
    let own = stacks
        .iter()
        .find(|it| it.name == importer)
        .and_then(|it| it.progress.as_ref());
    let mut exporters = BTreeMap::<_, Vec<_>>::new();
    for (stack, progress) in with_progress(&stacks).filter(|(stack, _)| *stack != importer) {
        for (name, _) in progress.exports.iter() {
            exporters.entry(name).or_default().push((stack, progress));
        }
    }
    let mut offers = Offers::new();
    for (name, exporters) in exporters {
        // An export that is in use keeps its value, whatever becomes of its stack and the others.
        let source = own.and_then(|it| it.imports.get(name));
        let in_use = exporters
            .iter()
            .find(|&&(stack, _)| source.is_some_and(|it| it == stack));
        let offer = if let Some(&(stack, progress)) = in_use {
            offer(name, stack, progress, true)
        } else if let [(stack, progress)] = exporters[..] {
            offer(name, stack, progress, false)
        } else {
            let names = Vec::from_iter(exporters.iter().map(|&(stack, _)| stack));
            Err(format!(
                "{name:?} is exported by {}; rename all but one of those exports",
                stacks_named(&names)
            ))
        };
        offers.insert(name.clone(), offer);
    }
    Ok(offers)
}

/// Refuses to let the exports of `exporter` go from `old` to `new`, if that changes one which
/// another stack imports. It reads nothing unless some export changes.
pub(crate) async fn check_change(
    cx: &Cx,
    store: &Store,
    exporter: &str,
    old: &Exports,
    new: &Exports,
) -> Result<(), Error> {
    let changed = Vec::from_iter(old.iter().filter(|&(name, it)| new.get(name) != Some(it)));
    if changed.is_empty() {
        return Ok(());
    }
    let stacks = store.persist(cx, || store.backend().list()).await?;
    for (name, _) in changed {
        let imports_it =
            |progress: &Progress| progress.imports.get(name).is_some_and(|it| it == exporter);
        let importers = with_progress(&stacks).filter(|(_, progress)| imports_it(progress));
        let importers = Vec::from_iter(importers.map(|(stack, _)| stack));
        if importers.is_empty() {
            continue;
        }
        let fate = match new.get(name) {
            None => "would be deleted",
            Some(export) if !export.is_known() => "may be made anew",
            Some(_) => "would change",
        };
        return Err(Error::Refused(format!(
            "the export {name:?} {fate}, and is in use by {}; first take that down, or bring it up without the import",
            stacks_named(&importers)
        )));
    }
    Ok(())
}

/// What one stack offers under one name.
pub(crate) fn offer(
    name: &str,
    stack: &str,
    progress: &Progress,
    is_in_use: bool,
) -> Result<Import, String> {
    let is_up = progress
        .history
        .latest
        .as_ref()
        .is_some_and(HistoryRecord::is_success);
    match progress.exports.get(name) {
        None => Err(format!("stack {stack:?} no longer exports {name:?}")),
        Some(Export::Repeated) => Err(format!(
            "stack {stack:?} exports {name:?} more than once; rename all but one of those exports"
        )),
        Some(_) if !is_in_use && !is_up => Err(format!(
            "{name:?} is exported by stack {stack:?}, whose latest request is still running, did not succeed or had targets; \
             try again once all of that stack is up"
        )),
        Some(Export::Value(value)) => Ok(Import {
            stack: stack.to_owned(),
            value: value.clone(),
        }),
    }
}

fn with_progress(stacks: &[Listed]) -> impl Iterator<Item = (&str, &Progress)> {
    stacks
        .iter()
        .filter_map(|it| Some((it.name.as_str(), it.progress.as_ref()?)))
}

fn stacks_named(names: &[&str]) -> String {
    let shown = Vec::from_iter(names.iter().take(NAMED).map(|name| format!("{name:?}"))).join(", ");
    match names.len() {
        1 => format!("stack {shown}"),
        ..=NAMED => format!("the stacks {shown}"),
        count => format!("the stacks {shown} and {} more", count - NAMED),
    }
}
