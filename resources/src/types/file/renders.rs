//! Renders a file's template: for a look, for its first write, and for as long as it is followed.

use std::path::Path;
use std::time::Duration;

use stepclock::{Backoff, Cx, Debounce};

use super::leases;
use super::props::Props;
use super::writer::{WriteError, Writer};
use crate::render::{Facts, Rendered, Rendering};
use crate::resource::{Health, PendingChange, ResourceError, Site};

/// For a write that the system refused. A full disk sends no word when it has room again.
const BACKOFF: Backoff = Backoff::exponential(Duration::from_secs(1)).cap(Duration::from_secs(60));

/// What a write would put in the file now.
pub(super) struct Preview {
    /// Or why there is nothing to write.
    pub(super) output: Result<Vec<u8>, String>,
    pub(super) facts: Facts,
}

/// None while it waits for an input.
fn output(rendered: Rendered) -> Option<Result<Vec<u8>, String>> {
    match rendered {
        Rendered::Text(text) => Some(Ok(text.into_bytes())),
        Rendered::Bytes(bytes) => Some(Ok(bytes)),
        Rendered::Failed(reason) => Some(Err(reason)),
        Rendered::Waiting => None,
    }
}

pub(super) async fn preview(
    cx: &Cx,
    patience: Duration,
    mut rendering: Rendering,
) -> stepclock::Result<Preview> {
    let rendered = cx.timeout(patience, rendering.render(cx)).await;
    cx.check_interrupt()?;
    Ok(Preview {
        output: rendered
            .ok()
            .and_then(output)
            .unwrap_or_else(|| Err(rendering.status())),
        facts: rendering.facts(),
    })
}

/// Gives the first whole output, as soon as there is one, and whether it read any source.
pub(super) async fn first<'a>(
    cx: &Cx,
    site: &'a Site,
    props: &Props,
    mut rendering: Rendering,
    writer: &mut Writer<'_>,
) -> Result<(PendingChange<'a>, Vec<u8>, bool), ResourceError> {
    let first = async {
        loop {
            let change = site.begin_change();
            match render(cx, &mut rendering, writer).await? {
                Some(Ok(text)) => return Ok((change, text, rendering.inputs().len() > 0)),
                Some(Err(reason)) => return Err(ResourceError::new(reason)),
                None => drop(change),
            }
            let mut at_once = Debounce::new(Duration::ZERO);
            rendering.changed(cx, &mut at_once).await?;
        }
    };
    match cx.timeout(props.timeout(), first).await {
        Err(error) if error.interrupt().is_some() && cx.interrupt().is_none() => {
            let after = humantime::format_duration(props.timeout());
            let message = format!("timed out after {after} {}", rendering.status());
            Err(ResourceError::new(message.trim_end()))
        }
        ended => ended,
    }
}

/// Writes the file whenever its inputs have changed and settled, until it is interrupted.
pub(super) async fn follow(
    cx: &Cx,
    site: &Site,
    mut settle: Debounce,
    mut rendering: Rendering,
    mut writer: Writer<'_>,
) -> Result<(), ResourceError> {
    let mut refusals = 0;
    let mut held_leases = None;
    loop {
        // It begins before the render, so that files with an input in common change together.
        let change = site.begin_change();
        let written = match render(cx, &mut rendering, &mut writer).await? {
            Some(Ok(text)) => Some(writer.write(&change, text).await),
            Some(Err(reason)) => Some(Err(WriteError::Rejected(reason))),
            None => None,
        };
        drop(change);
        if held_leases.is_none() && rendering.facts().reads_vault {
            held_leases = leases::hold(cx, site).await;
        }
        let is_refused = matches!(written, Some(Err(WriteError::Refused(_))));
        match written {
            None => {}
            Some(Ok(())) => site.report(cx, Health::Ready).await?,
            Some(Err(WriteError::Ended(error))) => return Err(error),
            Some(Err(WriteError::Rejected(reason) | WriteError::Refused(reason))) => {
                site.report(cx, Health::Failing(reason)).await?;
            }
        }
        let changed = rendering.changed(cx, &mut settle);
        if is_refused {
            cx.race(changed, cx.sleep(BACKOFF.delay(cx, refusals)))
                .await?;
            refusals = refusals.saturating_add(1);
        } else {
            changed.await?;
            refusals = 0;
        }
    }
}

async fn render(
    cx: &Cx,
    rendering: &mut Rendering,
    writer: &mut Writer<'_>,
) -> Result<Option<Result<Vec<u8>, String>>, ResourceError> {
    let rendered = rendering.render(cx).await?;
    writer.note_secrets(rendering).await?;
    let is_own = |(function, name)| function == "file" && writer.path() == Path::new(name);
    if rendering.inputs().any(is_own) {
        return Ok(Some(Err(
            "the template reads its own output, and would never settle".into(),
        )));
    }
    Ok(output(rendered))
}
