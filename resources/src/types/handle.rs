//! Wait condition handles.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use stepclock::Cx;

use super::Dialect;
use crate::resource::{
    Attribute, Previous, Recovered, Resource, ResourceError, Schema, Site, Updated,
};

pub(super) struct Handle(pub(super) Dialect);

#[derive(Deserialize, Serialize)]
pub(super) struct State {
    endpoint: String,
    token: String,
    curl_cli: String,
}

impl Resource for Handle {
    type Props = IgnoredAny;
    type State = State;

    fn schema(&self) -> Schema {
        let schema = Schema::new("Collects signals for a wait condition.");
        let schema = schema.handle().waits_only();
        let endpoint = Attribute::new("endpoint", "The URL that takes signals.").secret();
        let token = Attribute::new("token", "The secret in that URL.").secret();
        let curl = "A curl command that signals success, or whatever body is added to it.";
        match self.0 {
            Dialect::Aws => schema.reference(endpoint),
            Dialect::Heat => schema
                .attribute(endpoint)
                .attribute(token)
                .attribute(Attribute::new("curl_cli", curl).secret()),
        }
    }

    async fn create(&self, _: &Cx, site: &Site, _: IgnoredAny) -> Result<State, ResourceError> {
        let mailbox = site.own_mailbox()?;
        Ok(State {
            endpoint: mailbox.url().to_owned(),
            token: mailbox.token().to_owned(),
            curl_cli: curl_command(mailbox.url()),
        })
    }

    async fn update(
        &self,
        cx: &Cx,
        site: &Site,
        props: IgnoredAny,
        _: Previous<IgnoredAny, State>,
    ) -> Result<Updated<State>, ResourceError> {
        self.create(cx, site, props).await.map(Updated::InPlace)
    }

    async fn recover(
        &self,
        _: &Cx,
        _: &Site,
        _: IgnoredAny,
    ) -> Result<Recovered<State>, ResourceError> {
        Ok(Recovered::Redo)
    }

    /// Where the listener is. When that moves, the handle keeps its signals and gets a new URL.
    async fn fingerprint(
        &self,
        _: &Cx,
        site: &Site,
        _: IgnoredAny,
    ) -> Result<Option<String>, ResourceError> {
        let mailbox = site.own_mailbox().ok();
        Ok(mailbox.map(|mailbox| mailbox.url().replace(mailbox.token(), "")))
    }
}

/// It has no quotes, so it means the same pasted into a script as expanded from a variable.
fn curl_command(url: &str) -> String {
    let mut command = "curl -fsS -X POST".to_owned();
    if url.contains("://127.0.0.1:") {
        command += " --noproxy 127.0.0.1";
    }
    if url.contains('[') {
        command += " --globoff";
    }
    format!("{command} {url}")
}
