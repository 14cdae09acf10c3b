//! One de-duplicated input: the leader's offer if there is one, and otherwise a direct read.

use std::sync::Arc;

use serde_json::Map;
use stepclock::{Cx, Instant};

use super::{Group, PATIENCE, Role};
use crate::render::inputs::{Answer, Key, Notifiers, Reading, Subscription, from_now, next_change};
use crate::render::source::Function;
use crate::render::{Feed, Source};
use crate::sync::lock;

pub(super) struct SharedSource {
    pub(super) group: Arc<Group>,
    /// Reads the input directly.
    pub(super) function: Function,
}

struct SharedInput<'a> {
    source: &'a SharedSource,
    feed: &'a Feed,
    key: &'a Key,
    notifiers: Notifiers,
    direct: Option<Subscription>,
    /// Since when there has been no offer that it could take.
    unoffered_since: Option<Instant>,
    /// Since when the direct read has been older than what the file has had.
    behind_since: Option<Instant>,
}

impl Source for SharedSource {
    async fn watch(&self, cx: &Cx, _: &str, feed: &Feed) -> stepclock::Result<()> {
        let mut input = SharedInput {
            source: self,
            feed,
            key: feed.key(),
            notifiers: Notifiers::new(None),
            direct: None,
            unoffered_since: None,
            behind_since: None,
        };
        let mut role = from_now(&self.group.role);
        let mut activity = from_now(&input.notifiers.activity);
        loop {
            let again_at = input.update(cx);
            let due = async {
                match again_at {
                    Some(at) => cx.sleep_until(at).await,
                    None => cx.sleep(std::time::Duration::MAX).await,
                }
            };
            cx.race_all((
                next_change(cx, &mut role),
                next_change(cx, &mut activity),
                due,
            ))
            .await?;
        }
    }
}

impl SharedInput<'_> {
    /// Gives the time at which it has to be called again, if nothing changes until then.
    fn update(&mut self, cx: &Cx) -> Option<Instant> {
        let group = &self.source.group;
        let role = group.role.latest()?;
        let offer = match &*role {
            Role::Follower(offers) => offers.get(self.key),
            _ => None,
        };
        // A leader with fewer rights sees an empty listing, and before 1.11 Consul does not say so.
        let is_doubtful = offer.is_some_and(|offer| self.is_empty_listing(offer));
        if let Some(offer) = offer.filter(|offer| !is_doubtful && !self.is_behind(offer)) {
            self.direct = None;
            self.unoffered_since = None;
            self.behind_since = None;
            self.share(None);
            self.give(offer.clone(), false);
            return None;
        }

        if self.direct.is_none() {
            let patient_until = *self.unoffered_since.get_or_insert(cx.now()) + PATIENCE;
            let may_be_offered =
                !is_doubtful && matches!(*role, Role::Undecided | Role::Follower(_));
            if may_be_offered && cx.now() < patient_until {
                return Some(patient_until);
            }
            let function = self.source.function.clone();
            self.direct = Some(group.direct.subscribe(
                cx,
                self.key,
                function,
                &self.notifiers,
                &group.watchers,
            ));
        }
        let direct = self.direct.as_ref()?;
        if let Some(outage) = direct.outage() {
            self.share(None);
            self.feed.unavailable(outage);
            return None;
        }
        let reading = direct.reading()?;
        let is_behind = self.is_behind(&reading);
        if is_behind {
            // A watch that is shared with another file may be late. If it stays so, Consul has lost its data.
            let patient_until = *self.behind_since.get_or_insert(cx.now()) + PATIENCE;
            if cx.now() < patient_until {
                return Some(patient_until);
            }
        }
        self.behind_since = None;
        self.share(Some(reading.clone()));
        self.give(reading, true);
        None
    }

    fn is_empty_listing(&self, reading: &Reading) -> bool {
        match &reading.answer {
            Answer::Found(json) => {
                json.as_array().is_some_and(Vec::is_empty)
                    || json.as_object().is_some_and(Map::is_empty)
            }
            _ => self.source.function.when_absent().is_some(),
        }
    }

    /// Whether to give it would take the file back.
    fn is_behind(&self, reading: &Reading) -> bool {
        let memory = self.source.group.memory.lock();
        memory
            .given
            .get(self.key)
            .is_some_and(|given| reading.index < given.index && reading.answer != given.answer)
    }

    fn give(&self, mut reading: Reading, is_direct: bool) {
        let mut memory = self.source.group.memory.lock();
        if let Some(given) = memory
            .given
            .get(self.key)
            .filter(|it| !is_direct && it.answer == reading.answer)
        {
            reading.index = reading.index.max(given.index);
        }
        memory.given.insert(self.key.clone(), reading.clone());
        drop(memory);
        self.feed.give(reading);
    }

    /// Says what this host would offer, if it led.
    fn share(&self, reading: Option<Reading>) {
        let group = &self.source.group;
        let mut readings = lock(&group.readings);
        let is_same =
            |(old, new): (&Reading, &Reading)| old.answer == new.answer && old.is_cut == new.is_cut;
        if readings
            .get(self.key)
            .zip(reading.as_ref())
            .is_some_and(is_same)
        {
            return;
        }
        let old = readings.remove(self.key);
        if old.is_some() || reading.is_some() {
            readings.extend(reading.map(|it| (self.key.clone(), it)));
            group.news.set(());
        }
    }
}

impl Drop for SharedInput<'_> {
    fn drop(&mut self) {
        self.share(None);
        if !self.source.group.hands_over {
            self.source.group.memory.lock().given.remove(self.key);
        }
    }
}
