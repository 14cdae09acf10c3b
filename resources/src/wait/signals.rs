//! The signals of one handle, and the rules by which they count.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;
use std::{fmt, slice};

use serde::ser::{Serialize, SerializeStruct, Serializer};
use serde_json::{Map, Value};

use super::{Counts, Signal, SignalStatus};

/// A signal in a handle: the latest word from one sender.
///
/// With serde it is an object with `id`, `status`, `reason` and `data`.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Received {
    id: Arc<str>,
    signal: Signal,
}

impl Received {
    /// The id that the sender gave, or else a number that no sender has taken.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// What it reports.
    pub fn status(&self) -> SignalStatus {
        self.signal.status()
    }

    /// The reason that the sender gave, or else one such as `Signal 1 received`.
    pub fn reason(&self) -> Cow<'_, str> {
        if let Some(reason) = self.signal.given_reason() {
            return reason.into();
        }
        let news = match self.status() {
            SignalStatus::Success => "received",
            SignalStatus::Failure => "reported a failure",
            SignalStatus::InProgress => "is in progress",
        };
        format!("Signal {} {news}", self.id).into()
    }

    /// The data that the sender gave, or null.
    pub fn data(&self) -> &Value {
        self.signal.given_data()
    }

    /// The signal as it was sent.
    pub fn signal(&self) -> &Signal {
        &self.signal
    }

    fn is_anonymous(&self) -> bool {
        self.signal.given_id().is_none()
    }

    fn gives_way_to(&self, repeat: &Signal) -> bool {
        match self.status() {
            SignalStatus::InProgress => true,
            SignalStatus::Success => repeat.status() != SignalStatus::InProgress,
            SignalStatus::Failure => repeat.status() == SignalStatus::Failure,
        }
    }
}

impl Serialize for Received {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Received", 4)?;
        fields.serialize_field("id", self.id())?;
        fields.serialize_field("status", &self.status())?;
        fields.serialize_field("reason", &self.reason())?;
        fields.serialize_field("data", self.data())?;
        fields.end()
    }
}

/// The signals of a handle, one for each sender, in order of arrival. Cheap to clone.
///
/// - An id counts once. A repeat replaces the earlier signal and keeps its place, but nothing
///   erases a `FAILURE`, and `IN_PROGRESS` never replaces a verdict.
/// - A signal with no id is always a new one. Its id is shown as the next free number, and changes
///   if a sender later uses that number as its id.
///
/// ```
/// use stepclock_resources::wait::{Signal, Signals};
///
/// let signals = Signals::from_iter([
///     Signal::in_progress().id("web"),
///     Signal::success(),
///     Signal::success().id("web").data("10.0.0.7"),
/// ]);
/// let ids: Vec<_> = signals.iter().map(|signal| signal.id()).collect();
/// assert_eq!(ids, ["web", "1"]);
/// assert_eq!(signals.data()["web"], "10.0.0.7");
/// ```
#[derive(Clone, Default)]
pub struct Signals(Arc<State>);

#[derive(Clone, Default)]
struct State {
    list: Vec<Received>,
    /// Every id that is shown, and its place in the list.
    places: HashMap<Arc<str>, usize>,
    /// No number up to this one is free.
    last_number: u64,
    counts: Counts,
    weight: usize,
    last_refusal: Option<String>,
}

impl Signals {
    /// No signals.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a signal by the rules above. Gives its entry, or `None` if an earlier verdict stands.
    pub fn push(&mut self, signal: Signal) -> Option<&Received> {
        let earlier = self.place_of_sender(&signal);
        let state = Arc::make_mut(&mut self.0);
        let place = match earlier {
            Some(place) if !state.list[place].gives_way_to(&signal) => return None,
            Some(place) => state.replace(place, signal),
            None => state.append(signal),
        };
        let entry = &state.list[place];
        *state.counts.tally(entry.status()) += 1;
        state.weight += entry.signal.weight();
        Some(entry)
    }

    /// Records that `count` requests were refused, and why the last one was. A timeout says so.
    pub fn add_refusals(&mut self, count: usize, last: impl Into<String>) {
        let state = Arc::make_mut(&mut self.0);
        let refused = state.counts.refusals().saturating_add(count);
        state.counts = state.counts.with_refusals(refused);
        state.last_refusal = Some(last.into());
    }

    /// Why the latest refused request was refused.
    pub fn last_refusal(&self) -> Option<&str> {
        self.0.last_refusal.as_deref()
    }

    /// The totals, at no cost.
    pub fn counts(&self) -> Counts {
        self.0.counts
    }

    /// The signal that is shown with this id.
    pub fn get(&self, id: &str) -> Option<&Received> {
        self.0.places.get(id).map(|&place| &self.0.list[place])
    }

    /// Each sender's signal, in order of first arrival.
    pub fn iter(&self) -> slice::Iter<'_, Received> {
        self.0.list.iter()
    }

    /// How many senders have been heard from, those in progress included.
    pub fn len(&self) -> usize {
        self.0.list.len()
    }

    /// Whether nobody has been heard from.
    pub fn is_empty(&self) -> bool {
        self.0.list.is_empty()
    }

    /// The data of each success and failure by its id, in order of arrival.
    pub fn data(&self) -> Map<String, Value> {
        self.iter()
            .filter(|signal| signal.status() != SignalStatus::InProgress)
            .map(|signal| (signal.id().to_owned(), signal.data().clone()))
            .collect()
    }

    /// Whether a sender that gave this id has succeeded. An anonymous signal's number is no match.
    pub fn has_succeeded(&self, id: &str) -> bool {
        self.get(id).is_some_and(|signal| {
            !signal.is_anonymous() && signal.status() == SignalStatus::Success
        })
    }

    /// The senders that reported a failure. After a wait that succeeded, these were
    /// [tolerated](super::WaitCondition::tolerate).
    pub fn failures(&self) -> impl Iterator<Item = &Received> {
        self.with_status(SignalStatus::Failure)
    }

    /// Whether a sender that gave this id has succeeded or failed.
    pub(super) fn has_verdict(&self, id: &str) -> bool {
        self.get(id).is_some_and(|signal| {
            !signal.is_anonymous() && signal.status() != SignalStatus::InProgress
        })
    }

    pub(super) fn with_status(&self, status: SignalStatus) -> impl Iterator<Item = &Received> {
        self.iter().filter(move |signal| signal.status() == status)
    }

    /// The length and the weight that pushing `signal` would leave.
    pub(super) fn size_with(&self, signal: &Signal) -> (usize, usize) {
        let State { list, weight, .. } = &*self.0;
        match self.place_of_sender(signal).map(|place| &list[place]) {
            Some(earlier) if !earlier.gives_way_to(signal) => (list.len(), *weight),
            Some(earlier) => (
                list.len(),
                weight - earlier.signal.weight() + signal.weight(),
            ),
            None => (list.len() + 1, weight + signal.weight()),
        }
    }

    fn place_of_sender(&self, signal: &Signal) -> Option<usize> {
        let place = *self.0.places.get(signal.given_id()?)?;
        (!self.0.list[place].is_anonymous()).then_some(place)
    }
}

impl State {
    fn replace(&mut self, place: usize, signal: Signal) -> usize {
        let earlier = std::mem::replace(&mut self.list[place].signal, signal);
        *self.counts.tally(earlier.status()) -= 1;
        self.weight -= earlier.weight();
        place
    }

    fn append(&mut self, signal: Signal) -> usize {
        let id = signal.shared_id();
        let id = id.unwrap_or_else(|| self.next_free_number());
        let place = self.list.len();
        if let Some(displaced) = self.places.insert(id.clone(), place) {
            let number = self.next_free_number();
            self.places.insert(number.clone(), displaced);
            self.list[displaced].id = number;
        }
        self.list.push(Received { id, signal });
        place
    }

    fn next_free_number(&mut self) -> Arc<str> {
        loop {
            self.last_number += 1;
            let number = self.last_number.to_string();
            if !self.places.contains_key(number.as_str()) {
                return number.into();
            }
        }
    }
}

impl Extend<Signal> for Signals {
    fn extend<I: IntoIterator<Item = Signal>>(&mut self, signals: I) {
        for signal in signals {
            self.push(signal);
        }
    }
}

impl FromIterator<Signal> for Signals {
    fn from_iter<I: IntoIterator<Item = Signal>>(signals: I) -> Self {
        let mut all = Self::new();
        all.extend(signals);
        all
    }
}

impl<'a> IntoIterator for &'a Signals {
    type Item = &'a Received;
    type IntoIter = slice::Iter<'a, Received>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl Serialize for Signals {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self)
    }
}

impl fmt::Debug for Signals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self).finish()
    }
}
