//! A group's `update_policy`: how many of its members change at once.

use std::sync::LazyLock;
use std::time::Duration;

use stepclock_resources::resource::{Kind, Property, Schema, Value};

use super::limits;
use super::properties::Given;
use super::report::Report;

static SCHEMA: LazyLock<Schema> = LazyLock::new(|| {
    let most = limits::RESOURCES as f64;
    let size = Property::new("max_batch_size", Kind::Integer, "").default(1);
    let size = size.range(1.0, f64::INFINITY);
    let pause = Property::new("pause_time", Kind::Duration, "").default(0);
    let in_service = Property::new("min_in_service", Kind::Integer, "").default(0);
    let rolling = vec![size.clone(), pause.clone(), in_service.range(0.0, most)];
    Schema::new("")
        .property(Property::new("rolling_update", Kind::Object(rolling), ""))
        .property(Property::new(
            "batch_create",
            Kind::Object(vec![size, pause]),
            "",
        ))
});

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct UpdatePolicy {
    pub(crate) rolling_update: Option<Batching>,
    pub(crate) batch_create: Option<Batching>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Batching {
    /// At least 1.
    pub(crate) size: usize,
    pub(crate) min_in_service: usize,
    pub(crate) pause: Duration,
}

impl UpdatePolicy {
    /// `None` if a part of it is not known yet, or has been reported as wrong.
    pub(super) fn read(given: &Given<'_>, report: &mut Report) -> Option<Self> {
        let policy = given.coerce("update_policy", &SCHEMA, report);
        policy.values().all(Value::is_fully_known).then(|| Self {
            rolling_update: policy.get("rolling_update").and_then(Batching::of),
            batch_create: policy.get("batch_create").and_then(Batching::of),
        })
    }

    /// As a saved plan has it.
    pub(crate) fn to_json(self) -> serde_json::Map<String, serde_json::Value> {
        let mut json = serde_json::Map::new();
        for (key, batching) in [
            ("rolling_update", self.rolling_update),
            ("batch_create", self.batch_create),
        ] {
            if let Some(batching) = batching {
                let fields = serde_json::json!({
                    "max_batch_size": batching.size,
                    "min_in_service": batching.min_in_service,
                    "pause_time": format!("{:?}", batching.pause),
                });
                json.insert(key.to_owned(), fields);
            }
        }
        json
    }
}

impl Batching {
    fn of(policy: &Value) -> Option<Self> {
        let policy = policy.as_map()?;
        let count = |name| policy.get(name).and_then(Value::as_u64).unwrap_or(0) as usize;
        let pause = policy.get("pause_time")?.as_f64()?;
        Some(Self {
            size: count("max_batch_size").max(1),
            min_in_service: count("min_in_service"),
            pause: Duration::try_from_secs_f64(pause).unwrap_or(Duration::MAX),
        })
    }
}
