//! The functions that need no resource and no parameter, only the values of their arguments.

mod argument;
mod cidr;
mod collections;
mod digest;
mod logic;
mod membership;
mod repeat;
mod strings;
mod sub;
mod url;

use stepclock_resources::resource::{Map, Value};

use self::argument::Argument;
pub(super) use self::argument::Stop;
pub(super) use self::collections::select_path;
pub(super) use self::logic::equal;
pub(super) use self::repeat::{Keys, substitute};
pub(super) use self::strings::Strictness;
pub(super) use self::sub::variables;
use super::binding::Binding;
use super::budget::Budget;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Function {
    And,
    Base64,
    Cidr,
    Contains,
    Digest,
    EachMemberEquals,
    EachMemberIn,
    Equals,
    Filter,
    FindInMap,
    GetAzs,
    HasMember,
    ImportValue,
    Length,
    ListConcat,
    ListConcatUnique,
    ListJoin,
    MakeUrl,
    MapMerge,
    MapReplace,
    MemberListToMap,
    Not,
    Or,
    Repeat,
    Replace,
    Select,
    Split,
    StrReplace(Strictness),
    Sub,
    ToJsonString,
}

impl Function {
    /// The shape of its arguments, for messages.
    pub(super) fn usage(self) -> &'static str {
        match self {
            Self::And | Self::Or => "[CONDITION, CONDITION, ...]",
            Self::Base64 => "TEXT",
            Self::Equals => "[VALUE, VALUE]",
            Self::Cidr => "[BLOCK, COUNT, HOST_BITS]",
            Self::Contains => "[VALUE, LIST]",
            Self::Digest => "[ALGORITHM, TEXT]",
            Self::EachMemberEquals | Self::HasMember => "[LIST, TEXT]",
            Self::EachMemberIn => "[LIST, LIST]",
            Self::Filter => "[UNWANTED_VALUES, LIST]",
            Self::ImportValue => "NAME",
            Self::Length => "LIST",
            Self::MakeUrl => "{scheme, username, password, host, port, path, query, fragment}",
            Self::MapReplace => "[MAP, {keys: {OLD: NEW}, values: {OLD: NEW}}]",
            Self::ToJsonString => "MAP or LIST",
            Self::FindInMap => "[MAPPING, KEY, KEY] or [MAPPING, KEY, KEY, {DefaultValue: VALUE}]",
            Self::GetAzs => "REGION",
            Self::ListConcat | Self::ListConcatUnique => "[LIST, LIST, ...]",
            Self::ListJoin => "[SEPARATOR, LIST, ...]",
            Self::MapMerge => "[MAP, MAP, ...]",
            Self::MemberListToMap => "[KEY_FIELD, VALUE_FIELD, LIST]",
            Self::Not => "CONDITION",
            Self::Repeat => "{for_each: {PLACEHOLDER: LIST}, template: VALUE}",
            Self::Replace => "[{PLACEHOLDER: VALUE}, TEXT]",
            Self::Select => "[INDEX, LIST] or [KEY, MAP]",
            Self::Split => "[SEPARATOR, TEXT] or [SEPARATOR, TEXT, INDEX]",
            Self::StrReplace(_) => "{template: TEXT, params: {PLACEHOLDER: VALUE}}",
            Self::Sub => "TEXT or [TEXT, {NAME: VALUE}]",
        }
    }

    /// There is no binding while a file is checked by itself.
    pub(super) fn call(
        self,
        arguments: &Value,
        mappings: &Map,
        binding: Option<&Binding>,
        budget: &mut Budget,
    ) -> Result<Value, Stop> {
        let all = Argument::all(arguments);
        // Text made from a secret is secret. The other functions move values with their flags.
        let derived = |value: Value| value.secret_if(arguments.has_secret());
        match self {
            Self::And => logic::decide(all, false),
            Self::Base64 => strings::base64(all, budget).map(derived),
            Self::Cidr => cidr::cidr(all, budget).map(derived),
            Self::Contains => membership::contains(all),
            Self::Digest => digest::digest(all).map(derived),
            Self::EachMemberEquals => membership::each_member_equals(all),
            Self::EachMemberIn => membership::each_member_in(all),
            Self::Equals => logic::equals(all),
            Self::Filter => membership::filter(all),
            Self::FindInMap => collections::find_in_map(all, mappings, budget),
            Self::GetAzs => strings::zones(all, budget).map(derived),
            Self::HasMember => membership::has_member(all),
            Self::ImportValue => import(all, binding, budget),
            Self::Length => Ok(all.list()?.len().into()),
            Self::ListConcat => collections::concat(all),
            Self::ListConcatUnique => membership::concat_unique(all),
            Self::ListJoin => strings::join(all, budget).map(derived),
            Self::MakeUrl => url::make_url(all, budget).map(derived),
            Self::MapMerge => collections::merge(all),
            Self::MapReplace => collections::replace_in_map(all, budget),
            Self::MemberListToMap => collections::members_to_map(all).map(derived),
            Self::Not => Ok((!all.boolean()?).into()),
            Self::Or => logic::decide(all, true),
            Self::Repeat => repeat::repeat(all, budget),
            Self::Replace => {
                let ([params, template], _) = all.positional(0)?;
                strings::replace(template, params, Strictness::Lenient, budget).map(derived)
            }
            Self::Select => collections::select(all, budget),
            Self::Split => strings::split(all, budget).map(derived),
            Self::StrReplace(strictness) => {
                let [template, params] = all.named(["template", "params"], &[])?;
                strings::replace(template, params, strictness, budget).map(derived)
            }
            Self::Sub => sub::sub(all, binding, budget).map(derived),
            Self::ToJsonString => strings::to_json(all, budget).map(derived),
        }
    }
}

fn import(
    name: Argument<'_>,
    binding: Option<&Binding>,
    budget: &mut Budget,
) -> Result<Value, Stop> {
    if name.value.is_secret() {
        return Err(name.bad("the name of an import cannot be made from a secret".to_owned()));
    }
    let text = (!name.value.is_unknown())
        .then(|| name.text())
        .transpose()?;
    let found = binding.ok_or(Stop::Unknown)?.import(text.as_deref());
    let value = found.map_err(|reason| name.bad(reason))?;
    budget.take(&value, 0)?;
    Ok(value)
}
