//! Turning Consul's replies about keys into what templates see.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::{Map, Value as Json, json};
use stepclock::Cx;

use super::Lookup;
use crate::render::inputs::Answer;
use crate::render::server::Reply;
use crate::text::printable;

/// A body up to this size is read in less time than a thread takes to wake.
const SMALL_BYTES: usize = 16 * 1024;

/// Reads a reply's body with `read`. A missing key is an empty list.
pub(super) async fn parse<T: Send + 'static>(
    cx: &Cx,
    reply: Reply,
    read: impl FnOnce(&[u8]) -> serde_json::Result<T> + Send + 'static,
) -> stepclock::Result<Result<T, String>> {
    let parsed = match reply.body {
        _ if reply.status == 404 => read(b"[]"),
        body if body.len() <= SMALL_BYTES => read(&body),
        body => cx.io(blocking::unblock(move || read(&body))).await?,
    };
    Ok(parsed.map_err(|error| {
        let error = error.to_string();
        format!("cannot read Consul's answer: {}", printable(&error))
    }))
}

/// Keys and their values.
pub(super) struct Tree(BTreeMap<String, Vec<u8>>);

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Pair {
    pub(super) key: String,
    /// Base64, or null for an empty value.
    value: Option<String>,
    #[serde(default)]
    pub(super) modify_index: u64,
    pub(super) session: Option<String>,
}

impl Pair {
    pub(super) fn bytes(&self) -> Vec<u8> {
        BASE64_STANDARD
            .decode(self.value.as_deref().unwrap_or_default())
            .unwrap_or_default()
    }
}

impl Tree {
    pub(super) fn read(body: &[u8]) -> serde_json::Result<Self> {
        let pairs: Vec<Pair> = serde_json::from_slice(body)?;
        Ok(Self(
            pairs
                .iter()
                .map(|pair| (pair.key.clone(), pair.bytes()))
                .collect(),
        ))
    }

    pub(super) fn answer(&self, lookup: Lookup, name: &str) -> Answer {
        if lookup == Lookup::Folder {
            return self.folder(name);
        }
        match self.0.get(name) {
            Some(bytes) => match str::from_utf8(bytes) {
                Ok(text) => Answer::Found(Arc::new(text.into())),
                Err(_) => Answer::Binary(bytes.as_slice().into()),
            },
            None => Answer::Absent,
        }
    }

    /// Leaves out the keys that only mark a folder, as Consul's web interface makes them.
    fn folder(&self, prefix: &str) -> Answer {
        let mut keys = Map::new();
        let from = (Bound::Included(prefix), Bound::Unbounded);
        for (key, bytes) in self.0.range::<str, _>(from) {
            match (key.strip_prefix(prefix), str::from_utf8(bytes)) {
                (None, _) => break,
                _ if key.ends_with('/') => {}
                (Some(rest), Ok(text)) => drop(keys.insert(rest.to_owned(), text.into())),
                (Some(_), Err(_)) => {
                    return Answer::Unusable(format!("the value of \"{key}\" is not UTF-8").into());
                }
            }
        }
        if keys.is_empty() {
            return Answer::Absent;
        }
        Answer::Found(Arc::new(keys.into()))
    }
}

/// All that Consul has of each key. `Path` is its whole name, and `Key` what follows the prefix.
pub(super) fn pairs(body: &[u8], prefix: &str) -> serde_json::Result<Answer> {
    let mut pairs: Vec<Map<String, Json>> = serde_json::from_slice(body)?;
    for pair in &mut pairs {
        let path = pair
            .get("Key")
            .and_then(Json::as_str)
            .unwrap_or_default()
            .to_owned();
        let key = path
            .strip_prefix(prefix)
            .unwrap_or(&path)
            .trim_start_matches('/');
        pair.insert("Key".into(), json!(key));
        pair.insert("Path".into(), json!(path));
    }
    Ok(listing(pairs.into_iter().map(Json::Object)))
}

/// An empty one is absent.
pub(super) fn listing(items: impl IntoIterator<Item = Json>) -> Answer {
    let items = Vec::from_iter(items);
    if items.is_empty() {
        return Answer::Absent;
    }
    Answer::Found(Arc::new(items.into()))
}
