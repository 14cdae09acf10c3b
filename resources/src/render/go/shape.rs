//! Turns JSON into values, and has the types in which consul-template hands out its inputs.

use std::rc::Rc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value as Json};

use self::Shape::{Any, Base64, Bool, Int, List, Text, Uint};
use super::value::{MapKey, Struct, Value};

/// A type of Go.
pub(super) enum Shape {
    Bool,
    Int,
    Uint,
    Text,
    /// A string that the JSON has in base64.
    Base64,
    /// `interface{}`, with numbers as a `json.Number`.
    Any,
    List(&'static Shape),
    Map(&'static Shape),
    /// A name that begins with `*` is that of a pointer, which may be nil.
    Struct(&'static str, &'static [Field]),
}

pub(super) struct Field {
    pub(super) name: &'static str,
    /// Where it is in the JSON of its struct, as a JSON pointer. By default it is under its name.
    source: Option<&'static str>,
    shape: Shape,
    /// Whether `toJSON` leaves it out when it is empty.
    pub(super) omits_empty: bool,
}

const fn field(name: &'static str, shape: Shape) -> Field {
    Field {
        name,
        source: None,
        shape,
        omits_empty: false,
    }
}

const fn from(name: &'static str, source: &'static str, shape: Shape) -> Field {
    Field {
        name,
        source: Some(source),
        shape,
        omits_empty: false,
    }
}

const fn optional(name: &'static str, shape: Shape) -> Field {
    Field {
        name,
        source: None,
        shape,
        omits_empty: true,
    }
}

pub(super) const TEXTS: Shape = List(&Text);
const TEXT_MAP: Shape = Shape::Map(&Text);

pub(super) const PAIR: Shape = Shape::Struct(
    "*dependency.KeyPair",
    &[
        field("Path", Text),
        field("Key", Text),
        field("Value", Base64),
        field("CreateIndex", Uint),
        field("ModifyIndex", Uint),
        field("LockIndex", Uint),
        field("Flags", Uint),
        field("Session", Text),
    ],
);

const CHECK_DEFINITION: Shape = Shape::Struct(
    "api.HealthCheckDefinition",
    &[
        field("Interval", Text),
        field("Timeout", Text),
        field("DeregisterCriticalServiceAfter", Text),
        field("HTTP", Text),
        field("Header", Shape::Map(&TEXTS)),
        field("Method", Text),
        field("Body", Text),
        field("TLSServerName", Text),
        field("TLSSkipVerify", Bool),
        field("TCP", Text),
        field("TCPUseTLS", Bool),
        field("UDP", Text),
        field("GRPC", Text),
        field("OSService", Text),
        field("GRPCUseTLS", Bool),
    ],
);

const CHECK: Shape = Shape::Struct(
    "*api.HealthCheck",
    &[
        field("Node", Text),
        field("CheckID", Text),
        field("Name", Text),
        field("Status", Text),
        field("Notes", Text),
        field("Output", Text),
        field("ServiceID", Text),
        field("ServiceName", Text),
        field("ServiceTags", TEXTS),
        field("Type", Text),
        optional("Namespace", Text),
        optional("Partition", Text),
        field("ExposedPort", Int),
        optional("PeerName", Text),
        field("Definition", CHECK_DEFINITION),
        field("CreateIndex", Uint),
        field("ModifyIndex", Uint),
    ],
);

const TAGGED_ADDRESS: Shape = Shape::Struct(
    "api.ServiceAddress",
    &[field("Address", Text), field("Port", Int)],
);
const WEIGHTS: Shape = Shape::Struct(
    "api.AgentWeights",
    &[field("Passing", Int), field("Warning", Int)],
);

pub(super) const INSTANCES: Shape = List(&Shape::Struct(
    "*dependency.HealthService",
    &[
        from("Node", "/Node/Node", Text),
        from("NodeID", "/Node/ID", Text),
        from("NodeAddress", "/Node/Address", Text),
        from("NodeTaggedAddresses", "/Node/TaggedAddresses", TEXT_MAP),
        from("NodeMeta", "/Node/Meta", TEXT_MAP),
        from("ServiceMeta", "/Service/Meta", TEXT_MAP),
        field("Address", Text),
        from(
            "ServiceTaggedAddresses",
            "/Service/TaggedAddresses",
            Shape::Map(&TAGGED_ADDRESS),
        ),
        from("ID", "/Service/ID", Text),
        from("Name", "/Service/Service", Text),
        field("Tags", TEXTS),
        field("Checks", List(&CHECK)),
        field("Status", Text),
        from("Port", "/Service/Port", Int),
        from("Weights", "/Service/Weights", WEIGHTS),
    ],
));

pub(super) const SERVICES: Shape = List(&Shape::Struct(
    "*dependency.CatalogSnippet",
    &[from("Name", "/name", Text), from("Tags", "/tags", TEXTS)],
));

const NODE: Shape = Shape::Struct(
    "*dependency.Node",
    &[
        from("ID", "/id", Text),
        from("Node", "/name", Text),
        from("Address", "/address", Text),
        from("Datacenter", "/datacenter", Text),
        from("TaggedAddresses", "/tagged_addresses", TEXT_MAP),
        from("Meta", "/meta", TEXT_MAP),
    ],
);

pub(super) const NODES: Shape = List(&NODE);

const NODE_SERVICE: Shape = Shape::Struct(
    "*dependency.CatalogNodeService",
    &[
        field("ID", Text),
        field("Service", Text),
        field("Tags", TEXTS),
        field("Meta", TEXT_MAP),
        field("Port", Int),
        field("Address", Text),
        field("EnableTagOverride", Bool),
    ],
);

pub(super) const CATALOG_NODE: Shape = Shape::Struct(
    "*dependency.CatalogNode",
    &[field("Node", NODE), field("Services", List(&NODE_SERVICE))],
);

const AUTH: Shape = Shape::Struct(
    "*dependency.SecretAuth",
    &[
        from("ClientToken", "/client_token", Text),
        from("Accessor", "/accessor", Text),
        from("Policies", "/policies", TEXTS),
        from("Metadata", "/metadata", TEXT_MAP),
        from("LeaseDuration", "/lease_duration", Int),
        from("Renewable", "/renewable", Bool),
    ],
);

pub(super) const SECRET: Shape = Shape::Struct(
    "*dependency.Secret",
    &[
        from("RequestID", "/request_id", Text),
        from("LeaseID", "/lease_id", Text),
        from("LeaseDuration", "/lease_duration", Int),
        from("Renewable", "/renewable", Bool),
        from("Data", "/data", Shape::Map(&Any)),
        from("Warnings", "/warnings", TEXTS),
        from("Auth", "/auth", AUTH),
        from(
            "WrapInfo",
            "/wrap_info",
            Shape::Struct("*dependency.SecretWrapInfo", &[]),
        ),
    ],
);

pub(super) const CERTIFICATE_TYPE: &str = "dependency.PemEncoded";

pub(super) const CERTIFICATE: Shape = Shape::Struct(
    CERTIFICATE_TYPE,
    &[
        field("Cert", Text),
        field("Key", Text),
        field("CA", Text),
        field("CAChain", TEXTS),
    ],
);

impl Shape {
    /// What the JSON lacks, or has in another form, gets the type's zero.
    pub(super) fn value(&'static self, json: &Json) -> Value {
        match (self, json) {
            (Bool, _) => Value::Bool(json.as_bool().unwrap_or_default()),
            (Int, _) => Value::Int(json.as_i64().unwrap_or_default()),
            (Uint, _) => Value::Uint(json.as_u64().unwrap_or_default()),
            (Text, _) => json.as_str().unwrap_or_default().into(),
            (Base64, _) => BASE64_STANDARD
                .decode(json.as_str().unwrap_or_default())
                .unwrap_or_default()
                .into(),
            (Any, _) => untyped(json, &|number| {
                Value::Number(number.to_string().as_bytes().into())
            }),
            (List(item), Json::Array(items)) => Value::list(items.iter().map(|it| item.value(it))),
            (List(_), _) => Value::nil_list(),
            (Self::Map(item), Json::Object(entries)) => {
                Value::map(keyed(entries, |it| item.value(it)), item.value(&Json::Null))
            }
            (Self::Map(item), _) => Value::nil_map(item.value(&Json::Null)),
            (Self::Struct(name, _), Json::Null) if name.starts_with('*') => Value::NilPointer,
            (Self::Struct(type_name, fields), _) => {
                let read = |field: &'static Field| {
                    let found = field
                        .source
                        .map_or(json.get(field.name), |it| json.pointer(it));
                    (field, field.shape.value(found.unwrap_or(&Json::Null)))
                };
                Value::Struct(Rc::new(Struct {
                    type_name,
                    fields: fields.iter().map(read).collect(),
                }))
            }
        }
    }
}

fn keyed(
    entries: &Map<String, Json>,
    convert: impl Fn(&Json) -> Value,
) -> impl Iterator<Item = (MapKey, Value)> {
    entries
        .iter()
        .map(move |(key, item)| (key.as_bytes().into(), convert(item)))
}

fn untyped(json: &Json, number: &dyn Fn(&serde_json::Number) -> Value) -> Value {
    match json {
        Json::Null => Value::Nil,
        Json::Bool(truth) => Value::Bool(*truth),
        Json::Number(written) => number(written),
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => Value::list(items.iter().map(|it| untyped(it, number))),
        Json::Object(entries) => Value::map(keyed(entries, |it| untyped(it, number)), Value::Nil),
    }
}

/// As `parseJSON` gives it, with every number a float.
pub(super) fn of_parsed(json: &Json) -> Value {
    untyped(json, &|number| {
        Value::Float(number.as_f64().unwrap_or_default())
    })
}

/// What the stack or a source of the user's gives. A whole number is an integer.
pub(super) fn of_given(json: &Json) -> Value {
    untyped(json, &|number| {
        number.as_i64().map_or(
            Value::Float(number.as_f64().unwrap_or_default()),
            Value::Int,
        )
    })
}

pub(super) fn of_variables(variables: &Map<String, Json>) -> Value {
    Value::map(keyed(variables, of_given), Value::Nil)
}
