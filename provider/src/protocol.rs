//! The messages of version 5 of the provider protocol, with only the fields that are used.

use std::collections::BTreeMap;

use prost::Message;

const ERROR: i32 = 1;
const WARNING: i32 = 2;

#[derive(Clone, Message, PartialEq)]
pub(crate) struct DynamicValue {
    #[prost(bytes = "vec", tag = "1")]
    pub(crate) msgpack: Vec<u8>,
}

#[derive(Clone, Message, PartialEq)]
pub(crate) struct Diagnostic {
    #[prost(int32, tag = "1")]
    pub(crate) severity: i32,
    #[prost(string, tag = "2")]
    pub(crate) summary: String,
    #[prost(string, tag = "3")]
    pub(crate) detail: String,
    #[prost(message, optional, tag = "4")]
    pub(crate) attribute: Option<AttributePath>,
}

#[derive(Clone, Message, PartialEq)]
pub(crate) struct AttributePath {
    #[prost(message, repeated, tag = "1")]
    pub(crate) steps: Vec<Step>,
}

#[derive(Clone, Message, PartialEq)]
pub(crate) struct Step {
    #[prost(string, tag = "1")]
    pub(crate) attribute_name: String,
}

#[derive(Clone, Message, PartialEq)]
pub(crate) struct Schema {
    #[prost(message, optional, tag = "2")]
    pub(crate) block: Option<Block>,
}

#[derive(Clone, Message, PartialEq)]
pub(crate) struct Block {
    #[prost(message, repeated, tag = "2")]
    pub(crate) attributes: Vec<Attribute>,
    #[prost(string, tag = "4")]
    pub(crate) description: String,
}

#[derive(Clone, Message, PartialEq)]
pub(crate) struct Attribute {
    #[prost(string, tag = "1")]
    pub(crate) name: String,
    #[prost(bytes = "vec", tag = "2")]
    pub(crate) type_json: Vec<u8>,
    #[prost(string, tag = "3")]
    pub(crate) description: String,
    #[prost(bool, tag = "4")]
    pub(crate) required: bool,
    #[prost(bool, tag = "5")]
    pub(crate) optional: bool,
    #[prost(bool, tag = "6")]
    pub(crate) computed: bool,
    #[prost(bool, tag = "7")]
    pub(crate) sensitive: bool,
}

#[derive(Clone, Message, PartialEq)]
pub(crate) struct SchemaResponse {
    #[prost(message, optional, tag = "1")]
    pub(crate) provider: Option<Schema>,
    #[prost(btree_map = "string, message", tag = "2")]
    pub(crate) resources: BTreeMap<String, Schema>,
}

#[derive(Clone, Message, PartialEq)]
pub(crate) struct PrepareRequest {
    #[prost(message, optional, tag = "1")]
    pub(crate) config: Option<DynamicValue>,
}

#[derive(Clone, Message, PartialEq)]
pub(crate) struct ConfigureRequest {
    #[prost(message, optional, tag = "2")]
    pub(crate) config: Option<DynamicValue>,
}

/// To validate a config, or to read a state.
#[derive(Clone, Message, PartialEq)]
pub(crate) struct ResourceRequest {
    #[prost(string, tag = "1")]
    pub(crate) type_name: String,
    #[prost(message, optional, tag = "2")]
    pub(crate) value: Option<DynamicValue>,
}

#[derive(Clone, Message, PartialEq)]
pub(crate) struct UpgradeRequest {
    #[prost(string, tag = "1")]
    pub(crate) type_name: String,
    #[prost(int64, tag = "2")]
    pub(crate) version: i64,
    #[prost(message, optional, tag = "3")]
    pub(crate) raw_state: Option<RawState>,
}

#[derive(Clone, Message, PartialEq)]
pub(crate) struct RawState {
    #[prost(bytes = "vec", tag = "1")]
    pub(crate) json: Vec<u8>,
}

/// To plan from the proposed state, or to apply the planned one.
#[derive(Clone, Message, PartialEq)]
pub(crate) struct ChangeRequest {
    #[prost(string, tag = "1")]
    pub(crate) type_name: String,
    #[prost(message, optional, tag = "2")]
    pub(crate) prior: Option<DynamicValue>,
    #[prost(message, optional, tag = "3")]
    pub(crate) next: Option<DynamicValue>,
}

/// For a validation, or a configuration.
#[derive(Clone, Message, PartialEq)]
pub(crate) struct Verdict {
    #[prost(message, repeated, tag = "1")]
    pub(crate) diagnostics: Vec<Diagnostic>,
}

/// For a prepared config, an upgrade, a read or an import.
#[derive(Clone, Message, PartialEq)]
pub(crate) struct ValueResponse {
    #[prost(message, optional, tag = "1")]
    pub(crate) value: Option<DynamicValue>,
    #[prost(message, repeated, tag = "2")]
    pub(crate) diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, Message, PartialEq)]
pub(crate) struct PlanResponse {
    #[prost(message, optional, tag = "1")]
    pub(crate) planned: Option<DynamicValue>,
    #[prost(message, repeated, tag = "2")]
    pub(crate) requires_replace: Vec<AttributePath>,
    #[prost(message, repeated, tag = "4")]
    pub(crate) diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, Message, PartialEq)]
pub(crate) struct ApplyResponse {
    #[prost(message, optional, tag = "1")]
    pub(crate) state: Option<DynamicValue>,
    #[prost(message, repeated, tag = "3")]
    pub(crate) diagnostics: Vec<Diagnostic>,
}

impl Diagnostic {
    pub(crate) fn error(summary: impl Into<String>, detail: impl Into<String>) -> Self {
        Self {
            severity: ERROR,
            summary: summary.into(),
            detail: detail.into(),
            attribute: None,
        }
    }

    pub(crate) fn warning(summary: impl Into<String>, detail: impl Into<String>) -> Self {
        Self {
            severity: WARNING,
            ..Self::error(summary, detail)
        }
    }

    /// An error that the host shows at the attribute.
    pub(crate) fn invalid(attribute: &str, detail: impl Into<String>) -> Self {
        Self {
            attribute: Some(AttributePath::of(attribute)),
            ..Self::error(format!("Invalid {attribute}"), detail)
        }
    }
}

impl AttributePath {
    pub(crate) fn of(attribute: &str) -> Self {
        Self {
            steps: vec![Step {
                attribute_name: attribute.to_owned(),
            }],
        }
    }
}

impl Schema {
    pub(crate) fn new(description: &str, attributes: Vec<Attribute>) -> Self {
        Self {
            block: Some(Block {
                attributes,
                description: description.to_owned(),
            }),
        }
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.block
            .iter()
            .flat_map(|block| &block.attributes)
            .map(|it| it.name.as_str())
    }
}

/// The types of attributes, as the host writes them.
pub(crate) const TEXT: &str = r#""string""#;
pub(crate) const NUMBER: &str = r#""number""#;
pub(crate) const TRUTH: &str = r#""bool""#;
pub(crate) const TEXT_LIST: &str = r#"["list","string"]"#;
pub(crate) const TEXT_MAP: &str = r#"["map","string"]"#;

impl Attribute {
    fn new(name: &str, type_json: &str, description: &str) -> Self {
        Self {
            name: name.to_owned(),
            type_json: type_json.into(),
            description: description.to_owned(),
            ..Self::default()
        }
    }

    pub(crate) fn required(name: &str, type_json: &str, description: &str) -> Self {
        Self {
            required: true,
            ..Self::new(name, type_json, description)
        }
    }

    pub(crate) fn optional(name: &str, type_json: &str, description: &str) -> Self {
        Self {
            optional: true,
            ..Self::new(name, type_json, description)
        }
    }

    pub(crate) fn computed(name: &str, type_json: &str, description: &str) -> Self {
        Self {
            computed: true,
            ..Self::new(name, type_json, description)
        }
    }

    pub(crate) fn sensitive(self) -> Self {
        Self {
            sensitive: true,
            ..self
        }
    }
}
