//! Applies of one wait after another, on the fake clock.

use std::sync::{Arc, Mutex};

use prost::Message;
use serde_json::{Value as Json, json};
use stepclock::{Clock, Cx, FakeClock, TaskRunner, Watch};
use stepclock_resources::resource::host::SeededBytes;
use stepclock_resources::wait::{Inbox as _, InboxError, Signal};
use tempfile::TempDir;

use super::run::{Context, run};
use super::*;
use crate::inbox::Inbox;
use crate::lock;
use crate::protocol::{
    ChangeRequest, DynamicValue, PrepareRequest, RawState, ResourceRequest, UpgradeRequest,
};
use crate::provider::Provider;

const URL: &str = "http://host/v1/signal/0123456789abcdef0123456789abcdef";

fn token() -> Token {
    token_of(URL).unwrap()
}

fn config(mut json: Json) -> Object {
    json["url"] = json!(URL);
    Object::from_stored(json.to_string().as_bytes(), &schema()).unwrap()
}

fn success(id: &str) -> Signal {
    Signal::success().id(id).data(id.to_uppercase())
}

struct Applied {
    state: Object,
    said: String,
    seconds: u64,
    /// Whether each signal was answered with 200.
    taken: Vec<bool>,
    told: Vec<String>,
}

impl Applied {
    fn ids(&self) -> Vec<String> {
        Past::read(&self.state).unwrap().data.into_keys().collect()
    }
}

/// The signals come a minute apart.
fn apply_in(inbox: &Inbox, prior: Option<&Applied>, settings: Json, signals: &[Signal]) -> Applied {
    let prior = prior.map(|it| &it.state);
    let (planned, _) = plan(prior, config(settings)).unwrap();
    let wait = Wait::read(&planned).unwrap().unwrap();
    let work = wait.work_after(prior.and_then(Past::read).as_ref());
    let (clock, told) = (FakeClock::new(), Mutex::<Vec<String>>::default());
    let context = Context {
        inbox,
        stop: &Watch::empty(),
        tell: &|line| lock(&told).push(line.to_owned()),
    };
    let mut taken = Vec::new();
    let mut send = async |cx: &Cx| {
        for signal in signals {
            cx.sleep(Duration::from_secs(60)).await?;
            taken.push(inbox.deliver(&token(), signal.clone()).await.is_ok());
        }
        cx.sleep(Duration::MAX).await?;
        unreachable!()
    };
    let (state, diagnostic) = TaskRunner::with_clock(clock.clone(), async |cx| {
        cx.race(
            async { stepclock::ok(run(cx, &context, planned, &wait, work).await) },
            send(cx),
        )
        .await
    })
    .run()
    .unwrap();
    Applied {
        state,
        said: diagnostic
            .map(|it| format!("{}\n{}", it.summary, it.detail))
            .unwrap_or_default(),
        seconds: clock.now().since_origin().as_secs(),
        taken,
        told: told.into_inner().unwrap(),
    }
}

fn apply(prior: Option<&Applied>, settings: Json, signals: &[Signal]) -> Applied {
    apply_in(
        &Inbox::new(TempDir::new().unwrap().path().into()),
        prior,
        settings,
        signals,
    )
}

fn is_clean(applied: &Applied, settings: Json) -> bool {
    plan(Some(&applied.state), config(settings)).unwrap().0 == applied.state
}

#[test]
fn a_change_waits_only_for_the_new_ids_and_no_old_machine_satisfies_or_fails_it() {
    let first = apply(
        None,
        json!({"expect": ["a", "b"]}),
        &[success("b"), success("a")],
    );
    assert_eq!((first.seconds, first.said.as_str()), (120, ""));
    assert_eq!(
        first.told,
        [
            "0 of 2 reported success; missing: a, b",
            "1 of 2 reported success; missing: a",
            "2 of 2 reported success"
        ]
    );
    assert!(is_clean(&first, json!({"expect": ["a", "b"]})));

    let replaced = json!({"expect": ["a", "c"], "timeout": "10m"});
    let second = apply(
        Some(&first),
        replaced.clone(),
        &[success("b"), Signal::failure().id("b")],
    );
    assert_eq!(
        (second.seconds, &second.taken[..]),
        (600, &[false, false][..])
    );
    assert!(second.said.starts_with("Timed out after 10m waiting for machines\n0 of 1 reported success\nmissing: c\nnot expected: b\n"));
    assert!(!is_clean(&second, replaced.clone()));
    let third = apply(Some(&second), replaced, &[success("c")]);
    assert_eq!(third.ids(), ["a", "c"]);
    assert_eq!(
        apply(Some(&third), json!({"expect": ["c"]}), &[]).ids(),
        ["c"]
    );
}

#[test]
fn a_failure_keeps_the_successes_of_ids_and_never_those_of_a_count() {
    let signals = [
        success("a"),
        Signal::failure().id("b").reason(format!("curl {URL}\x1b")),
    ];
    let failed = apply(None, json!({"expect": ["a", "b"]}), &signals);
    assert!(
        failed
            .said
            .contains("failed: b (curl http://host/v1/signal/***")
            && failed.said.contains("-replace")
    );
    assert_eq!(
        apply(
            Some(&failed),
            json!({"expect": ["a", "c"]}),
            &[success("c")]
        )
        .ids(),
        ["a", "c"]
    );
    let triggered = apply(
        Some(&failed),
        json!({"expect": ["a", "c"], "triggers": {"t": "1"}}),
        &[success("c")],
    );
    assert!(triggered.said.contains("missing: a"));

    let counted = apply(None, json!({"signals": 2}), &signals);
    assert!(
        apply(Some(&counted), json!({"signals": 2}), &[success("c")])
            .said
            .contains("1 of 2")
    );
}

#[test]
fn tolerance_passes_with_a_warning_and_still_needs_a_new_machine() {
    let settings = |ids: [&str; 3]| json!({"expect": ids, "tolerate": 1});
    let first = apply(
        None,
        settings(["a", "b", "c"]),
        &[success("a"), Signal::failure().id("b"), success("c")],
    );
    assert!(
        first
            .said
            .starts_with("The wait has passed without some machines")
    );
    assert!(is_clean(&first, settings(["a", "b", "c"])));
    let second = apply(Some(&first), settings(["a", "d", "c"]), &[]);
    assert!(second.said.starts_with("Timed out after 1h"));
    // What has made a wait fail is not tolerated by the next apply.
    let third = apply(Some(&second), settings(["a", "d", "c"]), &[]);
    assert!(third.said.starts_with("Timed out after 1h"));
}

#[test]
fn a_signal_that_no_wait_has_used_is_there_for_the_next_apply_once_unless_it_counts_or_has_triggers()
 {
    let folder = TempDir::new().unwrap();
    let process = || Inbox::new(folder.path().into());
    let deliver =
        |inbox: &Inbox| futures_lite::future::block_on(inbox.deliver(&token(), success("a")));
    let first = process();
    assert_eq!(deliver(&first), Err(InboxError::Unavailable));
    first.open(&token());
    deliver(&first).unwrap();
    first.save().unwrap();
    for (settings, passes) in [
        (json!({"signals": 1}), false),
        (
            json!({"expect": ["a"], "triggers": {"machine": "new"}}),
            false,
        ),
        (json!({"expect": ["a"]}), true),
        (json!({"expect": ["a"]}), false),
    ] {
        let inbox = process();
        assert_eq!(
            apply_in(&inbox, None, settings, &[]).said.is_empty(),
            passes
        );
        assert_eq!(deliver(&inbox), Err(InboxError::Unavailable));
        inbox.save().unwrap();
    }
}

#[test]
fn no_mutation_of_a_request_panics() {
    let wait = Some(Object::encode(Some(&config(
        json!({"expect": ["a", "é"], "tolerate": 1, "timeout": "1m", "triggers": {"a": "b"}, "data": {"a": "A"}}),
    ))));
    let count = Some(Object::encode(Some(
        &config(json!({"signals": 3})).with("data", unknown()),
    )));
    let settings = Object::default()
        .with("listen", "[::]:1")
        .with("advertise", "http://a/b")
        .with("tls_key", unknown());
    let settings: Option<DynamicValue> = Some(Object::encode(Some(&settings)));
    let json = br#"{"url": "http://h/v1/signal/0123456789abcdef", "expect": ["a"], "tolerate": 0, "data": {"a": ""}}"#.to_vec();
    let type_name = TYPE.to_owned();
    let samples = [
        (
            "PlanResourceChange",
            ChangeRequest {
                type_name: type_name.clone(),
                prior: wait.clone(),
                next: wait.clone(),
            }
            .encode_to_vec(),
        ),
        (
            "ApplyResourceChange",
            ChangeRequest {
                type_name: type_name.clone(),
                prior: wait.clone(),
                next: count,
            }
            .encode_to_vec(),
        ),
        (
            "ValidateResourceTypeConfig",
            ResourceRequest {
                type_name: type_name.clone(),
                value: wait,
            }
            .encode_to_vec(),
        ),
        (
            "UpgradeResourceState",
            UpgradeRequest {
                type_name,
                version: 0,
                raw_state: Some(RawState { json }),
            }
            .encode_to_vec(),
        ),
        (
            "PrepareProviderConfig",
            PrepareRequest { config: settings }.encode_to_vec(),
        ),
    ];
    let provider = Provider::new(&Arc::default());
    let random = SeededBytes::new("provider");
    let mut answered = 0;
    for (method, sample) in samples.iter().cycle().take(20_000) {
        let mut request = sample.clone();
        let mut bytes = [0; 7];
        random.fill(&mut bytes);
        for change in bytes[1..].chunks(3).take(1 + usize::from(bytes[0] % 2)) {
            request[usize::from(u16::from_le_bytes([change[0], change[1]])) % sample.len()] =
                change[2];
        }
        answered +=
            usize::from(futures_lite::future::block_on(provider.call(method, &request)).is_ok());
    }
    assert!(answered > 10_000, "{answered}");
}
