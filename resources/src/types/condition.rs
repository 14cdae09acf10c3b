//! Wait conditions.

use std::collections::HashSet;
use std::io;
use std::num::NonZeroUsize;

use serde::{Deserialize, Serialize};
use serde_json::ser::{Formatter, Serializer};
use serde_json::{Map, Value as Json};
use stepclock::Cx;

use super::{Dialect, time_left};
use crate::resource::{
    self, Attribute, Kind, Mismatch, Previous, Property, Recovered, Resource, ResourceError,
    Schema, Seconds, Site, Updated, Value,
};
use crate::wait::{MemoryHandle, WaitCondition};

const MAX_TIMEOUT_SECS: f64 = 43_200.0;

pub(super) struct Condition(pub(super) Dialect);

#[derive(Deserialize)]
pub(super) struct Props {
    #[serde(alias = "Handle")]
    handle: String,
    #[serde(alias = "Timeout")]
    timeout: Seconds,
    #[serde(alias = "Count")]
    count: NonZeroUsize,
    #[serde(default)]
    expect: Vec<String>,
    #[serde(alias = "Tolerate", default)]
    tolerate: usize,
}

#[derive(Deserialize, Serialize)]
#[serde(untagged)]
pub(super) enum State {
    Heat {
        data: String,
        signals: Map<String, Json>,
    },
    Aws {
        #[serde(rename = "Data")]
        data: String,
    },
}

impl Resource for Condition {
    type Props = Props;
    type State = State;

    fn schema(&self) -> Schema {
        let [handle, timeout, count, tolerate, data] = match self.0 {
            Dialect::Heat => ["handle", "timeout", "count", "tolerate", "data"],
            Dialect::Aws => ["Handle", "Timeout", "Count", "Tolerate", "Data"],
        };
        let handle = Property::new(
            handle,
            Kind::Handle,
            "The handle that collects the signals.",
        );
        let schema = Schema::new("Waits until enough signals have succeeded, or one has failed.")
            .waits_for_signals(timeout);
        let timeout = Property::new(timeout, Kind::Duration, "How long to wait.");
        let count = Property::new(count, Kind::Integer, "How many successes to wait for.");
        let count = count
            .default(1)
            .range(1.0, MemoryHandle::MAX_SIGNALS as f64);
        let tolerate = Property::new(tolerate, Kind::Integer, "How many failures to let pass.");
        let tolerate = tolerate.range(0.0, MemoryHandle::MAX_SIGNALS as f64);
        let data = Attribute::new(data, "Each signal's data by its id, as a JSON string.");
        let schema = schema
            .property(handle.required().in_place())
            .property(timeout.required().range(1.0, MAX_TIMEOUT_SECS).in_place())
            .property(count.in_place())
            .property(tolerate.in_place())
            .attribute(data.never_secret());

        let expect = "The ids to wait for, in place of a count.";
        let expect = Property::new("expect", Kind::list(Kind::String), expect);
        let signals = Attribute::new("signals", "Each signal's data by its id, as a map.");
        match self.0 {
            Dialect::Aws => schema,
            Dialect::Heat => schema
                .property(expect.in_place())
                .refine(check_tolerance)
                .attribute(signals.never_secret()),
        }
    }

    async fn create(&self, cx: &Cx, site: &Site, props: Props) -> Result<State, ResourceError> {
        let mut condition = WaitCondition::new(site.mailbox(&props.handle)?)
            .count(props.count.get())
            .tolerate(props.tolerate)
            .timeout(time_left(cx, site, props.timeout.0));
        if !props.expect.is_empty() {
            condition = condition.expect(props.expect);
        }
        let signals = condition.wait(cx).await?.data();
        let data = spaced_json(&signals)?;
        Ok(match self.0 {
            Dialect::Heat => State::Heat { data, signals },
            Dialect::Aws => State::Aws { data },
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

    /// It waits again when its handle is a new one, or a signal has been withdrawn.
    async fn fingerprint(
        &self,
        _: &Cx,
        site: &Site,
        props: Props,
    ) -> Result<Option<String>, ResourceError> {
        let mailbox = site.mailbox(&props.handle)?;
        let (handle, withdrawals) = (tag(mailbox.token()), mailbox.withdrawals());
        Ok(Some(format!(
            "handle {handle:08x}, {withdrawals} withdrawn"
        )))
    }
}

/// A condition that tolerates the failure of every id would succeed with no signal at all.
fn check_tolerance(props: &mut resource::Map) -> Result<(), Mismatch> {
    let expected = props.get("expect").into_iter().flat_map(Value::parts);
    let expected: HashSet<_> = expected.filter_map(Value::as_str).collect();
    let tolerated = props.get("tolerate").and_then(Value::as_u64).unwrap_or(0);
    if !expected.is_empty() && tolerated >= expected.len() as u64 {
        let message = format!(
            "must be less than {}, the number of ids in expect",
            expected.len()
        );
        return Err(Mismatch::new(message).under("tolerate"));
    }
    Ok(())
}

/// Tells tokens apart and gives little of one away. It is stored, so it must never change.
fn tag(token: &str) -> u32 {
    let mix = |tag: u32, byte: u8| tag.wrapping_mul(31).wrapping_add(byte.into());
    token.bytes().fold(0, mix)
}

/// JSON as Python writes it, which scripts made for Heat may count on: a space after each comma
/// and colon, and nothing but ASCII.
fn spaced_json(signals: &Map<String, Json>) -> Result<String, ResourceError> {
    let mut bytes = Vec::new();
    let written = signals.serialize(&mut Serializer::with_formatter(&mut bytes, Spaced));
    written.map_err(ResourceError::new)?;
    String::from_utf8(bytes).map_err(ResourceError::new)
}

struct Spaced;

impl Formatter for Spaced {
    fn begin_array_value<W>(&mut self, writer: &mut W, is_first: bool) -> io::Result<()>
    where
        W: io::Write + ?Sized,
    {
        writer.write_all(if is_first { b"" } else { b", " })
    }

    fn begin_object_key<W>(&mut self, writer: &mut W, is_first: bool) -> io::Result<()>
    where
        W: io::Write + ?Sized,
    {
        self.begin_array_value(writer, is_first)
    }

    fn begin_object_value<W: io::Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        writer.write_all(b": ")
    }

    fn write_string_fragment<W>(&mut self, writer: &mut W, fragment: &str) -> io::Result<()>
    where
        W: io::Write + ?Sized,
    {
        fragment.encode_utf16().try_for_each(|unit| match unit {
            ..0x7f => writer.write_all(&[unit as u8]),
            _ => write!(writer, "\\u{unit:04x}"),
        })
    }
}
