//! Turning Consul's replies into what templates see.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::{Map, Value as Json, json};
use stepclock::Cx;

use super::Lookup;
use super::query::Body;
use crate::render::inputs::Answer;
use crate::text::printable;

/// A body up to this size is read in less time than a thread takes to wake.
const SMALL_BYTES: usize = 16 * 1024;

/// Reads a body with `read`. A missing key is an empty list.
pub(super) async fn parse<T: Send + 'static>(
    cx: &Cx,
    body: Body,
    read: fn(&[u8]) -> serde_json::Result<T>,
) -> stepclock::Result<Result<T, String>> {
    let parsed = match body {
        Err(reason) => return Ok(Err(reason)),
        Ok(None) => read(b"[]"),
        Ok(Some(body)) if body.len() <= SMALL_BYTES => read(&body),
        Ok(Some(body)) => cx.io(blocking::unblock(move || read(&body))).await?,
    };
    Ok(parsed.map_err(|error| {
        let error = error.to_string();
        format!("cannot read Consul's answer: {}", printable(&error))
    }))
}

/// Keys, and the value of each that is text.
pub(super) struct Tree(BTreeMap<String, Option<String>>);

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Pair {
    key: String,
    /// Base64, or null for an empty value.
    value: Option<String>,
}

impl Tree {
    pub(super) fn read(body: &[u8]) -> serde_json::Result<Self> {
        let pairs: Vec<Pair> = serde_json::from_slice(body)?;
        let decoded = pairs.into_iter().map(|Pair { key, value }| {
            let bytes = BASE64_STANDARD.decode(value.unwrap_or_default()).ok();
            (key, bytes.and_then(|bytes| String::from_utf8(bytes).ok()))
        });
        Ok(Self(decoded.collect()))
    }

    pub(super) fn answer(&self, lookup: Lookup, name: &str) -> Answer {
        let found = match lookup {
            Lookup::Folder => self.folder(name),
            _ => (self.0.get_key_value(name).map(text)).transpose(),
        };
        match found {
            Ok(Some(json)) => Answer::Found(Arc::new(json)),
            Ok(None) => Answer::Absent,
            Err(reason) => Answer::Unusable(reason.into()),
        }
    }

    /// Leaves out the keys that only mark a folder, as Consul's web interface makes them.
    fn folder(&self, prefix: &str) -> Result<Option<Json>, String> {
        let mut keys = Map::new();
        let from = (Bound::Included(prefix), Bound::Unbounded);
        for entry @ (key, _) in self.0.range::<str, _>(from) {
            match key.strip_prefix(prefix) {
                None => break,
                Some(_) if key.ends_with('/') => {}
                Some(rest) => drop(keys.insert(rest.to_owned(), text(entry)?)),
            }
        }
        Ok((!keys.is_empty()).then_some(keys.into()))
    }
}

fn text((key, value): (&String, &Option<String>)) -> Result<Json, String> {
    let value = value.as_deref().map(Json::from);
    value.ok_or_else(|| format!("the value of \"{key}\" is not UTF-8"))
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Instance {
    node: Node,
    service: Service,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Node {
    node: String,
    address: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Service {
    #[serde(rename = "ID")]
    id: String,
    service: String,
    address: Option<String>,
    port: Option<i64>,
    tags: Option<Vec<String>>,
    meta: Option<BTreeMap<String, String>>,
}

/// Only what a template can see is kept, so that a check's new output is no change.
pub(super) fn instances(body: &[u8]) -> serde_json::Result<Answer> {
    let mut all: Vec<Instance> = serde_json::from_slice(body)?;
    if all.is_empty() {
        return Ok(Answer::Absent);
    }
    all.sort_by(|a, b| (&a.node.node, &a.service.id).cmp(&(&b.node.node, &b.service.id)));
    let shown = all.into_iter().map(|Instance { node, service }| {
        let address = service.address.filter(|address| !address.is_empty());
        json!({
            "id": service.id,
            "name": service.service,
            "node": node.node,
            "address": address.unwrap_or(node.address),
            "port": service.port.unwrap_or_default(),
            "tags": service.tags.unwrap_or_default(),
            "meta": service.meta.unwrap_or_default(),
        })
    });
    Ok(Answer::Found(Arc::new(shown.collect())))
}
