//! Says who has reported, who has failed and who is missing.

use std::time::Duration;

use stepclock_resources::text::{masked, printable};
use stepclock_resources::wait::{Received, SignalStatus};

use super::Senders;
use crate::inbox::Heard;
use crate::protocol::Diagnostic;

const MAX_LISTED: usize = 20;
const MAX_ITEM_CHARS: usize = 300;

const ADVICE_FOR_IDS: &str = "A machine reports only when it starts, and this error does not taint it. Apply again with \
    -replace=ADDRESS for each machine that has failed or will not report. The successes so far are kept.";
const ADVICE_FOR_COUNT: &str = "A machine reports only when it starts, and this error does not taint it. A count starts again \
    from nothing, so apply again with -replace=ADDRESS for all of the machines.";

/// Why a wait has not passed.
#[derive(Clone, Copy)]
pub(super) enum Cause {
    Failure,
    Timeout(Duration),
    Stop,
}

pub(super) struct Report<'a> {
    pub(super) awaited: &'a Senders,
    pub(super) heard: &'a Heard,
}

impl Report<'_> {
    fn tally(&self) -> String {
        let signals = &self.heard.signals;
        let (received, wanted) = match self.awaited {
            Senders::Ids(ids) => (
                ids.iter().filter(|id| signals.has_succeeded(id)).count(),
                ids.len(),
            ),
            Senders::Count(count) => (signals.counts().successes(), *count),
        };
        format!("{received} of {wanted} reported success")
    }

    fn missing(&self) -> Vec<String> {
        let Senders::Ids(ids) = self.awaited else {
            return Vec::new();
        };
        let has_verdict = |id: &String| {
            let verdict = self
                .heard
                .signals
                .get(id)
                .filter(|it| it.signal().given_id().is_some());
            verdict.is_some_and(|it| it.status() != SignalStatus::InProgress)
        };
        ids.iter().filter(|id| !has_verdict(id)).cloned().collect()
    }

    fn with_status(&self, status: SignalStatus) -> Vec<String> {
        let named = |it: &Received| match it.signal().given_reason() {
            Some(reason) => format!("{} ({reason})", it.id()),
            None => it.id().to_owned(),
        };
        self.heard
            .signals
            .iter()
            .filter(|it| it.status() == status)
            .map(named)
            .collect()
    }

    /// Each heading that has anything under it, with that.
    fn lists(&self) -> Vec<String> {
        let has_ids = matches!(self.awaited, Senders::Ids(_));
        let unnamed = self.heard.signals.iter().filter(|it| {
            has_ids && it.signal().given_id().is_none() && it.status() == SignalStatus::Success
        });
        let strangers = self
            .heard
            .strangers
            .iter()
            .cloned()
            .chain(unnamed.take(1).map(|_| "a signal with no id".to_owned()));
        let lists = [
            ("failed", self.with_status(SignalStatus::Failure)),
            ("missing", self.missing()),
            ("in progress", self.with_status(SignalStatus::InProgress)),
            ("not expected", strangers.collect()),
            (
                "last request refused",
                Vec::from_iter(self.heard.last_refusal.clone()),
            ),
        ];
        lists
            .iter()
            .filter(|(_, items)| !items.is_empty())
            .map(|(heading, items)| format!("{heading}: {}", listed(items)))
            .collect()
    }

    pub(super) fn progress(&self) -> String {
        [vec![self.tally()], self.lists()].concat().join("; ")
    }

    /// With no cause, there is a warning if some have been tolerated.
    pub(super) fn diagnostic(&self, cause: Option<Cause>) -> Option<Diagnostic> {
        let facts = [vec![self.tally()], self.lists()].concat().join("\n");
        let summary = match cause {
            Some(Cause::Failure) => "A machine reported a failure".to_owned(),
            Some(Cause::Timeout(limit)) => format!(
                "Timed out after {} waiting for machines",
                humantime::format_duration(limit)
            ),
            Some(Cause::Stop) => "The wait for machines was interrupted".to_owned(),
            None if self.missing().is_empty() && self.heard.signals.failures().next().is_none() => {
                return None;
            }
            None => {
                return Some(Diagnostic::warning(
                    "The wait has passed without some machines",
                    facts,
                ));
            }
        };
        let advice = match self.awaited {
            Senders::Ids(_) => ADVICE_FOR_IDS,
            Senders::Count(_) => ADVICE_FOR_COUNT,
        };
        Some(Diagnostic::error(summary, format!("{facts}\n\n{advice}")))
    }
}

/// A sender's text may have the URL in it, or a terminal's codes.
fn listed(items: &[String]) -> String {
    let shown = |item: &String| {
        let item = masked(item);
        let cut = item
            .char_indices()
            .nth(MAX_ITEM_CHARS)
            .map(|(end, _)| format!("{}...", &item[..end]));
        printable(cut.as_deref().unwrap_or(&item)).into_owned()
    };
    let first = Vec::from_iter(items.iter().take(MAX_LISTED).map(shown)).join(", ");
    match items.len().saturating_sub(MAX_LISTED) {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}
