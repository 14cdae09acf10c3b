//! Logs are shown as they were written, however long they are.

use crate::project::{Project, command};

#[test]
fn text_in_any_language_is_kept_and_colours_reach_only_a_terminal() {
    let project = Project::new(&command("it", "command: cat text"));
    let plain = "Prix\u{a0}: 山田\u{3000}太郎 👩\u{200d}🔧";
    project.write("text", format!("\u{1b}[32m{plain}\u{1b}[0m\u{1b}[2J\n"));
    assert_eq!(
        project.get("stepclock up -q; stepclock logs it"),
        format!(r"{plain}\u{{1b}}[2J")
    );
    let coloured = project.get("CLICOLOR_FORCE=1 stepclock logs it");
    assert_eq!(coloured, format!("\u{1b}[32m{plain}\u{1b}[0m\\u{{1b}}[2J"));
}

#[test]
fn logs_that_are_read_in_pieces_come_out_whole() {
    let project =
        Project::new(&(command("a", "command: 'cat text >&2'") + &command("b", "command: echo b")));
    let text = format!(
        "{}{}\nend",
        "\"line\"\n".repeat(50_000),
        "é".repeat(400_000)
    );
    project.write("text", &text);
    project.get("stepclock up -q");
    let lines = String::from_iter(text.lines().map(|line| format!("a | {line}\n")));
    assert!(project.get("stepclock logs") == lines + "b | b");
    let expected =
        serde_json::json!([{"resource": "a", "text": text}, {"resource": "b", "text": "b\n"}]);
    assert!(project.run("stepclock logs --json").json() == expected);
}
