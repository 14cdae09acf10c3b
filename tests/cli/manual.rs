//! The shell sessions in the manual.

use crate::sandbox::{Sandbox, steady};

/// Runs each `console` block of a page in a folder of its own, and compares what it prints.
fn check(page: &str) {
    let blocks: Vec<_> = page.split("```console\n").skip(1).collect();
    assert!(!blocks.is_empty());
    for block in blocks {
        let (mut script, mut expected) = ("exec 2>&1\n".to_owned(), String::new());
        for line in block.lines().take_while(|&line| line != "```") {
            match line.strip_prefix("$ ").or(line.strip_prefix("> ")) {
                Some(command) => script += &format!("{command}\n"),
                None => expected += &format!("{line}\n"),
            }
        }
        assert_eq!(
            steady(&Sandbox::new().run(&script).stdout),
            steady(&expected),
            "{script}"
        );
    }
}

#[test]
fn the_command_line_page_shows_what_happens() {
    check(include_str!("../../docs/command-line.md"));
}

#[test]
fn the_command_line_page_names_every_option() {
    let help = Sandbox::new()
        .run("stepclock wait -h; stepclock signal -h")
        .stdout;
    let words = help.split(|c: char| !c.is_ascii_lowercase() && c != '-');
    let options: Vec<_> = words.filter(|word| word.starts_with("--")).collect();
    assert!(options.contains(&"--data-json"));
    for option in options {
        assert!(
            include_str!("../../docs/command-line.md").contains(option),
            "{option}"
        );
    }
}
