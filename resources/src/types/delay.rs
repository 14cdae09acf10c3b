//! `OS::Heat::Delay`.

use std::time::Duration;

use serde::Deserialize;
use stepclock::Cx;

use super::time_left;
use crate::resource::{
    Kind, Previous, Property, Recovered, Resource, ResourceError, Schema, Seconds, Site, Updated,
    Value,
};

pub(super) struct Delay;

#[derive(Deserialize)]
pub(super) struct Props {
    min_wait: Seconds,
    max_jitter: f64,
    jitter_multiplier: Seconds,
    actions: Vec<String>,
}

impl Resource for Delay {
    type Props = Props;
    type State = ();

    fn schema(&self) -> Schema {
        let least = Property::new("min_wait", Kind::Duration, "The shortest pause.");
        let jitter = "At most this many multipliers are added, at random.";
        let jitter = Property::new("max_jitter", Kind::Number, jitter).range(0.0, f64::INFINITY);
        let unit = Property::new("jitter_multiplier", Kind::Duration, "The unit of jitter.");
        let actions = Kind::list(Kind::choice(["CREATE", "DELETE", "SUSPEND", "RESUME"]));
        let actions = Property::new("actions", actions, "The actions that pause.");
        Schema::new("Pauses between what it depends on and what depends on it.")
            .property(least.default(0).in_place())
            .property(jitter.default(0).in_place())
            .property(unit.default(1).in_place())
            .property(actions.default(vec![Value::from("CREATE")]).in_place())
            .waits_only()
    }

    async fn create(&self, cx: &Cx, site: &Site, props: Props) -> Result<(), ResourceError> {
        pause(cx, site, &props, "CREATE").await
    }

    async fn update(
        &self,
        _: &Cx,
        _: &Site,
        _: Props,
        _: Previous<Props, ()>,
    ) -> Result<Updated<()>, ResourceError> {
        Ok(Updated::InPlace(()))
    }

    async fn delete(
        &self,
        cx: &Cx,
        site: &Site,
        props: Props,
        _: Option<()>,
    ) -> Result<(), ResourceError> {
        pause(cx, site, &props, "DELETE").await
    }

    async fn recover(&self, _: &Cx, _: &Site, _: Props) -> Result<Recovered<()>, ResourceError> {
        Ok(Recovered::Redo)
    }
}

async fn pause(cx: &Cx, site: &Site, props: &Props, action: &str) -> Result<(), ResourceError> {
    if !props.actions.iter().any(|listed| listed == action) {
        return Ok(());
    }
    // The key is random, and a crash keeps it: so it keeps the jitter too.
    let draw = site.key().get(..8).map(|hex| u32::from_str_radix(hex, 16));
    let share = f64::from(draw.and_then(Result::ok).unwrap_or(0)) / f64::from(u32::MAX);
    let jitter = props.jitter_multiplier.0.as_secs_f64() * props.max_jitter * share;
    let jitter = Duration::try_from_secs_f64(jitter).unwrap_or(Duration::MAX);
    let whole = props.min_wait.0.saturating_add(jitter);
    cx.note(format!("pausing for {whole:.1?}"));
    Ok(cx.sleep(time_left(cx, site, whole)).await?)
}
