//! Files that cannot be written in the usual way, and templates that run wild.

use crate::project::{Project, file};

#[test]
fn two_resources_with_one_file_are_an_error_however_it_is_spelt() {
    let project = Project::new(
        &(file("a", "path: f, content: a") + &file("b", "path: link/./f, content: b")),
    );
    project.get("ln -s . link");
    for line in ["stepclock plan", "stepclock up"] {
        project.run(line).exits(1).says("writes the same file");
    }
}

#[test]
fn a_check_sees_the_extension_and_leaves_nothing() {
    let project = Project::new(&file(
        "f",
        "path: d/app.conf, content: a, check: 'echo ${STAGED##*.} >runs'",
    ));
    assert_eq!(
        project.get("stepclock up -q; cat runs; ls -A d"),
        "conf\napp.conf"
    );
}

#[test]
fn a_hard_link_gets_the_new_text_and_the_backup_keeps_the_old() {
    let project = Project::new(&file("f", "path: f, content: new, backup: true"));
    assert_eq!(
        project.get("echo older >f; ln f link; stepclock up -q; cat f.bak link"),
        "older\nnew"
    );
}

#[test]
#[ignore = "needs root, and unshare from util-linux"]
fn a_bind_mount_is_written() {
    let project = Project::new(&file("f", "path: f, content: new"));
    project.get(
        "echo older >real; touch f; unshare -m sh -c 'mount --bind real f && stepclock up -q'",
    );
    assert_eq!(project.read("real"), "new");
}

#[test]
fn a_template_that_would_end_the_process_fails_alone() {
    for template in [
        "{% set n = namespace() %}{% set n.it = n %}{{ n }}",
        "{{ [1]|tojson(100000000000) }}",
    ] {
        let project = Project::new(&file("f", &format!("path: f, template: '{template}'")));
        project
            .run("echo old >f; stepclock up")
            .exits(1)
            .says("does a value contain itself");
        assert_eq!(project.read("f"), "old\n");
    }
}

#[test]
fn a_template_in_a_process_of_its_own_reads_as_any_other() {
    let template = r#"{% set a = file("in") %}{{ a }} {{ file("none", v) }} {{ env("WORD") }}"#;
    let project = Project::new(&file(
        "f",
        &format!("path: f, vars: {{v: 2}}, template: '{template}'"),
    ));
    assert_eq!(
        project.get("printf 1 >in; WORD=3 stepclock up -q --once; cat f"),
        "1 2 3"
    );
    project
        .run("stepclock up --once")
        .exits(1)
        .says("\"WORD\" is not set");
}
