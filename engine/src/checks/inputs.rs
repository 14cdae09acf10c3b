//! What resources read beside their properties, as a request records it and a rollback compares it.

use std::path::Path;
use std::sync::Arc;

use stepclock::Cx;
use stepclock_resources::resource::host::Driver;
use stepclock_resources::resource::{Kind, Map, Property, Schema, Types};

use crate::call::Queries;
use crate::state::{InputDigests, Instance, RollbackTarget};
use crate::walk::Resource;

/// The handles that these properties name.
pub(crate) fn named_handles(properties: &[Property], props: &Map) -> Vec<String> {
    let mut found = Vec::new();
    for property in properties {
        let Some(value) = props.get(property.name()) else {
            continue;
        };
        match (property.kind(), value.as_map()) {
            (Kind::Handle, _) => found.extend(value.as_str().map(str::to_owned)),
            (Kind::Object(inner), Some(map)) => found.extend(named_handles(inner, map)),
            _ => {}
        }
    }
    found
}

/// Whether the fingerprint is of outside inputs alone, and not of a token or of signals as well.
pub(super) fn has_plain_fingerprint(schema: &Schema, props: &Map) -> bool {
    !schema.is_handle()
        && !schema.only_waits()
        && named_handles(schema.properties(), props).is_empty()
}

/// The inputs of these instances. A live resource is meant to follow its own, so it has none here.
pub(crate) async fn recorded_inputs(
    cx: &Cx,
    types: &Types,
    queries: &Queries,
    rows: &[Arc<Instance>],
) -> InputDigests {
    let mut digests = InputDigests::new();
    for row in rows {
        let Some((driver, inputs)) = types.driver(&row.type_name).zip(row.latest_inputs()) else {
            continue;
        };
        let digest = if driver.schema().is_live() || inputs.fingerprint.is_none() {
            None
        } else if has_plain_fingerprint(driver.schema(), &inputs.props) {
            inputs.fingerprint.clone()
        } else {
            read(
                cx,
                queries,
                driver,
                &row.id.path,
                &row.placement.folder,
                &inputs.props,
            )
            .await
        };
        if let Some(digest) = digest {
            digests.insert(row.id.path.clone(), digest);
        }
    }
    digests
}

/// Inputs that cannot be read have no digest.
async fn read(
    cx: &Cx,
    queries: &Queries,
    driver: &Driver,
    path: &str,
    folder: &Path,
    props: &Map,
) -> Option<String> {
    let digest = if has_plain_fingerprint(driver.schema(), props) {
        queries.fingerprint(cx, driver, path, folder, props).await
    } else {
        queries.input_digest(cx, driver, path, folder, props).await
    };
    digest.ok().flatten()
}

pub(super) async fn refuse_changed(
    cx: &Cx,
    rollback: &RollbackTarget,
    resource: &Resource<'_>,
) -> stepclock::Result<Option<String>> {
    let place = &resource.node.place;
    let Some((then, number)) = rollback
        .inputs
        .get(&place.path)
        .zip(rollback.to)
        .filter(|_| resource.is_known())
    else {
        return Ok(None);
    };
    let folder = &place.placement.folder;
    let props = &resource.inputs().props;
    let now = read(
        cx,
        resource.queries,
        resource.driver,
        &place.path,
        folder,
        props,
    )
    .await;
    if let Some(interrupt) = cx.interrupt() {
        return Err(interrupt);
    }
    Ok((now.as_ref() != Some(then)).then(|| {
        format!("its inputs are no longer what they were in request {number}, and the history does not hold them; put them back first")
    }))
}
