//! Wait condition handles.

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use stepclock::Cx;

use super::Dialect;
use crate::resource::{
    Attribute, Kind, Previous, Property, Recovered, Resource, ResourceError, Schema, Site, Updated,
};

pub(super) struct Handle(pub(super) Dialect);

/// Heat's names. Each of them is served by the handle's URL.
const TRANSPORTS: [&str; 6] = [
    "TOKEN_SIGNAL",
    "CFN_SIGNAL",
    "TEMP_URL_SIGNAL",
    "HEAT_SIGNAL",
    "ZAQAR_SIGNAL",
    "NO_SIGNAL",
];

#[derive(Deserialize)]
pub(super) struct Props {
    signal_transport: Option<String>,
}

#[derive(Deserialize, Serialize)]
pub(super) struct State {
    endpoint: String,
    token: String,
    curl_cli: String,
    #[serde(default)]
    signal: String,
}

impl Resource for Handle {
    type Props = Props;
    type State = State;

    fn schema(&self) -> Schema {
        let schema = Schema::new("Collects signals for a wait condition.");
        let schema = schema.handle().waits_only();
        let endpoint = Attribute::new("endpoint", "The URL that takes signals.").secret();
        let token = Attribute::new("token", "The secret in that URL.").secret();
        let curl = "A curl command that signals success, or whatever body is added to it.";
        let transport = Property::new(
            "signal_transport",
            Kind::choice(TRANSPORTS),
            "What `signal` holds. The URL takes signals with any.",
        );
        let signal = "As JSON: the URL under `alarm_url`; null with TOKEN_SIGNAL or no transport; {} with NO_SIGNAL.";
        match self.0 {
            Dialect::Aws => schema.reference(endpoint),
            Dialect::Heat => schema
                .property(transport.in_place())
                .attribute(endpoint)
                .attribute(token)
                .attribute(Attribute::new("curl_cli", curl).secret())
                .attribute(Attribute::new("signal", signal).secret()),
        }
    }

    async fn create(&self, _: &Cx, site: &Site, props: Props) -> Result<State, ResourceError> {
        let mailbox = site.own_mailbox()?;
        Ok(State {
            endpoint: mailbox.url().to_owned(),
            token: mailbox.token().to_owned(),
            curl_cli: curl_command(mailbox.url()),
            signal: match props.signal_transport.as_deref() {
                None | Some("TOKEN_SIGNAL") => "null".to_owned(),
                Some("NO_SIGNAL") => "{}".to_owned(),
                Some(_) => format!(r#"{{"alarm_url": {}}}"#, Json::from(mailbox.url())),
            },
        })
    }

    async fn update(
        &self,
        cx: &Cx,
        site: &Site,
        props: Props,
        _: Previous<Props, State>,
    ) -> Result<Updated<State>, ResourceError> {
        self.create(cx, site, props).await.map(Updated::InPlace)
    }

    async fn recover(&self, _: &Cx, _: &Site, _: Props) -> Result<Recovered<State>, ResourceError> {
        Ok(Recovered::Redo)
    }

    /// Where the listener is. When that moves, the handle keeps its signals and gets a new URL.
    async fn fingerprint(
        &self,
        _: &Cx,
        site: &Site,
        _: Props,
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
