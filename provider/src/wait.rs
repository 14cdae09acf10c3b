//! `stepclock_wait`: what it takes, and what a change of it has to wait for.

mod report;
pub(crate) mod run;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use rmpv::Value;
use stepclock_resources::resource::Seconds;
use stepclock_resources::text::printable;
use stepclock_resources::wait::{Signal, Token};

use crate::object::{Object, is_known, unknown};
use crate::protocol::{Attribute, Diagnostic, NUMBER, Schema, TEXT, TEXT_LIST, TEXT_MAP, TRUTH};
use crate::settings::token_of;

pub(crate) const TYPE: &str = "stepclock_wait";

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(3600);

pub(crate) fn schema() -> Schema {
    Schema::new(
        "Holds the apply until machines have reported success.",
        vec![
            Attribute::required("url", TEXT, "The url of a stepclock_handle.").sensitive(),
            Attribute::optional(
                "expect",
                TEXT_LIST,
                "The ids that must report. A change waits only for the new ones.",
            ),
            Attribute::optional(
                "signals",
                NUMBER,
                "In place of expect: how many successes are needed.",
            ),
            Attribute::optional(
                "triggers",
                TEXT_MAP,
                "A change of these makes it wait for all again.",
            ),
            Attribute::optional(
                "timeout",
                TEXT,
                "Such as 10m. The default is 1h, and 0 is never.",
            ),
            Attribute::optional("tolerate", NUMBER, "How many may fail."),
            Attribute::computed("data", TEXT_MAP, "The data of each success, by its id."),
            Attribute::computed("complete", TRUTH, "False after a wait that has failed."),
        ],
    )
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Senders {
    Ids(Vec<String>),
    Count(usize),
}

/// A wait whose settings are all known.
pub(crate) struct Wait {
    pub(crate) token: Token,
    senders: Senders,
    triggers: Value,
    timeout: Duration,
    tolerated: usize,
}

/// A wait as an apply has left it.
pub(crate) struct Past {
    wait: Wait,
    data: BTreeMap<String, String>,
    pub(crate) is_complete: bool,
}

/// What an apply has to do for a wait.
pub(crate) struct Work {
    /// The successes that stand.
    carried: BTreeMap<String, String>,
    /// None if there is nobody to wait for.
    awaited: Option<Senders>,
    tolerated: usize,
}

fn whole_number(config: &Object, name: &str, least: usize) -> Result<Option<usize>, Diagnostic> {
    let value = config.get(name);
    if value.is_nil() || !is_known(value) {
        return Ok(None);
    }
    let number = value
        .as_u64()
        .and_then(|it| usize::try_from(it).ok())
        .filter(|&it| it >= least);
    number.map(Some).ok_or_else(|| {
        Diagnostic::invalid(name, format!("It must be a whole number, from {least} up."))
    })
}

fn check_ids(ids: &[Value]) -> Result<(), String> {
    if ids.is_empty() {
        return Err("It is empty, so the wait would pass without hearing from anyone. For no machines, give the wait a count of 0.".into());
    }
    let mut seen = HashSet::new();
    for id in ids.iter().filter(|id| is_known(id)) {
        let id = id
            .as_str()
            .filter(|it| !it.is_empty())
            .ok_or("An id is null or empty.")?;
        if id.trim() != id {
            return Err(format!(
                "The id \"{}\" begins or ends with white space.",
                printable(id)
            ));
        }
        if !seen.insert(id) {
            return Err(format!(
                "The id \"{}\" is there twice, so one machine would answer for two.",
                printable(id)
            ));
        }
    }
    Ok(())
}

impl Wait {
    /// Checks what is known of it. None while a part is not.
    pub(crate) fn read(config: &Object) -> Result<Option<Self>, Diagnostic> {
        let token = config.text("url").map(|url| {
            token_of(url).ok_or_else(|| {
                Diagnostic::invalid("url", "It must be the url of a stepclock_handle.")
            })
        });
        let token = token.transpose()?;
        let count = whole_number(config, "signals", 1)?;
        let tolerated = whole_number(config, "tolerate", 0)?.unwrap_or(0);
        let timeout = config
            .text("timeout")
            .map(str::parse::<Seconds>)
            .transpose();
        let timeout = timeout.map_err(|_| {
            Diagnostic::invalid("timeout", "It must be a duration, such as 90s or 10m.")
        })?;
        let ids = config.get("expect").as_array();
        if let Some(ids) = ids {
            check_ids(ids).map_err(|detail| Diagnostic::invalid("expect", detail))?;
            if tolerated >= ids.len() {
                return Err(Diagnostic::invalid(
                    "tolerate",
                    "It must be less than the number of ids in expect.",
                ));
            }
        }
        if ids.is_some() && count.is_some() {
            return Err(Diagnostic::invalid(
                "signals",
                "Give either expect or signals, not both.",
            ));
        }
        if config.get("expect").is_nil() && config.get("signals").is_nil() {
            return Err(Diagnostic::invalid(
                "expect",
                "Give expect, with the ids of the machines, or else signals.",
            ));
        }

        if ![
            "url", "expect", "signals", "triggers", "timeout", "tolerate",
        ]
        .iter()
        .all(|name| is_known(config.get(name)))
        {
            return Ok(None);
        }
        let ids = ids.map(|ids| {
            Senders::Ids(
                ids.iter()
                    .filter_map(Value::as_str)
                    .map(str::to_owned)
                    .collect(),
            )
        });
        Ok(token
            .zip(ids.or(count.map(Senders::Count)))
            .map(|(token, senders)| Self {
                token,
                senders,
                triggers: sorted(config.get("triggers")),
                timeout: match timeout {
                    Some(Seconds(Duration::ZERO)) => Duration::MAX,
                    given => given.map_or(DEFAULT_TIMEOUT, |it| it.0),
                },
                tolerated,
            }))
    }

    /// Whether an id always means the same machine, so that a signal from an earlier apply counts.
    /// With `triggers`, a new machine may have the id of an old one.
    pub(crate) fn knows_machines_by_id(&self) -> bool {
        let has_triggers = self.triggers.as_map().is_some_and(|it| !it.is_empty());
        matches!(self.senders, Senders::Ids(_)) && !has_triggers
    }

    /// Whether what the other one has heard can count for this one.
    fn continues(&self, other: &Self) -> bool {
        let has_ids = |wait: &Self| matches!(wait.senders, Senders::Ids(_));
        self.token == other.token
            && self.triggers == other.triggers
            && (self.senders == other.senders || (has_ids(self) && has_ids(other)))
    }

    pub(crate) fn work_after(&self, past: Option<&Past>) -> Work {
        let past = past.filter(|past| self.continues(&past.wait));
        let mut work = Work {
            carried: BTreeMap::new(),
            awaited: Some(self.senders.clone()),
            tolerated: self.tolerated,
        };
        match (&self.senders, past) {
            (
                Senders::Ids(ids),
                Some(
                    past @ Past {
                        wait:
                            Wait {
                                senders: Senders::Ids(old),
                                ..
                            },
                        ..
                    },
                ),
            ) => {
                let successes = ids
                    .iter()
                    .filter_map(|id| Some((id.clone(), past.data.get(id)?.clone())));
                work.carried = successes.collect();
                let pending = Vec::from_iter(
                    ids.iter()
                        .filter(|id| !work.carried.contains_key(*id))
                        .cloned(),
                );
                let old = HashSet::<&String>::from_iter(old);
                let were_tolerated = past.is_complete
                    && pending.len() <= self.tolerated
                    && pending.iter().all(|id| old.contains(id));
                let is_settled = pending.is_empty() || were_tolerated;
                // The old machines alone must not satisfy a wait for new ones.
                work.tolerated = self.tolerated.min(pending.len().saturating_sub(1));
                work.awaited = (!is_settled).then_some(Senders::Ids(pending));
            }
            // Of a count that was not reached, nobody can tell which machines are still there.
            (Senders::Count(_), Some(past)) if past.is_complete => {
                work.carried.clone_from(&past.data);
                work.awaited = None;
            }
            _ => {}
        }
        work
    }
}

/// A state file and a plan may have the keys of a map in different orders.
fn sorted(map: &Value) -> Value {
    let mut entries = map.as_map().cloned().unwrap_or_default();
    entries.sort_by(|a, b| a.0.as_str().cmp(&b.0.as_str()));
    Value::Map(entries)
}

impl Past {
    pub(crate) fn read(state: &Object) -> Option<Self> {
        let entries = state.get("data").as_map().into_iter().flatten();
        Some(Self {
            wait: Wait::read(state).ok()??,
            data: entries
                .filter_map(|(id, data)| Some((id.as_str()?.to_owned(), data.as_str()?.to_owned())))
                .collect(),
            is_complete: state.get("complete").as_bool() == Some(true),
        })
    }

    pub(crate) fn token(&self) -> &Token {
        &self.wait.token
    }

    /// The successes of a wait that has failed, as far as a later apply can use them.
    pub(crate) fn successes_to_keep(&self) -> Vec<Signal> {
        if self.is_complete || !self.wait.knows_machines_by_id() {
            return Vec::new();
        }
        let signal = |(id, data): (&String, &String)| Signal::success().id(id).data(data.as_str());
        self.data.iter().map(signal).collect()
    }

    /// Whether it has failed, and `wait` takes its place.
    pub(crate) fn is_retried_by(&self, wait: &Wait) -> bool {
        let shares_an_id = match (&wait.senders, &self.wait.senders) {
            (Senders::Ids(ids), Senders::Ids(_)) => ids.iter().any(|id| self.data.contains_key(id)),
            _ => false,
        };
        !self.is_complete && wait.continues(&self.wait) && shares_an_id
    }
}

impl Work {
    pub(crate) fn has_to_wait(&self) -> bool {
        self.awaited.is_some()
    }

    /// The state of a wait that could not begin.
    pub(crate) fn left_undone(&self, planned: Object) -> Object {
        with_result(planned, &self.carried, false)
    }
}

fn with_result(config: Object, data: &BTreeMap<String, String>, is_complete: bool) -> Object {
    let entries = data
        .iter()
        .map(|(id, data)| (id.as_str().into(), data.as_str().into()));
    config
        .with("data", Value::Map(entries.collect()))
        .with("complete", is_complete)
}

/// Gives the planned state, and the attributes whose change needs a new wait.
pub(crate) fn plan(
    prior: Option<&Object>,
    proposed: Object,
) -> Result<(Object, Vec<&'static str>), Diagnostic> {
    let wait = Wait::read(&proposed)?;
    let mut replacing = Vec::new();
    if let Some(prior) = prior {
        let token = |object: &Object| object.text("url").and_then(token_of);
        let triggers = proposed.get("triggers");
        let changes = [
            ("url", token(prior) != token(&proposed)),
            ("signals", prior.get("signals") != proposed.get("signals")),
            (
                "triggers",
                !is_known(triggers) || sorted(prior.get("triggers")) != sorted(triggers),
            ),
        ];
        replacing.extend(changes.into_iter().filter(|it| it.1).map(|it| it.0));
    }
    let work = wait.map(|wait| wait.work_after(prior.and_then(Past::read).as_ref()));
    let planned = match work.filter(|work| !work.has_to_wait()) {
        Some(work) => with_result(proposed, &work.carried, true),
        None => proposed.with("data", unknown()).with("complete", true),
    };
    Ok((planned, replacing))
}
