//! The parameters that every template has, with values that make sense on one machine.

use std::collections::BTreeMap;

use stepclock_resources::resource::Value;

pub(super) const REGION: &str = "AWS::Region";

pub(super) const NAMES: &[&str] = &[
    "OS::stack_name",
    "OS::stack_id",
    "OS::project_id",
    "AWS::StackName",
    "AWS::StackId",
    REGION,
    "AWS::AccountId",
    "AWS::Partition",
    "AWS::URLSuffix",
    "AWS::NotificationARNs",
];

/// The stack's name, and the values that the user gave instead of ours.
#[derive(Debug)]
pub(super) struct Pseudo {
    pub(super) stack_name: String,
    pub(super) overrides: BTreeMap<String, String>,
}

impl Pseudo {
    /// Whether it would be a cloud's to say, and the user has not given it.
    pub(super) fn is_placeholder(&self, name: &str) -> bool {
        matches!(name, REGION | "AWS::AccountId" | "OS::project_id")
            && !self.overrides.contains_key(name)
    }

    /// The value of one of [`NAMES`] in the nested template at `path`, which is empty at the top.
    pub(super) fn value(&self, name: &str, path: &str) -> Value {
        let or = |local| self.overrides.get(name).map_or(local, String::as_str);
        let nested = |separator: &str| {
            let parts = [or(&self.stack_name)]
                .into_iter()
                .chain(path.split_terminator('/'));
            Value::from(parts.collect::<Vec<_>>().join(separator))
        };
        match name {
            "OS::stack_name" | "AWS::StackName" => nested("-"),
            "OS::stack_id" | "AWS::StackId" => nested("/"),
            "AWS::AccountId" => or("000000000000").into(),
            "AWS::Partition" => or("aws").into(),
            "AWS::URLSuffix" => or("localhost").into(),
            "AWS::NotificationARNs" => {
                let topics = or("").split_terminator(',').map(Value::from);
                topics.collect::<Vec<_>>().into()
            }
            _ => or("local").into(),
        }
    }
}
