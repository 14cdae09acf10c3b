//! `Local::Probe`.

use std::collections::BTreeMap;
use std::fmt::Display;

use blocking::unblock;
use serde::Deserialize;
use stepclock::Cx;

use super::{Strings, limit};
use crate::command::keeper::Keeper;
use crate::http::{Client, Header, Statuses};
use crate::probe::{Probe, Probes, Target};
use crate::resource::{
    Kind, Map, Mismatch, Previous, Property, Recovered, Resource, ResourceError, Schema, Seconds,
    Site, Updated, Value,
};
use crate::types::time_left;

pub(super) struct LocalProbe(pub(super) Keeper);

#[derive(Deserialize)]
pub(super) struct Props {
    target: Strings,
    timeout: Seconds,
    interval: Option<Seconds>,
    once: bool,
    gone: bool,
    contains: Option<String>,
    status: Option<Strings>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    no_redirect: bool,
    ca_file: Option<String>,
    insecure: bool,
}

impl Resource for LocalProbe {
    type Props = Props;
    type State = ();

    fn schema(&self) -> Schema {
        let flag = |name, about| Property::new(name, Kind::Boolean, about).default(false);
        let target = "HOST:PORT, an HTTP, PostgreSQL or Redis URL, unix:///PATH, file:PATH or cmd:LINE; or a list of them.";
        let timeout = "How long to wait; 0 is for ever.";
        let interval = "A fixed pause between checks.";
        let contains = "Text that the body of a URL, or a file, must contain.";
        let status = "The HTTP statuses that mean ready, such as 200, 2xx or 200-399.";
        let headers = "HTTP headers to send.";
        let schema = Schema::new("Waits until ports, URLs, sockets, files or commands are ready.");
        [
            Property::new("target", Strings::kind(), target)
                .required()
                .check(|targets| check_each(targets, str::parse::<Target>)),
            Property::new("timeout", Kind::Duration, timeout).default(60),
            Property::new("interval", Kind::Duration, interval).range(0.001, f64::INFINITY),
            flag("once", "Check once, and fail if a target is not ready."),
            flag("gone", "Wait for the targets to go away."),
            Property::new("contains", Kind::String, contains),
            Property::new("status", Strings::kind(), status)
                .check(|statuses| check_each(statuses, str::parse::<Statuses>)),
            Property::new("headers", Kind::map(Kind::String), headers).check(check_headers),
            flag("no_redirect", "Do not follow HTTP redirects."),
            Property::new(
                "ca_file",
                Kind::String,
                "A PEM file of certificates to trust.",
            ),
            flag("insecure", "Do not verify the server's certificate."),
        ]
        .map(Property::in_place)
        .into_iter()
        .fold(schema, Schema::property)
        .refine(refuse_idle_options)
        .waits_only()
    }

    async fn create(&self, cx: &Cx, site: &Site, props: Props) -> Result<(), ResourceError> {
        let probes = props.probes(site, &self.0, props.client(cx, site).await?)?;
        let timeout = time_left(cx, site, limit(props.timeout));
        let is_ready = if props.once {
            cx.timeout(timeout, probes.check(cx)).await
        } else {
            cx.timeout(timeout, probes.wait(cx)).await.map(|()| true)
        };
        if is_ready.map_err(ResourceError::new)? {
            return Ok(());
        }
        let pending = probes.states().into_iter().filter(|it| !it.is_ready());
        let pending: Vec<_> = pending.map(|state| state.to_string()).collect();
        let unmet = if props.gone { "not gone" } else { "not ready" };
        Err(ResourceError::new(format!(
            "{unmet}: {}",
            pending.join(", ")
        )))
    }

    async fn update(
        &self,
        cx: &Cx,
        site: &Site,
        props: Props,
        _: Previous<Props, ()>,
    ) -> Result<Updated<()>, ResourceError> {
        self.create(cx, site, props).await.map(Updated::InPlace)
    }

    async fn recover(&self, _: &Cx, _: &Site, _: Props) -> Result<Recovered<()>, ResourceError> {
        Ok(Recovered::Redo)
    }
}

impl Props {
    async fn client(&self, cx: &Cx, site: &Site) -> Result<Client, ResourceError> {
        let client = Client::new();
        match self
            .ca_file
            .as_ref()
            .map(|file| site.stack_folder().join(file))
        {
            Some(file) => {
                let trusting = cx.io(unblock(move || client.ca_file(file))).await?;
                trusting.map_err(ResourceError::new)
            }
            None if self.insecure => Ok(client.insecure()),
            None => Ok(client),
        }
    }

    fn probes(
        &self,
        site: &Site,
        keeper: &Keeper,
        client: Client,
    ) -> Result<Probes, ResourceError> {
        let statuses = self
            .status
            .as_ref()
            .map(|it| it.as_slice().join(",").parse());
        let statuses: Option<Statuses> = statuses.transpose().map_err(ResourceError::new)?;
        let probe = |target: &String| {
            let mut probe = Probe::new(target.parse().map_err(ResourceError::new)?)
                .attached(keeper)
                .cwd(site.stack_folder().join("."))
                .contains(self.contains.as_deref().unwrap_or_default())
                .status(statuses.clone().unwrap_or_default())
                .client(client.clone());
            for (name, value) in &self.headers {
                probe = probe.header(Header::new(name, value).map_err(ResourceError::new)?);
            }
            if let Some(Seconds(interval)) = self.interval {
                probe = probe.interval(interval);
            }
            if self.no_redirect {
                probe = probe.no_redirect();
            }
            Ok(if self.gone { probe.gone() } else { probe })
        };
        self.target.as_slice().iter().map(probe).collect()
    }
}

fn texts(value: &Value) -> impl Iterator<Item = &str> {
    value.parts().chain([value]).filter_map(Value::as_str)
}

pub(super) fn check_each<T, E: Display>(
    value: &Value,
    parse: fn(&str) -> Result<T, E>,
) -> Result<(), String> {
    texts(value).next().ok_or("is empty")?;
    texts(value).try_for_each(|text| parse(text).map(drop).map_err(|error| error.to_string()))
}

fn check_headers(headers: &Value) -> Result<(), String> {
    let mut headers = headers.as_map().into_iter().flat_map(Map::iter);
    headers.try_for_each(|(name, value)| {
        let header = Header::new(name, value.as_str().unwrap_or_default());
        header.map(drop).map_err(|error| error.to_string())
    })
}

/// A condition that no target checks would pass for one that was met.
fn refuse_idle_options(props: &mut Map) -> Result<(), Mismatch> {
    let targets = props.get("target").into_iter().flat_map(texts);
    let targets: Vec<Target> = targets.filter_map(|text| text.parse().ok()).collect();
    let has_url = targets.iter().any(Target::is_http);
    let has_text = has_url || targets.iter().any(Target::is_file);
    let is_on = |flag| props.get(flag).and_then(Value::as_bool) == Some(true);
    let is_blank = props.get("contains").and_then(Value::as_str) == Some("");
    let needs_url = "needs an http:// or https:// target";
    let faults = [
        ("contains", is_blank, "is empty"),
        ("contains", !has_text, "needs a URL or a file: target"),
        ("status", !has_url, needs_url),
        ("headers", !has_url, needs_url),
        ("interval", is_on("once"), "cannot go with once"),
        ("ca_file", is_on("insecure"), "cannot go with insecure"),
    ];
    let mut faults = faults.into_iter();
    match faults.find(|&(name, is_fault, _)| is_fault && props.contains_key(name)) {
        Some((name, _, fault)) => Err(Mismatch::new(fault).under(name)),
        None => Ok(()),
    }
}
