//! What the checks of one poll have seen.

use super::{Check, PollError};
use crate::{Cx, Interrupt};

pub(super) struct Progress {
    checks: u32,
    streak: u32,
    streak_needed: u32,
    observation: Option<String>,
    /// The observation, or an error since then together with it.
    note: Option<String>,
}

/// What one answer means for the poll.
pub(super) enum Step<T> {
    Done(T),
    Changed,
    Unchanged,
}

impl Progress {
    pub(super) fn new(streak_needed: u32) -> Self {
        Self {
            checks: 0,
            streak: 0,
            streak_needed,
            observation: None,
            note: None,
        }
    }

    pub(super) fn checks(&self) -> u32 {
        self.checks
    }

    pub(super) fn record<T>(&mut self, cx: &Cx, answer: Check<T>) -> Step<T> {
        self.checks = self.checks.saturating_add(1);
        self.streak = match answer {
            Check::Ready(_) => self.streak + 1,
            _ => 0,
        };
        let (streak, needed) = (self.streak, self.streak_needed);
        let observation = match answer {
            Check::Ready(value) if streak == needed => return Step::Done(value),
            Check::Ready(_) => format!("ready {streak} of {needed} times in a row"),
            Check::NotYet(observation) => observation,
            Check::Transient(error) => {
                let note = match &self.observation {
                    Some(observation) => format!("{error}; last seen: {observation}"),
                    None => error,
                };
                self.announce(cx, &note);
                return Step::Unchanged;
            }
        };
        self.announce(cx, &observation);
        if self.observation.as_ref() == Some(&observation) {
            return Step::Unchanged;
        }
        self.observation = Some(observation);
        Step::Changed
    }

    /// Compares with this poll's last note, not the task's: two polls in one task would take turns.
    fn announce(&mut self, cx: &Cx, note: &str) {
        if self.note.as_deref() != Some(note) {
            self.note = Some(note.to_owned());
            cx.note(note.to_owned());
        }
    }

    /// Keeps a later timeout of the task from quoting a wait that is over.
    pub(super) fn withdraw_note(self, cx: &Cx) {
        if self.note.is_some() {
            cx.note("");
        }
    }

    pub(super) fn interrupted<E>(
        &self,
        interrupt: Interrupt,
        cut_short: Option<E>,
    ) -> PollError<E> {
        PollError::Interrupted {
            interrupt,
            last: self.note.clone(),
            cut_short,
        }
    }
}
