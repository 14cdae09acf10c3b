//! What `Local::File` does to the disk.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::json;
use stepclock::TaskRunner;
use stepclock::testing::{Fault, interrupt_everywhere};
use stepclock_resources::resource::Attempt;
use stepclock_resources::resource::testing::TestSite;

use crate::board::{Rig, run};

fn mode(rig: &Rig, name: &str) -> u32 {
    fs::metadata(rig.path(name)).unwrap().mode() & 0o7777
}

#[test]
fn down_removes_only_a_file_that_was_not_there_before() {
    let rig = Rig::new(&[]);
    let props = json!({"path": "new/folder/out", "content": "{{ kept }}"});
    let state = rig.create(&props).unwrap();
    assert_eq!(rig.read("new/folder/out"), "{{ kept }}");
    assert_eq!(state["path"], rig.path("new/folder/out").to_str().unwrap());
    assert!(!rig.driver.stays_live(state.clone()));
    let state = rig.update(&props, state).unwrap();
    rig.delete(&props, Some(state.clone()));
    assert!(!rig.path("new/folder/out").exists());
    rig.delete(&props, Some(state));

    let (rig, props) = (Rig::new(&[]), json!({"content": "ours"}));
    fs::write(rig.path("out"), "theirs").unwrap();
    rig.delete(&props, Some(rig.create(&props).unwrap()));
    assert_eq!(rig.read("out"), "ours");
}

#[test]
fn a_file_that_another_resource_has_taken_over_is_removed_only_with_that_one() {
    let (rig, props) = (Rig::new(&[]), json!({"content": "1"}));
    let old = rig.create(&props).unwrap();
    let renamed = TestSite::new("renamed").stack_folder(rig.path(""));
    let respelt = json!({"path": "./out", "content": "2"});
    let respelt = rig.props(&respelt).unwrap();
    let new = run(async |cx| {
        let site = renamed.site(cx, Attempt::First);
        rig.driver.create(cx, &site, &respelt).await
    });
    rig.delete(&props, Some(old));
    assert_eq!(rig.read("out"), "2");

    let deleted = run(async |cx| {
        let site = renamed.site(cx, Attempt::First);
        rig.driver.delete(cx, &site, &respelt, new.ok()).await
    });
    assert_eq!((deleted, rig.path("out").exists()), (Ok(()), false));
}

#[test]
fn only_a_template_that_reads_a_source_is_live() {
    let rig = Rig::new(&[]);
    let is_live =
        |text: &str| (rig.driver).stays_live(rig.create(&json!({"template": text})).unwrap());
    assert!(!is_live("{{ env('SET') }}"));
    assert!(is_live("{{ get('a', '') }}"));
}

#[test]
fn a_link_is_written_through_and_the_mode_is_kept() {
    let rig = Rig::new(&[]);
    fs::write(rig.path("real"), "old").unwrap();
    fs::set_permissions(rig.path("real"), Permissions::from_mode(0o751)).unwrap();
    symlink("real", rig.path("out")).unwrap();
    let state = rig
        .create(&json!({"content": "1", "backup": true}))
        .unwrap();
    assert_eq!([rig.read("real"), rig.read("real.bak")], ["1", "old"]);
    rig.update(&json!({"content": "2", "backup": true}), state)
        .unwrap();
    assert_eq!([rig.read("real"), rig.read("real.bak")], ["2", "1"]);
    assert_eq!(mode(&rig, "real"), 0o751);
    assert!(rig.path("out").is_symlink());
}

#[test]
fn down_spares_a_link_and_what_it_has_come_to_lead_to() {
    let (rig, props) = (Rig::new(&[]), json!({"content": "1"}));
    symlink("made", rig.path("out")).unwrap();
    let state = rig.create(&props).unwrap();
    assert_eq!(rig.read("made"), "1");
    fs::write(rig.path("precious"), "").unwrap();
    fs::remove_file(rig.path("out")).unwrap();
    symlink("precious", rig.path("out")).unwrap();
    rig.delete(&props, Some(state));
    assert_eq!(rig.listing(), ["out", "precious"]);
}

#[test]
fn a_new_mode_is_applied_with_no_write_and_no_debt() {
    let rig = Rig::new(&[]);
    let state = rig
        .create(&json!({"content": "1", "mode": "0600"}))
        .unwrap();
    let inode = || fs::metadata(rig.path("out")).unwrap().ino();
    let (before, props) = (inode(), json!({"content": "1", "mode": 640}));
    assert_eq!(rig.drift(&props).unwrap(), "mode 0600 -> 0640");
    rig.update(&props, state).unwrap();
    assert_eq!((mode(&rig, "out"), inode()), (0o640, before));
    assert_eq!((rig.engine.debts().len(), rig.drift(&props)), (1, None));
}

#[test]
fn root_can_give_a_file_away_and_the_next_write_keeps_that() {
    let rig = Rig::new(&[]);
    let created = rig.create(&json!({"content": "1", "owner": "12345:54321"}));
    if !rustix::process::geteuid().is_root() {
        assert!(created.unwrap_err().starts_with("cannot set the owner of"));
        return assert_eq!(rig.listing(), [""; 0]);
    }
    rig.update(&json!({"content": "2"}), created.unwrap())
        .unwrap();
    let found = fs::metadata(rig.path("out")).unwrap();
    assert_eq!((found.uid(), found.gid()), (12345, 54321));
}

#[test]
fn the_check_sees_the_new_version_with_its_mode_while_the_old_is_in_place() {
    let rig = Rig::new(&[]);
    fs::write(rig.path("out"), "old").unwrap();
    let script = "#!/bin/sh\ncat out >seen; exit 3";
    let props = json!({"content": script, "mode": "0700", "check": "\"$STAGED\""});
    assert_eq!(
        rig.create(&props).unwrap_err(),
        "check exited with status 3"
    );
    assert_eq!([rig.read("out"), rig.read("seen")], ["old", "old"]);
    assert_eq!(rig.listing(), ["out", "seen"]);
    assert_eq!(rig.engine.debts(), []);
}

#[test]
fn a_check_that_hangs_is_stopped() {
    let rig = Rig::new(&[]);
    let props = json!({"content": "1", "check": "sleep 600", "timeout": "50ms"});
    let mut runner = TaskRunner::new(async |cx| rig.creating(cx, &props).await);
    assert_eq!(
        runner.run().unwrap_err().to_string(),
        "check timed out after 50ms"
    );
    assert_eq!(rig.listing(), [""; 0]);
}

#[test]
fn identical_commands_have_one_key_and_a_failure_is_told() {
    let rig = Rig::new(&[]);
    let commands = [
        json!("a b"),
        json!("a b"),
        json!(["a b"]),
        json!(["a", "b"]),
    ];
    for (index, command) in commands.iter().enumerate() {
        rig.create(&json!({"content": index, "on_change": command}))
            .unwrap();
    }
    let mut keys = rig.engine.debts();
    keys.dedup();
    assert_eq!(keys.iter().flatten().count(), 3);

    let paid = run(async |cx| {
        let props = rig.props(&json!({"content": "", "on_change": "cat out; exit 1"}))?;
        let site = rig.engine.site(cx, Attempt::First);
        rig.driver.after_change(cx, &site, &props).await
    });
    assert_eq!(paid.unwrap_err(), "on_change exited with status 1: 3");
    assert_eq!(rig.read("log"), "3\n");
}

#[test]
fn bad_properties_are_refused_by_name() {
    let rig = Rig::new(&[]);
    fs::create_dir(rig.path("dir")).unwrap();
    for (props, reason) in [
        (json!({}), "content"),
        (
            json!({"content": "", "path": "a/"}),
            "must end with the name",
        ),
        (json!({"content": "", "path": "dir"}), "not a regular file"),
        (json!({"content": "", "mode": "rw"}), "must be octal"),
        (json!({"content": "", "mode": "0999"}), "must be octal"),
        (
            json!({"content": "", "owner": "no one"}),
            "no user \"no one\"",
        ),
        (
            json!({"template": "\n{{"}),
            "line 2 of the template: syntax",
        ),
        (
            json!({"template": "{{ file('./out', '') }}x"}),
            "its own output",
        ),
    ] {
        let error = rig.create(&props).unwrap_err();
        assert!(error.contains(reason), "{props}: {error}");
    }
    assert_eq!(rig.listing(), ["dir"]);
}

#[test]
fn drift_is_a_diff_and_changes_nothing() {
    let rig = Rig::new(&[("a", "\u{1b}[2J")]);
    let drift = |text: &str| rig.drift(&json!({"template": text}));
    assert_eq!(drift("1\n").unwrap(), "a new file\n@@ -0,0 +1 @@\n+1");
    assert_eq!(rig.listing(), [""; 0]);
    fs::write(rig.path("out"), "1\n2\n").unwrap();
    assert_eq!(drift("1\n2\n"), None);
    assert_eq!(
        drift("1\n{{ get('a') }}\n").unwrap(),
        "@@ -1,2 +1,2 @@\n 1\n-2\n+\\u{1b}[2J"
    );
    assert_eq!(drift("{{ get('b') }}").unwrap(), r#"waiting for get("b")"#);
    let long = drift("{{ 'x' * 5000 }}{{ '\\n' * 1000 }}").unwrap();
    assert!(long.contains("+(a line of 5000 bytes)") && long.ends_with("and 803 more lines"));
}

#[test]
fn a_reader_never_sees_half_a_file() {
    let (rig, is_done) = (Rig::new(&[]), AtomicBool::new(false));
    let write = |digit: u8| rig.create(&json!({"content": digit.to_string().repeat(200_000)}));
    write(0).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                let text = rig.read("out");
                assert!(text.len() == 200_000 && text.ends_with(&text[..1]));
            }
        });
        let written = (1..10).try_for_each(|digit| write(digit).map(drop));
        is_done.store(true, Ordering::Relaxed);
        written.unwrap();
    });
}

#[test]
fn wherever_a_create_is_cut_short_the_debt_comes_first_and_down_leaves_nothing() {
    let props = json!({"template": "{{ get('a') }}", "on_change": "true"});
    let setup = || Rig::new(&[("a", "1")]);
    interrupt_everywhere(setup, async |cx, rig| rig.creating(cx, &props).await)
        .faults([Fault::Cancel])
        .check(|rig, _| {
            assert!(!rig.path("out").exists() || rig.engine.debts().len() == 1);
            assert_eq!(
                (rig.engine.pending_changes(), rig.board.watched().len()),
                (0, 0)
            );
            let mut again = TaskRunner::new(async |cx| rig.creating(cx, &props).await)
                .timeout(Duration::from_secs(60));
            let state = again.run().unwrap();
            assert_eq!(rig.read("out"), "1");
            rig.delete(&props, Some(state));
            assert_eq!(rig.listing(), [""; 0]);
        });
}
