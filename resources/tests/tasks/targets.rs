//! How targets are written.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use stepclock_resources::probe::Target;

fn refusal(text: &str) -> String {
    text.parse::<Target>().expect_err(text).to_string()
}

#[test]
fn every_form_is_taken_and_shown_as_it_was_written() {
    for text in [
        "db:5432",
        "my_db.internal.:1",
        "10.0.0.5:65535",
        "[::1]:80",
        ":8080",
        "tcp://db:5432",
        "tcp:db:5432",
        "tcp://[::1]:5432",
        "http://db",
        "HTTPS://[::1]:8443/a?b=c",
        "unix:///run/app.sock",
        "file:my flag",
        "file:///tmp/flag",
        "cmd:pg_isready -h db",
    ] {
        assert_eq!(text.parse::<Target>().unwrap().to_string(), text);
    }
}

#[test]
fn nothing_else_is_guessed_at() {
    for (text, reason) in [
        ("", "write host:port"),
        ("db", "write host:port"),
        ("5432", "for a local port, write :5432"),
        ("db:", "from 1 to 65535"),
        ("db:0", "from 1 to 65535"),
        ("db:65536", "from 1 to 65535"),
        ("db:+80", "from 1 to 65535"),
        ("db:http", "from 1 to 65535"),
        ("db:80 ", "from 1 to 65535"),
        (" db:80", "no host name"),
        ("$HOST:80", "no host name"),
        ("a:1,b:2", "no host name"),
        ("8080:80", "no host name"),
        ("::1:80", "needs brackets"),
        ("[::1]", "both a host and a port"),
        ("tcp://db", "both a host and a port"),
        ("db:80/health", "begin with http://"),
        ("mysql://db:3306", "unknown scheme"),
        ("http:/db", "must begin with http://"),
        ("http:///health", "the host is missing"),
        ("http://:8080", "the host is missing"),
        ("http://db:/health", "the port is missing"),
        ("http://db/a b", "a space"),
        ("unix:app.sock", "an absolute path"),
        ("file:", "the path is missing"),
        ("file://flag", "write file:relative/path"),
        ("file:~/flag", "write $HOME"),
        ("cmd: ", "the command is missing"),
    ] {
        let refusal = refusal(text);
        assert!(refusal.contains(reason), "{refusal}");
    }
}

#[test]
fn a_word_that_is_both_a_scheme_and_a_host_is_not_guessed_at() {
    for scheme in ["file", "cmd", "http", "unix", "tcp"] {
        let refusal = refusal(&format!("{scheme}:8080"));
        assert!(
            refusal.contains(&format!("write tcp://{scheme}:8080")),
            "{refusal}"
        );
    }
}

#[test]
fn invisible_characters_are_refused_and_shown() {
    for (text, shown) in [
        ("db:5432\r", r#""db:5432\r": it ends in a carriage return"#),
        (
            "cmd:true\r",
            r#""cmd:true\r": it ends in a carriage return"#,
        ),
        (
            "\u{feff}db:5432",
            r#""\u{feff}db:5432": it has an invisible"#,
        ),
        (
            "http://db/\u{a0}",
            r#""http://db/\u{a0}": it has an invisible"#,
        ),
        ("file:flag\n", r#""file:flag\n": it has an invisible"#),
    ] {
        let refusal = refusal(text);
        assert!(refusal.contains(shown), "{refusal}");
    }
}

fn shown(text: &str) -> String {
    match text.parse::<Target>() {
        Ok(target) => format!("{target} {target:?}"),
        Err(error) => format!("{error} {error:?}"),
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_is_shown_without_control_characters(
        text in r"(tcp:|http://|unix://|file:|cmd:|\[|:)?([:/@\[\]%0-9a-c.=]|(?s:.)){0,12}",
    ) {
        prop_assert!(!shown(&text).contains(char::is_control));
    }

    #[test]
    fn a_password_is_never_shown_whatever_is_in_it_or_wrong_with_the_rest(
        scheme in "(http|https|postgres|tcp)://|",
        // After an `@`, a `/`, `?` or `#` would make it a sound URL of another host.
        noise in r"[ -?A-~]{0,3}|@",
        more in r"[ -?A-~]{0,3}|://",
        rest in "(db|db:80|db:x|)(/|/a b|\r|)",
    ) {
        prop_assume!(noise != "@" || !more.contains(['/', '?', '#']));
        let shown = shown(&format!("{scheme}me:pw{noise}hunter2{more}@{rest}"));
        prop_assert!(!shown.contains("hunter2"), "{}", shown);
    }
}
