//! Coercing properties.

use serde_json::{Value as Json, json};
use stepclock_resources::resource::{Kind, Property, Schema, Value};

fn coerced(schema: &Schema, props: Json) -> Result<Json, Vec<String>> {
    match schema.coerce(Value::from(props).as_map().unwrap()) {
        Ok(props) => Ok(Value::from(props).reveal()),
        Err(mismatches) => Err(mismatches.iter().map(ToString::to_string).collect()),
    }
}

fn command() -> Schema {
    let line = Kind::Either(vec![Kind::String, Kind::list(Kind::String)]);
    Schema::new("")
        .property(Property::new("command", line, ""))
        .property(Property::new("script", Kind::String, ""))
        .property(Property::new("env", Kind::map(Kind::String), ""))
        .property(
            Property::new("timeout", Kind::Duration, "")
                .default("1m")
                .range(1.0, f64::INFINITY),
        )
        .exactly_one_of(["command", "script"])
}

#[test]
fn a_scalar_becomes_what_its_kind_says() {
    for (kind, given, expected) in [
        (Kind::Integer, Value::from(" 3"), json!(3)),
        (Kind::Integer, json!(3.0).into(), json!(3)),
        (Kind::Number, "1.5".into(), json!(1.5)),
        (Kind::Boolean, "Off".into(), json!(false)),
        (Kind::Duration, "1m500ms".into(), json!(60.5)),
        (
            Kind::String,
            Value::from(420).spelled("0644"),
            json!("0644"),
        ),
        (Kind::String, Value::from(true).spelled("on"), json!("on")),
    ] {
        assert_eq!(kind.coerce(&given).unwrap().reveal(), expected, "{kind}");
    }
}

#[test]
fn a_scalar_that_does_not_fit_is_refused() {
    for (kind, given) in [
        (Kind::Integer, json!(1.5)),
        (Kind::Integer, json!("1e400")),
        (Kind::Integer, json!(true)),
        (Kind::Number, json!("NaN")),
        (Kind::Boolean, json!(2)),
        (Kind::Duration, json!(-1)),
        (Kind::Duration, json!(1e30)),
        (Kind::String, json!(null)),
        (Kind::choice(["a"]), json!("A")),
    ] {
        assert!(
            kind.coerce(&given.clone().into()).is_err(),
            "{kind} took {given}"
        );
    }
}

#[test]
fn null_is_left_out_and_defaults_are_coerced() {
    let props = json!({"command": ["echo", 1], "script": null, "timeout": null});
    assert_eq!(
        coerced(&command(), props),
        Ok(json!({"command": ["echo", "1"], "timeout": 60}))
    );
}

#[test]
fn every_mismatch_is_reported_with_its_path() {
    let props =
        json!({"command": ["a", {}], "script": "b", "env": {"A\n": []}, "timeout": 0, "timout": 1});
    assert_eq!(
        coerced(&command(), props).unwrap_err(),
        [
            "timout: unknown property",
            "command.1: must be a string, not a map",
            r"env.A\n: must be a string, not a list",
            "timeout: must be at least 1, not 0",
            r#"give only one of "command" and "script""#,
        ]
    );
    assert_eq!(
        coerced(&command(), json!({})).unwrap_err(),
        [r#"missing property "command" or "script""#]
    );
}

#[test]
fn a_secret_stays_one_and_no_mismatch_quotes_it() {
    let pin =
        Property::new("pin", Kind::Integer, "").check(|value| Err(value.reveal().to_string()));
    assert!(
        Kind::Integer
            .coerce(&Value::from("12").secret())
            .unwrap()
            .is_secret()
    );
    for given in ["hunter2", "1234"] {
        let message = pin.clone().secret().coerce(&given.into()).unwrap_err()[0].to_string();
        assert!(!message.contains(given), "{message}");
    }
}

#[test]
fn what_is_not_known_yet_passes() {
    let props = [
        ("command", Value::UNKNOWN),
        ("script", "a".into()),
        ("timeout", Value::UNKNOWN),
    ];
    let props = command().coerce(&props.into_iter().collect()).unwrap();
    assert!(props.get("timeout").unwrap().is_unknown());
}

#[test]
fn a_panic_in_a_check_or_a_refinement_is_a_mismatch() {
    let size = || Property::new("size", Kind::Integer, "");
    let checked = Schema::new("").property(size().check(|_| panic!("no")));
    let refined = Schema::new("").property(size()).refine(|_| panic!("no"));
    for schema in [checked, refined] {
        let mismatches = coerced(&schema, json!({"size": 1})).unwrap_err();
        assert!(
            mismatches[0].ends_with("the type panicked: no"),
            "{mismatches:?}"
        );
    }
}
