//! Turning Consul's replies about services and nodes into what templates see.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Map, Value as Json, json};

use super::answers::listing;
use super::selector::Selector;
use crate::render::inputs::Answer;

type Object = Map<String, Json>;

/// The status of an instance with these checks, each given as its id and its status.
pub(in crate::render) fn worst_status<'a>(
    checks: impl Iterator<Item = (&'a str, &'a str)>,
) -> &'static str {
    const FROM_BEST: [&str; 4] = ["passing", "warning", "critical", "maintenance"];
    let mut worst = 0;
    for (id, status) in checks {
        let is_maintenance = id == "_node_maintenance" || id.starts_with("_service_maintenance:");
        let status = if is_maintenance {
            "maintenance"
        } else {
            status
        };
        match FROM_BEST.iter().position(|it| *it == status) {
            Some(place) => worst = worst.max(place),
            None => return "",
        }
    }
    FROM_BEST[worst]
}

fn text(json: &Json) -> &str {
    json.as_str().unwrap_or_default()
}

fn or(json: &Json, default: Json) -> Json {
    if json.is_null() {
        default
    } else {
        json.clone()
    }
}

fn sorted(texts: &Json) -> Json {
    let mut texts = Vec::from_iter(texts.as_array().into_iter().flatten().map(text));
    texts.sort_unstable();
    json!(texts)
}

fn by_name(map: &Json) -> Json {
    json!(BTreeMap::from_iter(map.as_object().into_iter().flatten()))
}

/// The instances that the selector accepts, each with its `Address`, `Tags` and `Status`.
fn accepted(body: &[u8], selector: &Selector) -> serde_json::Result<Vec<Json>> {
    let mut entries = Vec::new();
    for entry in serde_json::from_slice::<Vec<Object>>(body)? {
        let mut entry = Json::Object(entry);
        let checks = entry["Checks"].as_array().into_iter().flatten();
        let status =
            worst_status(checks.map(|check| (text(&check["CheckID"]), text(&check["Status"]))));
        let own_address = Some(text(&entry["Service"]["Address"])).filter(|it| !it.is_empty());
        entry["Address"] = json!(own_address.unwrap_or(text(&entry["Node"]["Address"])));
        entry["Tags"] = sorted(&entry["Service"]["Tags"]);
        entry["Status"] = json!(status);
        if selector.accepts(status) {
            entries.push(entry);
        }
    }
    if selector.near.is_none() {
        entries.sort_by_cached_key(|it| {
            [text(&it["Node"]["Node"]), text(&it["Service"]["ID"])].map(str::to_owned)
        });
    }
    Ok(entries)
}

/// For Go templates.
pub(super) fn whole_instances(body: &[u8], selector: &Selector) -> serde_json::Result<Answer> {
    let mut entries = accepted(body, selector)?;
    let checks = entries
        .iter_mut()
        .filter_map(|entry| entry["Checks"].as_array_mut())
        .flatten();
    for definition in checks.filter_map(|check| check.get_mut("Definition")?.as_object_mut()) {
        for duration in ["Interval", "Timeout", "DeregisterCriticalServiceAfter"] {
            definition.entry(duration).or_insert(json!("0s"));
        }
    }
    Ok(listing(entries))
}

/// Only what a Jinja template can see is kept, so that a check's new output is no change.
pub(super) fn instances(body: &[u8], selector: &Selector) -> serde_json::Result<Answer> {
    let shown = |entry: Json| {
        let service = &entry["Service"];
        let mut shown = json!({
            "id": service["ID"],
            "name": service["Service"],
            "node": entry["Node"]["Node"],
            "address": entry["Address"],
            "port": or(&service["Port"], json!(0)),
            "tags": or(&service["Tags"], json!([])),
            "meta": by_name(&service["Meta"]),
        });
        if !selector.statuses.is_empty() {
            shown["status"] = entry["Status"].clone();
        }
        shown
    };
    Ok(listing(accepted(body, selector)?.into_iter().map(shown)))
}

pub(super) fn services(body: &[u8]) -> serde_json::Result<Answer> {
    let services: BTreeMap<String, Json> = serde_json::from_slice(body)?;
    Ok(listing(services.iter().map(
        |(name, tags)| json!({"name": name, "tags": sorted(tags)}),
    )))
}

fn shown_node(node: &Json) -> Json {
    json!({
        "id": node["ID"],
        "name": node["Node"],
        "address": node["Address"],
        "datacenter": node["Datacenter"],
        "tagged_addresses": node["TaggedAddresses"],
        "meta": node["Meta"],
    })
}

pub(super) fn nodes(body: &[u8], selector: &Selector) -> serde_json::Result<Answer> {
    let mut nodes: Vec<Json> = serde_json::from_slice(body)?;
    if selector.near.is_none() {
        nodes.sort_by_cached_key(|node| {
            [text(&node["Node"]), text(&node["Address"])].map(str::to_owned)
        });
    }
    Ok(listing(nodes.iter().map(shown_node)))
}

/// One that there is not has neither a node nor services.
pub(super) fn node(body: &[u8]) -> serde_json::Result<Answer> {
    let found: Json = serde_json::from_slice(body)?;
    if !found["Node"].is_object() {
        return Ok(Answer::Found(Arc::new(json!({}))));
    }
    let all = found["Services"].as_object().into_iter().flatten();
    let mut services = Vec::from_iter(
        all.map(|(_, service)| service.clone())
            .filter(Json::is_object),
    );
    for service in &mut services {
        service["Tags"] = sorted(&service["Tags"]);
    }
    services.sort_by_cached_key(|it| [text(&it["Service"]), text(&it["ID"])].map(str::to_owned));
    Ok(Answer::Found(Arc::new(
        json!({"Node": shown_node(&found["Node"]), "Services": services}),
    )))
}
