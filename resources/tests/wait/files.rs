//! Token files and URL files.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::thread;

use stepclock_resources::wait::{Listener, Token};
use tempfile::tempdir;

#[test]
fn processes_that_race_for_a_token_file_agree_on_one_private_token() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("token");
    let tokens = thread::scope(|scope| {
        let racers = [(); 8].map(|()| scope.spawn(|| Token::load_or_create(&path).unwrap()));
        racers.map(|racer| racer.join().unwrap())
    });
    assert!(tokens.iter().all(|token| *token == tokens[0]));
    assert_eq!(
        fs::metadata(&path).unwrap().permissions().mode() & 0o777,
        0o600
    );
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn a_token_file_is_read_as_an_editor_saves_it_and_an_empty_one_is_filled() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("token");
    fs::write(&path, "").unwrap();
    let token = Token::load_or_create(&path).unwrap();
    assert_eq!(fs::read_to_string(&path).unwrap().trim(), token.reveal());
    fs::write(&path, format!("\u{feff}{} \r\n\r\n", token.reveal())).unwrap();
    assert_eq!(Token::load_or_create(&path).unwrap(), token);
}

#[test]
fn a_weak_token_is_refused_unshown_and_its_file_is_kept() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("token");
    fs::write(&path, "hunter2").unwrap();
    let error = Token::load_or_create(&path).unwrap_err().to_string();
    assert!(
        error.ends_with("but this has 7") && !error.contains("hunter2"),
        "{error}"
    );
    assert_eq!(fs::read_to_string(&path).unwrap(), "hunter2");
}

#[test]
fn a_url_file_is_replaced_through_a_symlink() {
    let folder = tempdir().unwrap();
    let (link, file) = (folder.path().join("link"), folder.path().join("file"));
    fs::write(&file, "stale ".repeat(100)).unwrap();
    symlink(&file, &link).unwrap();
    let (listener, token) = (Listener::loopback().unwrap(), Token::random().unwrap());
    listener.write_url(&token, &link).unwrap();
    assert_eq!(
        fs::read_to_string(&file).unwrap(),
        listener.url(&token) + "\n"
    );
    assert!(link.is_symlink());
}
