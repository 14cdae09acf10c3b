//! `file(..)`, on a real disk.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use stepclock::{Debounce, TaskRunner};
use stepclock_resources::render::{Rendered, Template};
use tempfile::TempDir;

use crate::board::Board;

fn shell(folder: &Path, line: &str) {
    let mut command = Command::new("sh");
    let status = command.args(["-ec", line]).current_dir(folder).status();
    assert!(status.unwrap().success(), "{line}");
}

/// Runs each line, and waits until the template gives the text or the failure beside it.
fn follow(path: &str, steps: &[(&str, &str)]) {
    let folder = TempDir::new().unwrap();
    let template = Template::new("{{ file(path, 'absent') }}").var("path", path);
    let (sources, template) = (Board::with(&[]).sources(), template.folder(folder.path()));
    TaskRunner::new(async |cx| {
        let follow = sources.with_rendering(cx, template, async |mut rendering| {
            assert_eq!(rendering.render(cx).await?, Rendered::Text("absent".into()));
            for &(line, expected) in steps {
                shell(folder.path(), line);
                loop {
                    eprintln!("after {line:?}, waiting for {expected:?}");
                    let mut at_once = Debounce::new(Duration::ZERO);
                    rendering.changed(cx, &mut at_once).await?;
                    match rendering.render(cx).await? {
                        Rendered::Text(text) if text == expected => break,
                        Rendered::Failed(reason) if reason.contains(expected) => break,
                        _ => {}
                    }
                }
            }
            stepclock::ok(())
        });
        follow.await
    })
    .timeout(Duration::from_secs(60))
    .run()
    .unwrap();
}

#[test]
fn a_file_is_followed_however_it_is_saved() {
    follow(
        "a/b/f",
        &[
            ("mkdir -p a/b; printf 1 >a/b/f", "1"),
            ("printf 2 >>a/b/f", "12"),
            ("printf 3 >new; mv new a/b/f", "3"),
            ("mv a/b/f old; printf 4 >a/b/f", "4"),
            ("ln a/b/f other; printf 5 >other", "5"),
            ("rm a/b/f", "absent"),
            ("ln other a/b/f", "5"),
            ("mkdir -p c/b; printf 6 >c/b/f; mv a gone; mv c a", "6"),
            ("rm -r a", "absent"),
            (r"mkdir -p a/b; printf '\357\273\2777\r\n' >a/b/f", "7\r\n"),
            (r"printf '\377\3768\0' >a/b/f", "8"),
        ],
    );
}

#[test]
fn a_swap_of_any_link_on_the_way_is_followed() {
    let swap = |to: &str, link: &str| format!("ln -s {to} next; mv -T next {link}");
    follow(
        "etc/../etc/f",
        &[
            (
                "mkdir etc v1 v2; printf 1 >v1/f; printf 2 >v2/f; ln -s ../v1/f etc/f",
                "1",
            ),
            (&swap("../v2/f", "etc/f"), "2"),
            (
                &format!("ln -s ../v1 etc/data; {}", swap("data/f", "etc/f")),
                "1",
            ),
            (&swap("\"$PWD/v2\"", "etc/data"), "2"),
            ("printf 3 >v2/f", "3"),
            (&swap("f", "etc/f"), "too many levels of symbolic links"),
            (&swap("../v1/f", "etc/f"), "1"),
        ],
    );
}

#[test]
fn what_is_no_text_file_fails_the_template_until_it_is_mended() {
    follow(
        "f",
        &[
            ("mkfifo f", "file(\"f\"): it is not a regular file"),
            (
                r"printf 'ab\377' >new; mv new f",
                "character 3 is not UTF-8",
            ),
            ("truncate -s 17M f", "it is over 16 MiB"),
            ("printf mended >f", "mended"),
        ],
    );
}

#[test]
fn more_files_are_followed_than_a_user_has_inotify_instances() {
    let folder = TempDir::new().unwrap();
    for name in 0..300 {
        fs::write(folder.path().join(name.to_string()), "").unwrap();
    }
    let template = Template::new("{% for i in range(300) %}{{ file(i) }}{% endfor %}");
    let (sources, template) = (Board::with(&[]).sources(), template.folder(folder.path()));
    let rendered = TaskRunner::new(async |cx| {
        let follow = sources.with_rendering(cx, template, async |mut rendering| {
            rendering.render(cx).await?;
            let polls = cx.snapshot().to_string().matches("sleeping").count();
            fs::write(folder.path().join("299"), "last").unwrap();
            rendering
                .changed(cx, &mut Debounce::new(Duration::ZERO))
                .await?;
            stepclock::ok((polls, rendering.render(cx).await?))
        });
        follow.await
    })
    .timeout(Duration::from_secs(60))
    .run();
    assert_eq!(rendered, Ok((0, Rendered::Text("last".into()))));
}
