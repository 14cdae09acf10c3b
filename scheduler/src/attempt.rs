//! Running a future once, and learning whether its result is its own or an interrupt's doing.

use std::fmt;
use std::pin::pin;
use std::time::Duration;

use futures_lite::future;

use crate::text::Escaped;
use crate::{Cx, Interrupt};

/// How one run of a future ended.
pub(crate) enum Attempt<R> {
    /// With a result of its own: no yield point in it had reported an interrupt.
    Ended(R),
    /// After it heard of the interrupt. There is no result if it was dropped.
    CutShort(Interrupt, Option<R>),
}

/// Runs `task` in a scope of its own, for at most `limit`.
///
/// A task's error type is opaque, so an error does not show whether an interrupt caused it. Nor
/// does the time: an answer can arrive in the very step that brings the deadline.
pub(crate) async fn attempt<F: Future>(cx: &Cx, limit: Duration, task: F) -> Attempt<F::Output> {
    let mut heard = None;
    let watched = async {
        let mut task = pin!(task);
        let result = future::poll_fn(|context| {
            let before = cx.shared.deliveries.get();
            let polled = task.as_mut().poll(context);
            if heard.is_none() && cx.shared.deliveries.get() != before {
                heard = cx.interrupt();
            }
            polled
        });
        crate::ok(result.await)
    };
    let result = cx.timeout(limit, watched).await;
    match (result, heard) {
        (Ok(result), None) => Attempt::Ended(result),
        (Ok(result), Some(interrupt)) => Attempt::CutShort(interrupt, Some(result)),
        (Err(dropped), _) => Attempt::CutShort(dropped, None),
    }
}

/// Shows a task's error in its alternate form, in which an `anyhow::Error` includes its causes.
pub(crate) struct Full<E>(pub(crate) E);

impl<E: fmt::Display> fmt::Display for Full<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Many errors quote the interrupt that is also their source. Once is enough.
        let text = format!("{:#}", self.0);
        let mut links = text
            .match_indices(": task \"")
            .map(|(at, _)| text.split_at(at));
        let repeat = links.find(|(error, source)| error.contains(&source[": ".len()..]));
        f.write_str(repeat.map_or(&text, |(error, _)| error))
    }
}

/// Says why a loop of attempts was interrupted, and what it `saw` last, each of them once.
///
/// The error of an attempt that was `cut_short` mostly repeats the interrupt, and adds the line.
/// The interrupt mostly quotes the loop's note, unless something else has made a note since.
pub(crate) fn describe_interrupt(
    f: &mut fmt::Formatter<'_>,
    interrupt: &Interrupt,
    cut_short: Option<impl fmt::Display>,
    saw: Option<impl fmt::Display>,
) -> fmt::Result {
    let subject = format!("task {:?} ", interrupt.task());
    let text = match cut_short.map(|error| Full(error).to_string()) {
        Some(error) if !error.contains(&subject) => format!("{interrupt}: {}", Escaped(error)),
        Some(error) if !interrupt.is_stalled() => Escaped(error).to_string(),
        _ => interrupt.to_string(),
    };
    f.write_str(&text)?;
    match saw.map(|saw| format!(" ({})", Escaped(saw))) {
        Some(saw) if !text.contains(&saw) => f.write_str(&saw),
        _ => Ok(()),
    }
}
