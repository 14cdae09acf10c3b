//! What a group keeps in Consul.
//!
//! `PREFIX/v1-DIGEST/leader` is the lock, and holds a [`Heartbeat`]. Each key under `inputs/` holds
//! an offer. The leader's session holds them all, so they go when it ends.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use sha2::{Digest, Sha256};

use crate::render::Template;
use crate::render::inputs::{Answer, Key, Reading};
use crate::text::hex;

/// Its path has no slash at either end.
#[derive(Clone)]
pub(super) struct Folder(pub(super) String);

impl Folder {
    pub(super) fn new(prefix: &str, template: &Template) -> Self {
        Self(format!(
            "{}/v1-{}",
            prefix.trim_matches('/'),
            digest(&[&template.text])
        ))
    }

    pub(super) fn lock(&self) -> String {
        format!("{}/leader", self.0)
    }

    pub(super) fn inputs(&self) -> String {
        format!("{}/inputs/", self.0)
    }

    pub(super) fn input(&self, key: &Key) -> String {
        self.inputs() + &digest(&[&key.function, &key.name])
    }
}

fn digest(parts: &[&str]) -> String {
    hex(&Sha256::digest(parts.join("\0"))[..16])
}

#[derive(Default, Deserialize, Serialize)]
pub(super) struct Heartbeat {
    /// The leader's time, in milliseconds since 1970.
    time: u64,
    /// It goes up whenever the offers change.
    pub(super) generation: u64,
}

impl Heartbeat {
    pub(super) fn new(now: SystemTime, generation: u64) -> Self {
        let since = now.duration_since(UNIX_EPOCH).unwrap_or_default();
        Self {
            time: since.as_millis() as u64,
            generation,
        }
    }

    pub(super) fn age(&self, now: SystemTime) -> Duration {
        Duration::from_millis(Self::new(now, 0).time.saturating_sub(self.time))
    }
}

#[derive(Deserialize, Serialize)]
struct Offer {
    function: String,
    name: String,
    index: u64,
    /// None if it is absent.
    value: Option<Json>,
}

/// None for what is not offered.
pub(super) fn encode(key: &Key, reading: &Reading) -> Option<Vec<u8>> {
    let value = match &reading.answer {
        _ if reading.is_cut => return None,
        Answer::Found(json) => Some(Json::clone(json)),
        Answer::Absent => None,
        _ => return None,
    };
    let offer = Offer {
        function: key.function.to_string(),
        name: key.name.to_string(),
        index: reading.index,
        value,
    };
    serde_json::to_vec(&offer).ok()
}

pub(super) fn decode(bytes: &[u8]) -> Option<(Key, Reading)> {
    let offer: Offer = serde_json::from_slice(bytes).ok()?;
    let key = Key {
        function: offer.function.into(),
        name: offer.name.into(),
    };
    let answer = offer
        .value
        .map_or(Answer::Absent, |json| Answer::Found(Arc::new(json)));
    Some((
        key,
        Reading {
            answer,
            index: offer.index,
            is_cut: false,
        },
    ))
}
