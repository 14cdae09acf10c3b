//! The built-in types, each called alone through its driver.

use std::time::Duration;

use serde_json::{Value as Json, json};
use stepclock::{FakeClock, TaskRunner};
use stepclock_resources::resource::testing::TestSite;
use stepclock_resources::resource::{Attempt, ResourceError, Value};
use stepclock_resources::types::standard;
use stepclock_resources::wait::Signal;

fn create_at(site: &TestSite, name: &str, props: Json) -> Result<(Json, Duration), ResourceError> {
    let (types, clock) = (standard(), FakeClock::new());
    let driver = types.driver(name).unwrap();
    let props = driver.schema().coerce(Value::from(props).as_map().unwrap());
    let props = props.map_err(|mismatches| ResourceError::new(&mismatches[0]))?;
    let state = TaskRunner::with_clock(clock.clone(), async |cx| {
        driver
            .create(cx, &site.site(cx, Attempt::First), &props)
            .await
    })
    .run()?;
    Ok((state, clock.elapsed()))
}

fn value(name: &str, props: Json) -> Result<Json, String> {
    let created = create_at(&TestSite::new("it"), name, props);
    created
        .map(|(state, _)| state["value"].clone())
        .map_err(|error| error.to_string())
}

#[test]
fn a_value_is_converted_to_its_type() {
    for (kind, given, expected) in [
        ("string", json!(3), json!("3")),
        ("number", json!("3"), json!(3)),
        ("boolean", json!("yes"), json!(true)),
        ("comma_delimited_list", json!("a,b"), json!(["a", "b"])),
        ("json", json!(r#"{"a": 1}"#), json!({"a": 1})),
    ] {
        assert_eq!(
            value("OS::Heat::Value", json!({"type": kind, "value": given})),
            Ok(expected)
        );
    }
    let refusal = value("OS::Heat::Value", json!({"type": "number", "value": "x"}));
    assert_eq!(refusal.unwrap_err(), r#"value: must be a number, not "x""#);
}

#[test]
fn a_random_string_has_its_length_and_its_minimums_in_no_fixed_place() {
    let props = json!({
        "length": 12,
        "character_classes": [{"class": "octdigits", "min": 9}],
        "character_sequences": [{"sequence": "é!", "min": 2}],
    });
    let site = TestSite::new("it");
    let strings = [(); 20].map(|()| {
        create_at(&site, "OS::Heat::RandomString", props.clone())
            .unwrap()
            .0
    });
    let strings = strings
        .each_ref()
        .map(|state| state["value"].as_str().unwrap());
    for string in strings {
        let (digits, others) = (
            string.matches(|c: char| c.is_digit(8)),
            string.matches(['é', '!']),
        );
        assert!(
            matches!(
                (digits.count(), others.count(), string.chars().count()),
                (9, 3, 12) | (10, 2, 12)
            ),
            "{string}"
        );
    }
    assert!(strings.iter().any(|string| string.starts_with(['é', '!'])));
}

#[test]
fn a_random_string_is_letters_and_digits_unless_it_says_otherwise() {
    let string =
        |props| value("OS::Heat::RandomString", props).map(|v| v.as_str().unwrap().to_owned());
    let plain = string(json!({})).unwrap();
    assert!(plain.len() == 32 && plain.chars().all(|c| c.is_ascii_alphanumeric()));
    assert!(
        string(json!({"sequence": "digits"}))
            .unwrap()
            .chars()
            .all(|c| c.is_ascii_digit())
    );
    let cramped = json!({"length": 2, "character_classes": [{"min": 3}]});
    assert_eq!(
        string(cramped).unwrap_err(),
        "length: must be at least 3, the sum of the minimums"
    );
    assert!(string(json!({"character_classes": []})).is_err());
}

#[test]
fn a_delay_lasts_its_minimum_and_some_of_its_jitter() {
    let site = TestSite::new("it");
    let pause = |props| {
        create_at(&site, "OS::Heat::Delay", props)
            .unwrap()
            .1
            .as_secs_f64()
    };
    assert_eq!(pause(json!({"min_wait": "2m"})), 120.0);
    assert_eq!(pause(json!({"min_wait": 9, "actions": ["DELETE"]})), 0.0);
    let pauses =
        [(); 8].map(|()| pause(json!({"min_wait": 10, "max_jitter": 3, "jitter_multiplier": 2})));
    assert!(pauses.iter().all(|pause| (10.0..=16.0).contains(pause)) && pauses[0] != pauses[1]);
}

#[test]
fn the_curl_command_of_a_handle_needs_no_quoting() {
    let site = TestSite::new("ready");
    let url = site.handle("ready").url().to_owned();
    let (state, _) = create_at(&site, "OS::Heat::WaitConditionHandle", json!({})).unwrap();
    assert_eq!(state["curl_cli"], format!("curl -fsS -X POST {url}"));
}

#[test]
fn the_data_of_a_condition_is_json_as_python_writes_it() {
    let site = TestSite::new("wait");
    site.signal(
        "ready",
        Signal::success().data(json!({"a": [1, null], "b": "\u{1f600}\n\""})),
    );
    let props = json!({"handle": "ready", "timeout": 1});
    let (state, _) = create_at(&site, "OS::Heat::WaitCondition", props).unwrap();
    assert_eq!(
        state["data"],
        r#"{"1": {"a": [1, null], "b": "\ud83d\ude00\n\""}}"#
    );
    assert_eq!(state["signals"]["1"]["a"], json!([1, null]));
}

#[test]
fn the_timeout_of_a_condition_is_from_a_second_to_twelve_hours() {
    for timeout in [0, 43_201] {
        let refusal = value(
            "OS::Heat::WaitCondition",
            json!({"handle": "h", "timeout": timeout}),
        );
        assert_eq!(
            refusal.unwrap_err(),
            format!("timeout: must be from 1 to 43200, not {timeout}")
        );
    }
}
