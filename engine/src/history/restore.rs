//! Makes the request that takes a stack back to an earlier one.

use std::collections::BTreeMap;
use std::path::PathBuf;

use stepclock::Cx;
use stepclock_resources::resource::Types;

use super::History;
use crate::error::Error;
use crate::stack::{HiddenValues, Imports, RedactedFiles, Stack, is_secure_reference};
use crate::state::{
    ChangeOptions, HistoryRecord, Remembered, Request, RequestKind, RollbackTarget, RunOutcome,
    StoredParameters, UpRequest,
};

#[derive(Clone, Copy)]
pub(crate) enum Destination {
    /// The last success before the latest request.
    Default,
    Number(u64),
    /// That of the latest request, which is a rollback that has begun.
    Unchanged,
}

/// Gives the request, and its stack unless it goes back to nothing. `hidden` has values for hidden
/// parameters, which otherwise keep those of the stored request.
pub(crate) async fn rollback_request(
    cx: &Cx,
    history: &History<'_>,
    types: &Types,
    destination: Destination,
    hidden: &BTreeMap<String, String>,
) -> Result<(Request, Option<Stack>), Error> {
    let (record, to) = match (destination, history.records.last()) {
        (Destination::Unchanged, Some(latest)) => (Some(latest), latest.back_to),
        (Destination::Number(number), _) => {
            (Some(with_files(history.find(number)?)?), Some(number))
        }
        _ => {
            let to = default_destination(history)?;
            (to.map(|number| history.find(number)).transpose()?, to)
        }
    };
    let inputs = to
        .and_then(|number| history.find(number).ok())
        .and_then(|it| it.inputs.as_ref());
    let inputs = history.snapshot(cx, inputs).await?.unwrap_or_default();
    let mut request = Request {
        change: ChangeOptions {
            rollback: Some(RollbackTarget { to, inputs }),
            targets: record.map(|it| it.targets.clone()).unwrap_or_default(),
            ..ChangeOptions::default()
        },
        ..Request::default()
    };
    let files = history
        .snapshot(cx, record.and_then(|it| it.files.as_ref()))
        .await?;
    let Some((record, files)) = record.zip(files) else {
        return Ok((request, None));
    };

    let store = history.store;
    let current = store.latest_request(cx, history.stack).await?;
    let restoration = Restoration {
        files,
        parameters: history
            .snapshot(cx, record.parameters.as_ref())
            .await?
            .unwrap_or_default(),
        directory: record
            .directory
            .clone()
            .or_else(|| store.folder()?.parent()),
        has_disk: store.folder().is_some(),
        current: current.and_then(|(_, request)| request.up),
        hidden: hidden.clone(),
    };
    let types = types.clone();
    let (up, stack) = store.offload(cx, move || restoration.run(&types)).await??;
    request.up = Some(up);
    Ok((request, Some(stack)))
}

fn with_files(record: &HistoryRecord) -> Result<&HistoryRecord, Error> {
    if record.files.is_none() {
        let number = record.number;
        return Err(Error::Refused(format!(
            "request {number} emptied the stack; `down` does that again"
        )));
    }
    Ok(record)
}

/// None is an empty stack.
fn default_destination(history: &History<'_>) -> Result<Option<u64>, Error> {
    let Some((latest, earlier)) = history.records.split_last() else {
        return Err(nothing_to_go_back_to());
    };
    let has_succeeded = latest.outcome() == Some(RunOutcome::Succeeded);
    if latest.kind == RequestKind::Rollback && !has_succeeded {
        return Ok(latest.back_to);
    }
    match earlier.iter().rfind(|it| it.is_success()) {
        _ if latest.was_empty && latest.kind == RequestKind::Up && !has_succeeded => Ok(None),
        Some(success) => Ok(Some(success.number)),
        None if latest.was_empty && latest.kind == RequestKind::Up => Err(Error::Refused(
            "the latest `up` made the stack, so there is nothing to go back to; `down` empties the stack".into(),
        )),
        None => Err(nothing_to_go_back_to()),
    }
}

fn nothing_to_go_back_to() -> Error {
    Error::Refused(
        "the history has no earlier `up` that succeeded, so there is nothing to go back to".into(),
    )
}

/// An earlier request's files and parameters, and where to find the hidden values that they lack.
struct Restoration {
    files: RedactedFiles,
    parameters: StoredParameters,
    directory: Option<PathBuf>,
    has_disk: bool,
    current: Option<UpRequest>,
    hidden: BTreeMap<String, String>,
}

impl Restoration {
    fn run(mut self, types: &Types) -> Result<(UpRequest, Stack), Error> {
        let mut values = HiddenValues::default();
        let mut given = BTreeMap::new();
        if let Some(current) = &self.current {
            given.clone_from(&current.given.parameters);
            values = HiddenValues::of(&Stack::from_bundle(current.sources.clone(), types)?, &given);
        }
        given.extend(self.hidden.clone());
        for (name, text) in &given {
            values.set(name, text);
        }
        let sources = self.files.fill(&values);
        let stack = Stack::from_bundle(sources.clone(), types)?;
        if let Some(name) = self
            .hidden
            .keys()
            .find(|name| !stack.is_hidden(name) && !is_secure_reference(name))
        {
            return Err(Error::Refused(format!(
                "{name:?} is no hidden parameter of that request; a rollback takes the others from the history"
            )));
        }

        let written = HiddenValues::of(&stack, &BTreeMap::new());
        for name in stack.hidden_parameters() {
            let is_needed = |text: &String| {
                given.contains_key(name) || written.text(&stack, name).as_ref() != Some(text)
            };
            if let Some(text) = values.text(&stack, name).filter(is_needed) {
                self.parameters.insert(name.to_owned(), text);
            }
        }
        // The project may have been moved since.
        let still_there = self
            .directory
            .clone()
            .filter(|it| !self.has_disk || it.is_dir());
        let current_directory = self.current.as_ref().map(|it| it.directory.clone());
        let up = UpRequest {
            directory: still_there
                .or(current_directory)
                .or(self.directory)
                .unwrap_or_else(|| ".".into()),
            given: Remembered {
                parameters: self.parameters,
                environments: sources.environments().map(PathBuf::from).collect(),
                listen: self.current.and_then(|it| it.given.listen),
                ..Remembered::default()
            },
            sources,
            imports: Imports::new(),
        };
        Ok((up, stack))
    }
}
