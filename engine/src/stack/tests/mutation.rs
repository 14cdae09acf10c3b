//! Stack files damaged at random: whatever they hold, they run or are refused at a position.

use crate::stack::Bundle;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::fixture::{run, samples};

const MAIN: &str = r#"heat_template_version: 2021-04-16
parameters:
  n: {type: number, default: 2, constraints: [{range: {min: 0, max: 9}}, {modulo: {step: 2, offset: 0}}]}
  key: {type: string, hidden: true, default: "é-1", constraints: [allowed_pattern: '(?!x).+']}
  site: {type: json, default: {hosts: [a, b]}}
mappings: {m: {a: {b: c}}}
conditions:
  some: {not: {equals: [{get_param: n}, 0]}}
  both: !And [!Condition some, true]
resources:
  ready: {type: OS::Heat::WaitConditionHandle}
  wait:
    type: OS::Heat::WaitCondition
    condition: both
    properties: {handle: {get_resource: ready}, timeout: 5m}
  base: &base
    type: Test::Echo
    properties:
      text: {str_replace: {template: {get_file: boot.sh}, params: {KEY: {get_param: key}}}}
      value: {repeat: {for_each: {H: {get_param: [site, hosts]}}, template: {H: [H, 1]}}}
  copy: {<<: *base, depends_on: [base]}
  group:
    type: OS::Heat::ResourceGroup
    properties:
      count: {get_param: n}
      resource_def: {type: Acme::Server, properties: {name: "w%index%"}}
outputs:
  a: {value: {list_join: [",", {get_attr: [group, name]}, {str_split: ["-", x-y]}]}}
  b: {value: !Sub ["${n} ${base.text} ${v}", {v: !FindInMap [m, a, b]}]}
  c: {value: {map_merge: [{k: {if: [some, !Select [-1, !GetAZs ""]]}}, {get_attr: [copy, value, 0]}]}}
  d: {value: {list_concat: [[{get_attr: [group, resource.0.name]}], [!Base64 x]]}}
  e: {value: {filter: [[a], {list_concat_unique: [[a, b], [{digest: [md5, x]}, {contains: [a, [a]]}]]}]}}
  f: {value: {make_url: {host: h, port: 80, query: {map_replace: [{k: v}, {keys: {k: q}, values: {v: w}}]}}}}
  g: {value: {str_replace_vstrict: {template: "K {{resolve:ssm:p}}", params: {K: !ImportValue net}}}}
  h: {value: [{get_attr: [group, attributes, resource.R.text]}, {get_attr: [group, removed_rsrc_list]}]}
"#;

const NESTED: &str = r#"{"Parameters": {"name": {"Type": "String", "MinLength": "1"},
  "Tiers": {"Type": "CommaDelimitedList", "Default": "a,b", "AllowedPattern": "[a-z&&[^x]]\\Q\\E"}},
"Transform": "AWS::LanguageExtensions",
"Mappings": {"M": {"a": {"n": 2}}},
"Rules": {"Known": {"RuleCondition": true, "Assertions": [{"Assert": {"Fn::EachMemberIn": [{"Ref": "Tiers"}, ["a", "b"]]}}]}},
 "Resources": {"R": {"Type": "Test::Echo", "Properties": {"text": {"Ref": "name"}}}},
 "Outputs": {"name": {"Value": {"Fn::GetAtt": ["R", "text"]}, "Export": {"Name": {"Ref": "name"}}},
  "Fn::ForEach::Tiers": ["T", {"Ref": "Tiers"}, {"Net${T}": {"Value": {"Fn::ToJsonString": [
    {"Fn::Cidr": ["10.0.0.0/16", {"Fn::FindInMap": ["M", {"Ref": "T"}, "n", {"DefaultValue": 1}]}, 8]},
    {"Fn::Length": {"Ref": "Tiers"}}, {"Fn::ResourceFacade": "Metadata"}]}}}]}}
"#;

const ENVIRONMENT: &str = "parameters: {n: 4}
parameter_defaults: {name: x}
parameter_merge_strategies: {default: merge, site: deep_merge}
resource_registry:
  {Acme::Server: server.json, 'OS::*': OS::Heat::None, resources: {'b*': {restricted_actions: [replace]}}}
imports: {net: n-1}
dynamic_references: {'ssm:p': v}
";

const WORDS: &[&str] = &[
    "null",
    "[]",
    "{}",
    "''",
    "-1",
    "0",
    "1.5",
    "true",
    "1000000000",
    "-9223372036854775808",
    ".inf",
    "*base",
    "&base",
    "<<",
    "!Ref",
    "!!str",
    "!",
    "stack.yaml",
    "group",
    "base",
    "some",
    "refs",
    "AWS::NoValue",
    "{get_param: key}",
    "{get_attr: [group]}",
    "{if: [false, 1]}",
    "[[a]]",
    "é",
    "😀",
    "\t",
    "\r",
    "\n",
    "\0",
    "\u{feff}",
    "\"",
    "|",
    "? ",
    "- ",
    "---\n",
    "${",
    "{{resolve:",
    "Fn::ForEach::x",
    "#",
];

#[derive(Clone, Debug)]
enum Edit {
    Insert(&'static str),
    Replace(&'static str),
    /// With another token of the same file.
    Swap(Index),
    Delete,
    DeleteLine,
    RepeatLine,
    Truncate,
}

fn edits() -> impl Strategy<Value = Vec<(usize, Index, Edit)>> {
    let edit = prop_oneof![
        2 => select(WORDS).prop_map(Edit::Insert),
        6 => select(WORDS).prop_map(Edit::Replace),
        6 => any::<Index>().prop_map(Edit::Swap),
        2 => select(vec![Edit::Delete, Edit::DeleteLine, Edit::RepeatLine, Edit::Truncate]),
    ];
    vec(
        (select(vec![0, 0, 0, 0, 1, 1, 2]), any::<Index>(), edit),
        1..3,
    )
}

fn apply(text: &mut String, place: Index, edit: &Edit) {
    let is_word = |character: char| character.is_alphanumeric() || "_.-%".contains(character);
    let words: Vec<_> = text
        .split(|character| !is_word(character))
        .filter(|word| !word.is_empty())
        .collect();
    if words.is_empty() {
        return;
    }
    let word = place.get(&words);
    let start = word.as_ptr().addr() - text.as_ptr().addr();
    let end = start + word.len();
    let line = text[..start].rfind('\n').unwrap_or(0)
        ..text[start..].find('\n').map_or(text.len(), |n| start + n);
    let (range, new) = match edit {
        Edit::Insert(new) => (end..end, (*new).to_owned()),
        Edit::Replace(new) => (start..end, (*new).to_owned()),
        Edit::Swap(other) => (start..end, (*other.get(&words)).to_owned()),
        Edit::Delete => (start..text.ceil_char_boundary(end + 1), String::new()),
        Edit::DeleteLine => (line, String::new()),
        Edit::RepeatLine => (line.clone(), text[line].repeat(2)),
        Edit::Truncate => (end..text.len(), String::new()),
    };
    text.replace_range(range, &new);
}

fn sources([main, nested, environment]: &[String; 3]) -> Bundle {
    Bundle::new("stack.yaml", main)
        .file("server.json", nested)
        .file("boot.sh", "start KEY")
        .environment("env.yaml", environment)
}

/// `STEPCLOCK_MUTATIONS` sets how many are tried.
#[test]
fn a_damaged_stack_runs_or_is_refused_at_a_position() {
    let whole = [MAIN, NESTED, ENVIRONMENT].map(str::to_owned);
    assert_eq!(
        run(sources(&whole), &[])
            .unwrap()
            .get("a")
            .unwrap()
            .reveal(),
        "w0,w1,w2,w3,x,y"
    );

    let count = std::env::var("STEPCLOCK_MUTATIONS").map_or(1000, |count| count.parse().unwrap());
    let mut refused = 0;
    for edits in samples(edits(), count) {
        let mut texts = whole.clone();
        for (file, place, edit) in edits {
            apply(&mut texts[file], place, &edit);
        }
        let result = std::panic::catch_unwind(|| run(sources(&texts), &[]));
        let Err(problems) = result.unwrap_or_else(|_| panic!("{}", texts.join("\n"))) else {
            continue;
        };
        refused += 1;
        assert_ne!(problems.iter().len(), 0, "{}", texts.join("\n"));
        for problem in &problems {
            let file = ["stack.yaml", "server.json", "env.yaml"]
                .iter()
                .position(|name| problem.file() == Some(name));
            let lines = file.map(|file| texts[file].split(['\n', '\r']).count());
            assert!(
                problem.line().is_some() && problem.line() <= lines,
                "{problem}\n{}",
                texts.join("\n")
            );
        }
    }
    assert!(
        (count / 2..count).contains(&refused),
        "{refused} of {count} were refused"
    );
}
