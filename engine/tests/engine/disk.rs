//! The state folder and the listener, on the real disk and on loopback.

use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::mpsc;
use std::thread;

use stepclock::TaskRunner;
use stepclock_engine::{Error, Listen, Store, StoreError, Summary, Up};
use tempfile::tempdir;

use crate::rig::{Rig, succeeded, with};
use crate::secrets::LOGIN;
use crate::signals::WAIT;

const ONE: &str = "resources: {db: {type: Test::Thing}}";

fn open(folder: &Path) -> Result<Store, Error> {
    TaskRunner::new(async |cx| Store::open(cx, folder).await).run()
}

fn rig(folder: &Path) -> Rig {
    Rig::on(open(folder).unwrap())
}

fn in_real_time(rig: &Rig, up: Up) -> Result<Summary, Error> {
    TaskRunner::new(async |cx| rig.engine.up(cx, up).await).run()
}

fn address(url: &str) -> &str {
    url.split('/').nth(2).unwrap()
}

/// Gives the status code.
fn post(url: &str, body: &str) -> String {
    let mut stream = TcpStream::connect(address(url)).unwrap();
    let path = url.split_once(address(url)).unwrap().1;
    let head = format!("Connection: close\r\nContent-Length: {}", body.len());
    write!(stream, "POST {path} HTTP/1.1\r\n{head}\r\n\r\n{body}").unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    answer.split(' ').nth(1).unwrap().to_owned()
}

/// Makes the handle alone, and gives its URL.
fn handle(rig: &Rig, listen: Listen) -> String {
    let text = "
resources: {ready: {type: OS::Heat::WaitConditionHandle}}
outputs: {url: {value: {get_attr: [ready, endpoint]}}}";
    let summary = succeeded(in_real_time(rig, rig.stack(text).listen(listen)).unwrap());
    summary
        .outputs()
        .get("url")
        .unwrap()
        .as_str()
        .unwrap()
        .to_owned()
}

/// Runs a stack, and calls `senders` on another thread once its `wait` has begun.
fn while_waiting(
    mut rig: Rig,
    text: &str,
    listen: Listen,
    senders: impl FnOnce() + Send,
) -> Summary {
    let (begun, has_begun) = mpsc::channel();
    rig.engine = rig.engine.on_event(move |event| {
        if event.resource() == "wait" {
            let _ = begun.send(());
        }
    });
    thread::scope(|scope| {
        scope.spawn(move || has_begun.recv().map(|()| senders()));
        let up = rig.stack(text).listen(listen);
        let ended = in_real_time(&rig, up);
        drop(rig);
        ended.unwrap()
    })
}

#[test]
fn a_new_folder_is_private_and_ignored_and_one_with_other_files_is_not_hidden() {
    let parent = tempdir().unwrap();
    let folder = parent.path().join(".stepclock");
    let existing = TaskRunner::new(async |cx| Store::open_existing(cx, &folder).await).run();
    assert!(existing.unwrap().is_none() && !folder.exists());

    let _ = rig(&folder).up(ONE);
    let mode = |name| {
        fs::metadata(folder.join(name))
            .unwrap()
            .permissions()
            .mode()
            & 0o777
    };
    assert_eq!(
        [mode(""), mode("state.db"), mode("logs/default/db.log")],
        [0o700, 0o600, 0o600]
    );
    assert_eq!(
        fs::read_to_string(folder.join(".gitignore")).unwrap(),
        "*\n"
    );

    open(parent.path()).unwrap();
    assert!(!parent.path().join(".gitignore").exists());
}

#[test]
fn a_copy_of_the_database_alone_holds_the_stack() {
    let (folder, backup) = (tempdir().unwrap(), tempdir().unwrap());
    let original = rig(folder.path());
    let _ = original.up(ONE);
    fs::copy(
        folder.path().join("state.db"),
        backup.path().join("state.db"),
    )
    .unwrap();
    assert_eq!(rig(backup.path()).up(ONE).unchanged(), 1);
}

#[test]
fn a_damaged_database_is_refused_and_left_as_it_is() {
    let source = tempdir().unwrap();
    let _ = rig(source.path()).up(ONE);
    let whole = fs::read(source.path().join("state.db")).unwrap();
    let mut scribbled = whole.clone();
    scribbled[4096..whole.len() / 2].fill(0x55);
    for damaged in [
        &b"not a database, but long enough to be read as one"[..],
        b"",
        &whole[..whole.len() / 2],
        &scribbled,
    ] {
        let folder = tempdir().unwrap();
        let database = folder.path().join("state.db");
        fs::copy(
            source.path().join("state.db-made"),
            folder.path().join("state.db-made"),
        )
        .unwrap();
        fs::write(&database, damaged).unwrap();
        let error = open(folder.path()).unwrap_err();
        assert!(
            matches!(error, Error::Store(StoreError::Corrupt { .. })),
            "{error}"
        );
        assert!(
            error
                .to_string()
                .starts_with(&format!("the state in {} is corrupt (", database.display()))
        );
        assert!(fs::read(&database).unwrap() == damaged);
    }
}

#[test]
fn logs_hide_secrets_even_once_the_stack_has_dropped_them() {
    let folder = tempdir().unwrap();
    let rig = rig(folder.path());
    for password in ["hunter2", "hunter3"] {
        let _ = succeeded(rig.apply(with(rig.stack(LOGIN), "password", password)));
    }
    let _ = rig.down();
    let logs = rig
        .run(async |cx| rig.engine.logs(cx, Some("db")).await)
        .unwrap();
    assert_eq!(
        Vec::from_iter(logs.iter().map(|log| (log.resource(), log.text()))),
        [("db", "create ***\nupdate ***\n")]
    );
}

#[test]
fn only_the_newest_logs_of_deleted_resources_are_kept() {
    let folder = tempdir().unwrap();
    let rig = rig(folder.path());
    let group = "type: OS::Heat::ResourceGroup, properties: {count: 110, resource_def: {type: Test::Thing}}";
    let _ = rig.up(&format!(
        "resources: {{db: {{type: Test::Thing}}, fleet: {{{group}}}}}"
    ));
    let _ = rig.up(ONE);
    let count = |path| {
        rig.run(async |cx| rig.engine.logs(cx, path).await)
            .unwrap()
            .len()
    };
    assert_eq!(
        [count(Some("fleet")), count(Some("db")), count(None)],
        [100, 1, 101]
    );
}

/// Another test could be given a port that one of these has let go, so each has an address of its own.
fn on(host: u8) -> Listen {
    let host = if cfg!(target_os = "linux") { host } else { 1 };
    Listen::new().address(format!("127.0.0.{host}:0"))
}

#[test]
fn a_url_survives_a_restart_and_is_dead_after_down() {
    let folder = tempdir().unwrap();
    let url = handle(&rig(folder.path()), on(61));
    let summary = while_waiting(rig(folder.path()), WAIT, on(61), || {
        assert_eq!(post(&url, r#"{"stauts": "FAILURE"}"#), "400");
        assert_eq!(post(&format!("{url}0"), ""), "403");
        for id in 1..=3 {
            assert_eq!(post(&url, &format!("id={id}")), "200");
        }
    });
    assert_eq!(
        succeeded(summary).outputs().get("url").unwrap().as_str(),
        Some(&*url)
    );

    let _ = rig(folder.path()).down();
    let new = handle(&rig(folder.path()), on(61));
    let old = url.replace(address(&url), address(&new));
    let summary = while_waiting(rig(folder.path()), WAIT, on(61), || {
        assert_eq!(post(&old, ""), "410");
        assert_eq!(post(&new, "status=failure&reason=no"), "200");
    });
    assert_eq!(summary.reason(), "wait: WaitConditionFailure: no");
}

#[test]
fn a_port_that_was_taken_meanwhile_is_an_error_that_names_the_option() {
    let folder = tempdir().unwrap();
    let rig = rig(folder.path());
    let url = handle(&rig, on(62));
    let _squatter = TcpListener::bind(address(&url)).unwrap();
    let error = in_real_time(&rig, rig.stack(WAIT).listen(on(62)))
        .unwrap_err()
        .to_string();
    assert!(
        error.contains(address(&url)) && error.contains("--listen"),
        "{error}"
    );

    let moved = handle(&rig, Listen::new());
    assert_eq!(moved.replace(address(&moved), address(&url)), url);
    assert_ne!(moved, url);
}
