//! When a file is written, on the fake clock.

use std::fs;
use std::time::Duration;

use serde_json::{Value as Json, json};
use stepclock::{Cx, TaskRunner};
use stepclock_resources::resource::{Health, ResourceError};

use crate::board::{Rig, clock, run};

async fn pass(cx: &Cx, millis: u64) -> Result<(), ResourceError> {
    Ok(cx.sleep(Duration::from_millis(millis)).await?)
}

/// Runs `script` beside the file, from a millisecond after its create began.
fn beside(rig: &Rig, props: &Json, script: impl AsyncFnOnce(&Cx) -> Result<(), ResourceError>) {
    run(async |cx| {
        let script = async {
            pass(cx, 1).await?;
            script(cx).await
        };
        cx.race(rig.living(cx, props), script).await
    })
    .unwrap();
    assert_eq!(rig.engine.pending_changes(), 0);
}

fn note(cx: &Cx) -> String {
    let snapshot = cx.snapshot();
    snapshot.tasks()[0].note().unwrap_or_default().to_owned()
}

#[test]
fn the_first_render_is_not_delayed_and_a_change_waits_for_min() {
    let rig = Rig::new(&[]);
    let props = json!({"template": "{{ get('a') }}", "settle": "2s"});
    beside(&rig, &props, async |cx| {
        assert_eq!(note(cx), r#"waiting for get("a")"#);
        assert!(!rig.path("out").exists());
        rig.board.set("a", "1");
        pass(cx, 1).await?;
        assert_eq!((rig.read("out"), note(cx)), ("1".into(), String::new()));
        rig.board.set("a", "2");
        pass(cx, 1999).await?;
        assert_eq!(rig.read("out"), "1");
        pass(cx, 2).await?;
        assert_eq!(rig.read("out"), "2");
        Ok(())
    });
}

#[test]
fn a_stream_of_changes_is_written_each_max_and_the_last_wins() {
    let rig = Rig::new(&[("a", "start")]);
    let props = json!({"template": "{{ get('a') }}", "settle": {"min": "200ms", "max": "1s"}});
    beside(&rig, &props, async |cx| {
        let mut seen = Vec::new();
        for edit in 0..20 {
            rig.board.set("a", &edit.to_string());
            pass(cx, 150).await?;
            seen.push(rig.read("out"));
        }
        pass(cx, 51).await?;
        seen.push(rig.read("out"));
        seen.dedup();
        assert_eq!(seen, ["start", "6", "13", "19"]);
        assert_eq!(rig.engine.debts().len(), 4);
        Ok(())
    });
}

#[test]
fn only_a_files_own_inputs_put_it_off() {
    let rig = Rig::new(&[("a", "1")]);
    let props = json!({"template": "{{ get('a') }}", "settle": 1});
    beside(&rig, &props, async |cx| {
        rig.board.set("a", "2");
        pass(cx, 900).await?;
        rig.board.set("other", "x");
        rig.board.set("a", "2");
        pass(cx, 101).await?;
        assert_eq!(rig.read("out"), "2");
        Ok(())
    });
}

#[test]
fn the_same_bytes_mean_no_check_no_write_and_no_debt() {
    let rig = Rig::new(&[("a", "x")]);
    let props = json!({"template": "{{ get('a') | upper }}", "check": "echo >>checks"});
    beside(&rig, &props, async |cx| {
        rig.board.set("a", "X");
        pass(cx, 1).await?;
        assert_eq!((rig.engine.debts().len(), rig.read("checks").len()), (1, 1));
        Ok(())
    });
}

#[test]
fn a_failure_a_missing_input_and_an_outage_each_keep_the_file_and_say_why() {
    let rig = Rig::new(&[("a", "1")]);
    let check = r#"! grep 13 "$STAGED""#;
    let props = json!({"template": "{{ get('a') | int }}", "check": check});
    beside(&rig, &props, async |cx| {
        for (value, reason) in [("x", "line 1 of"), ("13", "check exited with status 1: 13")] {
            rig.board.set("a", value);
            pass(cx, 1).await?;
            let health = rig.engine.health();
            assert!(
                matches!(&health, Health::Failing(it) if it.starts_with(reason)),
                "{health:?}"
            );
            assert_eq!(rig.read("out"), "1");
        }
        rig.board.set("a", "2");
        pass(cx, 1).await?;
        assert_eq!(rig.engine.health(), Health::Ready);

        rig.board.set("a", "down");
        pass(cx, 1).await?;
        assert_eq!(note(cx), "the board is down");
        rig.board.unset("a");
        pass(cx, 86_400_000).await?;
        assert_eq!(note(cx), r#"waiting for get("a")"#);
        assert_eq!(rig.engine.health(), Health::Ready);
        assert_eq!((rig.read("out"), rig.engine.debts().len()), ("2".into(), 2));
        assert_eq!(rig.engine.pending_changes(), 0);
        assert_eq!(rig.listing(), ["log", "log.times", "out"]);
        Ok(())
    });
}

#[test]
fn a_write_that_the_system_refuses_is_tried_again_with_growing_pauses() {
    let rig = Rig::new(&[("a", "1")]);
    beside(&rig, &json!({"template": "{{ get('a') }}"}), async |cx| {
        fs::remove_file(rig.path("out"))?;
        fs::create_dir(rig.path("out"))?;
        rig.board.set("a", "2");
        pass(cx, 3500).await?;
        assert!(matches!(rig.engine.health(), Health::Failing(_)));
        fs::remove_dir(rig.path("out"))?;
        pass(cx, 3499).await?;
        assert!(!rig.path("out").exists());
        pass(cx, 2).await?;
        assert_eq!(rig.read("out"), "2");
        assert_eq!(rig.engine.health(), Health::Ready);
        Ok(())
    });
}

#[test]
fn the_timeout_bounds_the_first_render_and_names_what_is_missing() {
    let rig = Rig::new(&[("b", "down")]);
    for (timeout, seconds, shown) in [(Json::Null, 60, "1m"), (json!("2h"), 7200, "2h")] {
        let props = json!({"template": "{{ get('a') }}{{ get('b') }}", "timeout": timeout});
        let clock = clock();
        let creating = async |cx: &Cx| rig.creating(cx, &props).await;
        let error = TaskRunner::with_clock(clock.clone(), creating)
            .run()
            .unwrap_err();
        assert_eq!(
            error.to_string(),
            format!(r#"timed out after {shown} waiting for get("a"), get("b"); the board is down"#)
        );
        assert_eq!(clock.elapsed().as_secs(), seconds);
        assert!(error.interrupt().is_none());
    }
}

#[test]
fn an_idle_file_sets_no_timer() {
    let rig = Rig::new(&[("a", "1")]);
    fs::write(rig.path("in"), "2").unwrap();
    let (clock, props) = (
        clock(),
        json!({"template": "{{ get('a') }}{{ file('in') }}"}),
    );
    let mut runner = TaskRunner::with_clock(clock.clone(), async |cx| rig.living(cx, &props).await);
    let day = Duration::from_secs(86_400);
    assert!(runner.run_for(day).is_pending());
    assert_eq!(rig.read("out"), "12");
    assert_eq!(clock.sleeps(), [day]);
}
