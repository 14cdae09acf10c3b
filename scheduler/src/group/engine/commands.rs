//! Carrying out what handles have asked for.

use super::Engine;
use crate::group::mailbox::{Command, NewMember};
use crate::group::{SkipCause, TaskId};
use crate::interrupt::Reason;

impl<'a, T, E> Engine<'_, 'a, T, E> {
    #[inline]
    pub(super) fn read_mail(&mut self) {
        if self.port.as_ref().is_some_and(|port| port.has_mail()) {
            self.carry_out_orders();
        }
    }

    #[inline(never)]
    fn carry_out_orders(&mut self) {
        let Some(mail) = self.port.as_mut().map(|port| port.collect()) else {
            return;
        };
        (self.is_sealed, self.is_paused) = (mail.is_last, mail.is_paused);
        for command in mail.commands {
            match command {
                Command::Admit(id, submission) => self.admit(id, submission),
                Command::Cancel(id) => self.cancel_one(id),
                Command::Drain => self.halt(SkipCause::Drained),
            }
        }
    }

    fn admit(&mut self, id: TaskId, submission: NewMember<'a, T, E>) {
        let (unfinished, ended): (Vec<_>, Vec<_>) = (submission.after.into_iter())
            .partition(|&dependency| self.members.find_unfinished(dependency).is_some());
        let skip_cause = ended.iter().find_map(|&id| self.members.skip_cause(id));
        let skip_cause = self
            .halted
            .or(skip_cause.filter(|_| self.skips_dependents()));
        let member = self.members.admit(
            self.shared,
            (id, submission.name),
            submission.slot,
            unfinished.len(),
            submission.notify,
        );
        self.unstarted += 1;
        if let Some(cause) = skip_cause {
            return self.skip_with_dependents(member, cause);
        }
        if unfinished.is_empty() {
            // Behind those that were freed earlier, and in order of submission whatever its slot.
            self.queue_freed();
            self.ready.push_back(member);
            self.shuffle_last_ready();
        }
        for dependency in unfinished {
            self.late_dependents.entry(dependency).or_default().push(id);
        }
    }

    fn shuffle_last_ready(&mut self) {
        if let Some(random) = self.shared.shuffle.get() {
            let last = self.ready.len() - 1;
            self.ready
                .swap(last, random.below(last as u64 + 1) as usize);
        }
    }

    fn cancel_one(&mut self, id: TaskId) {
        match self.members.find_unfinished(id) {
            Some(member) if self.members.slot(member).is_unstarted() => {
                self.skip_with_dependents(member, SkipCause::Cancelled(id));
            }
            Some(member) => self.cancel(member, &Reason::Cancelled(None)),
            None => {}
        }
    }
}
