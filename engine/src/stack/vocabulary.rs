//! The keys that make a map a function call.

use super::function::Function;
use super::node::Node;

#[derive(Clone, Copy, Debug)]
pub(super) enum Word {
    GetParam,
    GetResource,
    GetAttr,
    GetFile,
    Ref,
    If,
    Plain(Function),
}

pub(super) const WORDS: &[(&str, Word)] = &[
    ("get_param", Word::GetParam),
    ("get_resource", Word::GetResource),
    ("get_attr", Word::GetAttr),
    ("get_file", Word::GetFile),
    ("str_replace", Word::Plain(Function::StrReplace)),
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

const UNSUPPORTED: &[&str] = &[
    "list_concat_unique",
    "make_url",
    "map_replace",
    "resource_facade",
    "str_replace_strict",
    "str_replace_vstrict",
    "yaql",
    "Fn::Cidr",
    "Fn::ImportValue",
    "Fn::Length",
    "Fn::ResourceFacade",
    "Fn::ToJsonString",
    "Fn::Transform",
];

/// Everyday words, which are data unless they are given a list.
const UNSUPPORTED_WITH_LISTS: &[&str] = &["contains", "digest", "filter"];

pub(super) fn word(key: &str) -> Option<(&'static str, Word)> {
    WORDS.iter().copied().find(|(name, _)| *name == key)
}

pub(super) fn is_unsupported(key: &str, arguments: &Node) -> bool {
    UNSUPPORTED.contains(&key)
        || key.starts_with("Fn::ForEach")
        || (UNSUPPORTED_WITH_LISTS.contains(&key) && arguments.as_list().is_some())
}

/// Whether `key` can only be meant as a function, unlike `if` or `Ref`.
pub(super) fn is_reserved(key: &str) -> bool {
    key.starts_with("Fn::") || (key.contains('_') && word(key).is_some())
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
    let mut names = WORDS.iter().map(|&(name, _)| name);
    names.find(|name| {
        let comparable = name.len().abs_diff(key.len()) <= 1 && is_reserved(name);
        comparable && strsim::osa_distance(&key, &name.to_ascii_lowercase()) <= 1
    })
}
