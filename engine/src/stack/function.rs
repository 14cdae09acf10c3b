//! The functions that compute a value from their arguments alone.

mod argument;
mod collections;
mod logic;
mod repeat;
mod strings;
mod sub;

use stepclock_resources::resource::{Map, Value};

use self::argument::Argument;
pub(super) use self::argument::Stop;
pub(super) use self::collections::select_path;
pub(super) use self::logic::equal;
pub(super) use self::repeat::{Keys, substitute};
pub(super) use self::sub::variables;
use super::budget::Budget;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Function {
    And,
    Base64,
    Equals,
    FindInMap,
    GetAzs,
    ListConcat,
    ListJoin,
    MapMerge,
    MemberListToMap,
    Not,
    Or,
    Repeat,
    Replace,
    Select,
    Split,
    StrReplace,
    Sub,
}

impl Function {
    /// The shape of its arguments, for messages.
    pub(super) fn usage(self) -> &'static str {
        match self {
            Self::And | Self::Or => "[CONDITION, CONDITION, ...]",
            Self::Base64 => "TEXT",
            Self::Equals => "[VALUE, VALUE]",
            Self::FindInMap => "[MAPPING, KEY, KEY]",
            Self::GetAzs => "REGION",
            Self::ListConcat => "[LIST, LIST, ...]",
            Self::ListJoin => "[SEPARATOR, LIST, ...]",
            Self::MapMerge => "[MAP, MAP, ...]",
            Self::MemberListToMap => "[KEY_FIELD, VALUE_FIELD, LIST]",
            Self::Not => "CONDITION",
            Self::Repeat => "{for_each: {PLACEHOLDER: LIST}, template: VALUE}",
            Self::Replace => "[{PLACEHOLDER: VALUE}, TEXT]",
            Self::Select => "[INDEX, LIST] or [KEY, MAP]",
            Self::Split => "[SEPARATOR, TEXT] or [SEPARATOR, TEXT, INDEX]",
            Self::StrReplace => "{template: TEXT, params: {PLACEHOLDER: VALUE}}",
            Self::Sub => "TEXT or [TEXT, {NAME: VALUE}]",
        }
    }

    pub(super) fn call(
        self,
        arguments: &Value,
        mappings: &Map,
        budget: &mut Budget,
    ) -> Result<Value, Stop> {
        let all = Argument::all(arguments);
        // Text made from a secret is secret. The other functions move values with their flags.
        let derived = |value: Value| value.secret_if(arguments.has_secret());
        match self {
            Self::And => logic::decide(all, false),
            Self::Base64 => strings::base64(all, budget).map(derived),
            Self::Equals => logic::equals(all),
            Self::FindInMap => collections::find_in_map(all, mappings, budget),
            Self::GetAzs => strings::zones(all, budget).map(derived),
            Self::ListConcat => collections::concat(all),
            Self::ListJoin => strings::join(all, budget).map(derived),
            Self::MapMerge => collections::merge(all),
            Self::MemberListToMap => collections::members_to_map(all).map(derived),
            Self::Not => Ok((!all.boolean()?).into()),
            Self::Or => logic::decide(all, true),
            Self::Repeat => repeat::repeat(all, budget),
            Self::Replace => {
                let ([params, template], _) = all.positional(0)?;
                strings::replace(template, params, budget).map(derived)
            }
            Self::Select => collections::select(all, budget),
            Self::Split => strings::split(all, budget).map(derived),
            Self::StrReplace => {
                let [template, params] = all.named(["template", "params"], &[])?;
                strings::replace(template, params, budget).map(derived)
            }
            Self::Sub => sub::sub(all, budget).map(derived),
        }
    }
}
