//! Reading signals from bodies.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::json;
use stepclock_resources::wait::{Signal, SignalStatus};

fn read(body: impl AsRef<[u8]>) -> Result<Signal, String> {
    Signal::from_body(body.as_ref()).map_err(|error| error.to_string())
}

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(unit)
        .collect()
}

#[test]
fn no_body_and_an_empty_object_mean_success() {
    for body in [
        "",
        "{}",
        " {\r\n}\r\n",
        r#"{"id": null, "reason": null, "data": null}"#,
    ] {
        assert_eq!(read(body), Ok(Signal::success()), "{body}");
    }
}

#[test]
fn a_body_reads_the_same_however_it_was_saved() {
    let json = "\r\n {\r\n\t\"STATUS\": \"Failure\",\r\n\t\"uniqueID\": \"é😀\"\r\n}\r\n";
    for text in [json, " Status=FAILURE&ID=%C3%A9😀\r\n"] {
        let with_mark = format!("\u{feff}{text}").into_bytes();
        let wide = [u16::to_le_bytes, u16::to_be_bytes].map(|unit| utf16(text, unit));
        for body in [text.into(), with_mark].into_iter().chain(wide) {
            assert_eq!(read(&body), Ok(Signal::failure().id("é😀")), "{body:?}");
        }
    }
}

#[test]
fn data_comes_through_as_it_was_sent() {
    let data = r#"{"z":[1,-2.5,18446744073709551615,null],"a":"\u0000"}"#;
    let signal = read(format!(r#"{{"data":{data}}}"#)).unwrap();
    assert_eq!(signal.given_data().to_string(), data);
    assert_eq!(
        read("data=a+b%26c%3D").unwrap().given_data(),
        &json!("a b&c=")
    );
}

#[test]
fn what_is_not_understood_is_refused_with_its_cause_and_place() {
    let deep = format!(r#"{{"data":{}{}}}"#, "[".repeat(65), "]".repeat(65));
    let bottomless = format!(r#"{{"data":{}"#, "[".repeat(500_000));
    let long_id = format!("id={}", "x".repeat(1025));
    for (body, cause) in [
        (
            r#"{"stauts":"FAILURE"}"#,
            r#"unknown key "stauts" (the keys are status, id, reason and data) at line 1 column 9"#,
        ),
        (
            r#"{"status":"FAILURE","Status":"SUCCESS"}"#,
            r#"key "Status" repeats an earlier one"#,
        ),
        (r#"{"id":"a","UniqueId":"b"}"#, r#"key "UniqueId" repeats"#),
        (
            r#"{"status":"FAILED"}"#,
            r#"status must be SUCCESS, FAILURE or IN_PROGRESS, not "FAILED""#,
        ),
        (r#"{"status":null}"#, "not null"),
        (r#"{"status":""}"#, r#"not """#),
        (r#"{"id":""}"#, "id is empty"),
        (r#"{"id":1.5}"#, "id must be a string or a whole number"),
        ("{\n\"status\": FAILURE}", "line 2 column 11"),
        (r#"{}{"status":"FAILURE"}"#, "trailing characters"),
        (r#"'{"status":"FAILURE"}'"#, "quoted once too often"),
        (r#"[{"status":"FAILURE"}]"#, "is a list"),
        ("FAILURE", r#"the body is "FAILURE""#),
        ("\r\n", "only white space"),
        (
            "--x\r\nContent-Disposition: form-data; name=\"status\"",
            "use -d and not -F",
        ),
        (
            "id=a&stauts=failure",
            r#"field 2 of the form: unknown key "stauts""#,
        ),
        ("status=failure&status=success", "repeats"),
        ("id=a&failure", r#""failure" has no `=`"#),
        ("id=a;status=failure", "separate fields with `&`"),
        ("id=a\nstatus=failure", "separate fields with `&`"),
        ("id=a\n{\"status\":\"FAILURE\"}", "separate fields with `&`"),
        ("id=a\nstatus: failure", "separate fields with `&`"),
        ("id=%ff", "not UTF-8"),
        ("{\0}\0", "bad JSON"),
        (&deep, "more than 64 levels"),
        (&bottomless, "recursion limit"),
        (&long_id, "longer than 1024 bytes"),
    ] {
        let error = read(body).unwrap_err();
        assert!(error.contains(cause), "{body:.80}: {error}");
    }
    assert!(
        read(b"{\"id\":\"caf\xe9\"}")
            .unwrap_err()
            .contains("character 11 is not UTF-8")
    );
}

#[test]
fn a_refusal_repeats_no_token_and_no_control_character() {
    let error = read("\x1b[2J/v1/signal/0123456789abcdef0123456789abcdef").unwrap_err();
    assert!(
        error.starts_with(r#"the body is "\u{1b}[2J/v1/signal/***";"#),
        "{error}"
    );
}

const FAILURES: [&str; 6] = [
    r#"{"status":"FAILURE"}"#,
    r#"{"Status": "FAILURE", "Reason": "no", "UniqueId": "a", "Data": "d"}"#,
    r#"{"id":7,"data":{"k":[1]},"status":"failure"}"#,
    "status=failure",
    "status=failure&id=a",
    "id=a&reason=no&status=FAILURE",
];

/// Where an edit falls, how many bytes it removes, and what it puts there.
fn any_edit() -> impl Strategy<Value = (Index, usize, Vec<u8>)> {
    let mut pieces = vec![
        "", "\"", "&", "=", ",", ";", "{", "}", "\\", "%", "\n", " ", "\0", "{}",
    ];
    pieces.extend([
        "&status=success&",
        r#""status":"SUCCESS","#,
        "\u{feff}",
        "id=",
    ]);
    let text = prop_oneof![
        select(pieces).prop_map(Vec::from),
        prop::collection::vec(any::<u8>(), 1..3)
    ];
    (any::<Index>(), 0..3_usize, text)
}

proptest! {
    #![proptest_config(crate::seeded(20_000))]

    #[test]
    fn arbitrary_bytes_are_refused_in_one_printable_line(body in prop::collection::vec(any::<u8>(), 1..60)) {
        let error = read(&body).unwrap_err();
        prop_assert!(!error.contains(char::is_control), "{error:?}");
    }

    #[test]
    fn a_damaged_body_that_still_says_failure_is_never_a_success(
        body in select(&FAILURES[..]),
        edits in prop::collection::vec(any_edit(), 1..4),
    ) {
        let mut body = Vec::from(body);
        for (at, removed, inserted) in edits {
            let at = at.index(body.len() + 1);
            body.splice(at..body.len().min(at + removed), inserted);
        }
        let text = String::from_utf8_lossy(&body).to_lowercase();
        let is_success = read(&body).is_ok_and(|signal| signal.status() == SignalStatus::Success);
        let says_failure = ["status=failure", r#""status":"failure""#, r#""status": "failure""#];
        prop_assert!(!(is_success && says_failure.iter().any(|words| text.contains(words))), "{text:?}");
    }

    #[test]
    fn any_signal_survives_its_own_json(id in ".{1,20}", reason in "(?s).{0,20}", data in "(?s).{0,20}") {
        let signal = Signal::failure().id(id).reason(reason).data(data);
        prop_assert_eq!(read(serde_json::to_vec(&signal).unwrap()), Ok(signal));
    }
}
