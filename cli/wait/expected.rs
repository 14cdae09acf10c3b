//! Who is expected to report, and who has.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::num::NonZeroUsize;

use stepclock_resources::wait::{MemoryHandle, Signal, Signals, WaitCondition};

use crate::args::ListenArgs;
use crate::exit::Fatal;

pub(super) struct Expected {
    handle: MemoryHandle,
    /// How many successes complete the wait.
    needed: usize,
    tolerated: usize,
    all_verdicts: bool,
    /// Each expected id, and its place in the order given. Empty if anyone counts.
    places: HashMap<String, usize>,
    /// The expected ids that have not been ticked off, by place.
    missing: BTreeMap<usize, String>,
    /// The places of those among them that have not failed either.
    silent: BTreeSet<usize>,
}

impl Expected {
    /// `None` if no signals are awaited.
    pub(super) fn new(args: &ListenArgs) -> Result<Option<Self>, Fatal> {
        let mut places = HashMap::new();
        for list in &args.expect {
            for id in ids(list).map_err(Fatal::usage)? {
                let place = places.len();
                places.entry(id.to_owned()).or_insert(place);
            }
        }
        let tolerated = args.tolerate.unwrap_or(0);
        let needed = match (args.signals.map(NonZeroUsize::get), places.len()) {
            (None, 0) => return Ok(None),
            (Some(count), 0) => count,
            (_, ids) if tolerated >= ids => {
                return Err(Fatal::usage(format!(
                    "--tolerate is {tolerated}, but --expect names only {ids}, \
                     so no success would be needed"
                )));
            }
            (Some(count), ids) if count != ids - tolerated => {
                let less = match tolerated {
                    0 => String::new(),
                    _ => format!(", of which {tolerated} may fail"),
                };
                return Err(Fatal::usage(format!(
                    "--signals is {count}, but --expect names {ids}{less}; give only one"
                )));
            }
            (_, ids) => ids - tolerated,
        };
        if needed.saturating_add(tolerated) > MemoryHandle::MAX_SIGNALS {
            let most = MemoryHandle::MAX_SIGNALS;
            return Err(Fatal::usage(format!(
                "at most {most} signals can be awaited"
            )));
        }
        let missing = places
            .iter()
            .map(|(id, &place)| (place, id.clone()))
            .collect();
        Ok(Some(Self {
            handle: MemoryHandle::new(),
            needed,
            tolerated,
            all_verdicts: args.all_verdicts,
            silent: (0..places.len()).collect(),
            places,
            missing,
        }))
    }

    pub(super) fn condition(&self) -> WaitCondition<MemoryHandle> {
        let mut condition = WaitCondition::new(self.handle.clone()).count(self.needed);
        if !self.places.is_empty() {
            condition = condition.expect(self.missing());
        }
        if self.all_verdicts {
            condition = condition.all_verdicts();
        }
        condition.tolerate(self.tolerated)
    }

    pub(super) fn tolerated(&self) -> usize {
        self.tolerated
    }

    pub(super) fn waits_for_all_verdicts(&self) -> bool {
        self.all_verdicts
    }

    /// The expected ids that have neither succeeded nor failed.
    pub(super) fn silent(&self) -> impl ExactSizeIterator<Item = &str> {
        self.silent.iter().map(|place| self.missing[place].as_str())
    }

    pub(super) fn signals(&self) -> Signals {
        self.handle.received()
    }

    pub(super) fn needed(&self) -> usize {
        self.needed
    }

    pub(super) fn received(&self) -> usize {
        if self.places.is_empty() {
            return self.signals().counts().successes();
        }
        self.places.len() - self.missing.len()
    }

    pub(super) fn missing(&self) -> impl ExactSizeIterator<Item = &str> {
        self.missing.values().map(String::as_str)
    }

    /// Takes note of a success from this sender, and says whether it is one that counts.
    pub(super) fn tick_off(&mut self, id: Option<&str>) -> bool {
        match id.and_then(|id| self.places.get(id)) {
            Some(place) => {
                self.missing.remove(place);
                self.silent.remove(place);
                true
            }
            None => self.places.is_empty(),
        }
    }

    /// Takes note of a failure from this sender, which replaces any success that it sent before.
    pub(super) fn mark_failed(&mut self, id: Option<&str>) {
        if let Some((id, &place)) = id.and_then(|id| self.places.get_key_value(id)) {
            self.missing.insert(place, id.clone());
            self.silent.remove(&place);
        }
    }
}

/// The ids in `a,b`, or in the lines of a file. A gap between commas is what an unset variable
/// leaves, and passing over it would end the wait one machine early.
fn ids(list: &str) -> Result<Vec<&str>, String> {
    let lines = list.trim_start_matches('\u{feff}').split(['\r', '\n']);
    let lines = lines.filter(|line| !line.trim().is_empty());
    let ids: Vec<_> = lines
        .flat_map(|line| line.split(','))
        .map(str::trim)
        .collect();
    if ids.is_empty() || ids.contains(&"") {
        return Err("--expect has an empty id; is a variable unset, or a comma left over?".into());
    }
    if ids.iter().any(|id| id.len() > Signal::MAX_ID_BYTES) {
        return Err(format!(
            "--expect has an id longer than {} bytes",
            Signal::MAX_ID_BYTES
        ));
    }
    Ok(ids)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_read_as_they_come_from_a_file() {
        for list in ["a,b", "a, b", "a\nb\n", "\u{feff}a\r\n\r\nb\r", "a\rb"] {
            assert_eq!(ids(list), Ok(vec!["a", "b"]), "{list:?}");
        }
    }

    #[test]
    fn an_empty_id_is_refused() {
        for list in ["", " \n", "a,", ",a", "a,,b"] {
            assert!(ids(list).is_err(), "{list:?}");
        }
    }
}
