//! The keys that make a map a function call.

use super::function::{Function, Strictness};

#[derive(Clone, Copy, Debug)]
pub(super) enum Word {
    GetParam,
    GetResource,
    GetAttr,
    GetFile,
    Ref,
    If,
    /// With the names of its metadata, its deletion policy and its update policy.
    Facade(&'static [&'static str; 3]),
    /// A function of rules that asks the cloud.
    CloudLookup,
    Plain(Function),
}

/// The parts of a resource that its template can read.
pub(super) const FACADE: [&str; 3] = ["metadata", "deletion_policy", "update_policy"];

/// A near miss of one of these is an error, and so is another key beside one that is [reserved](is_reserved).
const GUARDED: &[(&str, Word)] = &[
    ("get_param", Word::GetParam),
    ("get_resource", Word::GetResource),
    ("get_attr", Word::GetAttr),
    ("get_file", Word::GetFile),
    (
        "str_replace",
        Word::Plain(Function::StrReplace(Strictness::Lenient)),
    ),
    ("str_split", Word::Plain(Function::Split)),
    ("list_join", Word::Plain(Function::ListJoin)),
    ("list_concat", Word::Plain(Function::ListConcat)),
    ("map_merge", Word::Plain(Function::MapMerge)),
    ("repeat", Word::Plain(Function::Repeat)),
    ("if", Word::If),
    ("equals", Word::Plain(Function::Equals)),
    ("not", Word::Plain(Function::Not)),
    ("and", Word::Plain(Function::And)),
    ("or", Word::Plain(Function::Or)),
    ("Ref", Word::Ref),
    ("Fn::GetAtt", Word::GetAttr),
    ("Fn::Join", Word::Plain(Function::ListJoin)),
    ("Fn::Sub", Word::Plain(Function::Sub)),
    ("Fn::Select", Word::Plain(Function::Select)),
    ("Fn::Split", Word::Plain(Function::Split)),
    ("Fn::FindInMap", Word::Plain(Function::FindInMap)),
    ("Fn::Base64", Word::Plain(Function::Base64)),
    ("Fn::GetAZs", Word::Plain(Function::GetAzs)),
    ("Fn::Replace", Word::Plain(Function::Replace)),
    (
        "Fn::MemberListToMap",
        Word::Plain(Function::MemberListToMap),
    ),
    ("Fn::If", Word::If),
    ("Fn::Equals", Word::Plain(Function::Equals)),
    ("Fn::Not", Word::Plain(Function::Not)),
    ("Fn::And", Word::Plain(Function::And)),
    ("Fn::Or", Word::Plain(Function::Or)),
];

/// Released stacks may have these as data, nearly or beside other keys, so neither is an error.
const UNGUARDED: &[(&str, Word)] = &[
    ("contains", Word::Plain(Function::Contains)),
    ("digest", Word::Plain(Function::Digest)),
    ("filter", Word::Plain(Function::Filter)),
    (
        "list_concat_unique",
        Word::Plain(Function::ListConcatUnique),
    ),
    ("make_url", Word::Plain(Function::MakeUrl)),
    ("map_replace", Word::Plain(Function::MapReplace)),
    ("resource_facade", Word::Facade(&FACADE)),
    (
        "str_replace_strict",
        Word::Plain(Function::StrReplace(Strictness::Used)),
    ),
    (
        "str_replace_vstrict",
        Word::Plain(Function::StrReplace(Strictness::UsedAndNotEmpty)),
    ),
    ("Fn::Cidr", Word::Plain(Function::Cidr)),
    ("Fn::Contains", Word::Plain(Function::HasMember)),
    (
        "Fn::EachMemberEquals",
        Word::Plain(Function::EachMemberEquals),
    ),
    ("Fn::EachMemberIn", Word::Plain(Function::EachMemberIn)),
    ("Fn::ImportValue", Word::Plain(Function::ImportValue)),
    ("Fn::Length", Word::Plain(Function::Length)),
    ("Fn::RefAll", Word::CloudLookup),
    (
        "Fn::ResourceFacade",
        Word::Facade(&["Metadata", "DeletionPolicy", "UpdatePolicy"]),
    ),
    ("Fn::ToJsonString", Word::Plain(Function::ToJsonString)),
    ("Fn::ValueOf", Word::CloudLookup),
    ("Fn::ValueOfAll", Word::CloudLookup),
];

pub(super) const UNSUPPORTED: &[&str] = &["yaql", "Fn::Transform"];

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    GUARDED.iter().chain(UNGUARDED).map(|&(name, _)| name)
}

pub(super) fn word(key: &str) -> Option<(&'static str, Word)> {
    GUARDED
        .iter()
        .chain(UNGUARDED)
        .copied()
        .find(|(name, _)| *name == key)
}

/// The functions that are data unless they are given a list.
pub(super) fn everyday_function(key: &str) -> Option<Function> {
    match key {
        "contains" => Some(Function::Contains),
        "digest" => Some(Function::Digest),
        "filter" => Some(Function::Filter),
        _ => None,
    }
}

/// Whether `key` can only be meant as a function, unlike `if` or `Ref`.
pub(super) fn is_reserved(key: &str) -> bool {
    key.starts_with("Fn::") || (key.contains('_') && GUARDED.iter().any(|(name, _)| *name == key))
}

/// The function that `key` is a slip for. Any map might be data, so it must be very near.
pub(super) fn misspelled(key: &str) -> Option<&'static str> {
    match key {
        "get_attribute" => return Some("get_attr"),
        "get_parameter" => return Some("get_param"),
        _ if !(7..=20).contains(&key.len()) => return None,
        _ => {}
    }
    let key = key.to_ascii_lowercase();
    let mut names = GUARDED.iter().map(|&(name, _)| name);
    names.find(|name| {
        let comparable = name.len().abs_diff(key.len()) <= 1 && is_reserved(name);
        comparable && strsim::osa_distance(&key, &name.to_ascii_lowercase()) <= 1
    })
}
