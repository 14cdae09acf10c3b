//! `stepclock` with one more type: a volume in a slow, pretend cloud.
//!
//! ```sh
//! cargo run --example plugin -- up -f examples/plugin/stack.yaml
//! ```

mod cloud;
#[cfg(test)]
mod tests;

use std::process::ExitCode;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use stepclock::{Check, Cx, poll};
use stepclock_resources::resource::{
    Attribute, Kind, Previous, Property, Recovered, Resource, ResourceError, Schema, Seconds, Site,
    Types, Updated,
};

use crate::cloud::Cloud;

type Result<T> = std::result::Result<T, ResourceError>;

fn main() -> ExitCode {
    let cloud = Cloud::in_folder(std::env::temp_dir().join("stepclock-pretend-cloud"));
    stepclock_cli::main_with(Types::new().with("Acme::Volume", Volume { cloud }))
}

struct Volume {
    cloud: Cloud,
}

#[derive(Deserialize)]
struct Props {
    size: u64,
    timeout: Seconds,
}

#[derive(Debug, Deserialize, Serialize)]
struct State {
    id: String,
}

impl Resource for Volume {
    type Props = Props;
    type State = State;

    fn schema(&self) -> Schema {
        let size = Property::new("size", Kind::Integer, "Gigabytes.");
        let timeout = Property::new("timeout", Kind::Duration, "How long it may take.");
        Schema::new("A volume in the pretend cloud.")
            .property(size.required().range(1.0, 16_384.0))
            .property(timeout.default("10m").in_place())
            .attribute(Attribute::new("id", "The cloud's name for it."))
            .reference("id")
    }

    async fn create(&self, cx: &Cx, site: &Site, props: Props) -> Result<State> {
        // Labelled with the resource's id, so a repeated order gets the same volume.
        let id = self.cloud.order(cx, site.id(), props.size).await?;
        site.checkpoint(cx, &Some(&id)).await?;
        self.finish(cx, site, id, props).await
    }

    async fn update(
        &self,
        _: &Cx,
        _: &Site,
        _: Props,
        previous: Previous<Props, State>,
    ) -> Result<Updated<State>> {
        Ok(Updated::InPlace(previous.state)) // only the timeout changes in place
    }

    async fn delete(&self, cx: &Cx, site: &Site, _: Props, _: Option<State>) -> Result<()> {
        self.cloud.destroy(cx, site.id()).await
    }

    async fn recover(&self, cx: &Cx, site: &Site, props: Props) -> Result<Recovered<State>> {
        match site.last_checkpoint()?.flatten() {
            Some(id) => self.finish(cx, site, id, props).await.map(Recovered::Done),
            None => Ok(Recovered::Redo),
        }
    }
}

impl Volume {
    /// Waits for an ordered volume. If that fails, times out or is cancelled, it leaves none.
    async fn finish(&self, cx: &Cx, site: &Site, id: String, props: Props) -> Result<State> {
        let check = || async {
            Ok(match self.cloud.progress(cx, &id).await? {
                100 => Check::Ready(()),
                percent => Check::not_yet(format!("{id} is {percent}% ready")),
            })
        };
        let waited = poll(Duration::from_secs(1), check).timeout(props.timeout.0);
        if let Err(error) = waited.run(cx).await {
            site.checkpoint(cx, &None::<String>).await?;
            return Err(match cx.shield(self.cloud.destroy(cx, site.id())).await {
                Ok(()) => error.into(),
                Err(later) => ResourceError::new(format!("{error}; {id} is left: {later}")),
            });
        }
        Ok(State { id })
    }
}
