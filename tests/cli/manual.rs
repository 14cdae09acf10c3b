//! The shell sessions in the manual.

use stepclock_test_support::sandbox::{Sandbox, steady};

/// The lines of each fenced block, by its language.
fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    let fenced = page.split("```").skip(1).step_by(2);
    fenced.map(|block| block.split_once('\n').unwrap())
}

/// Runs the commands of a session, and compares what they print with its other lines.
fn replay(sandbox: &Sandbox, session: &str, steady: impl Fn(&str) -> String) {
    let (mut script, mut expected) = ("exec 2>&1\n".to_owned(), String::new());
    let mut follows_command = false;
    for line in session.lines() {
        let continuation = line.strip_prefix("> ").filter(|_| follows_command);
        let command = line.strip_prefix("$ ").or(continuation);
        follows_command = command.is_some();
        match command {
            Some(command) => script += &format!("{command}\n"),
            None => expected += &format!("{line}\n"),
        }
    }
    let printed = sandbox.run(&script).stdout;
    assert_eq!(steady(&printed), steady(&expected), "{script}\n{printed}");
}

/// Runs each `console` block of a page in a folder of its own.
fn check(page: &str) {
    let sessions: Vec<_> = blocks(page)
        .filter(|&(kind, _)| kind == "console")
        .collect();
    assert!(!sessions.is_empty());
    for (_, session) in sessions {
        replay(&Sandbox::new(), session, steady);
    }
}

/// Runs a page as one session beside the example stacks. A `yaml` block that starts with a comment
/// is the file of that name.
fn check_as_a_whole(page: &str) {
    check_as_a_whole_but(page, str::to_owned);
}

/// `blank` takes from a line what differs from run to run.
fn check_as_a_whole_but(page: &str, blank: fn(&str) -> String) {
    let sandbox = Sandbox::with_examples();
    let mut session = String::new();
    for (kind, block) in blocks(page) {
        match (kind, block.strip_prefix("# ")) {
            ("console", _) => session += block,
            ("yaml" | "hcl", Some(named)) => sandbox.write(named.lines().next().unwrap(), block),
            _ => {}
        }
    }
    assert!(session.contains("$ stepclock"));
    replay(&sandbox, &session, |text| {
        // Which notes are seen depends on how the steps interleave.
        let lasting = text.lines().filter(|line| !line.starts_with("progress"));
        let undated =
            lasting.map(|line| line.split_inclusive("Last run, from").next().unwrap_or(""));
        steady(&undated.map(blank).collect::<Vec<_>>().join("\n"))
    });
}

/// Each long option in the help of these commands must be on the page.
fn check_options(commands: &str, page: &str) {
    let help = Sandbox::new()
        .run(&format!("for c in {commands}; do stepclock $c -h; done"))
        .stdout;
    let words = help.split(|c: char| !c.is_ascii_lowercase() && c != '-');
    let options: Vec<_> = words
        .filter(|word| word.starts_with("--") && *word != "--help")
        .collect();
    assert!(options.contains(&"--json"));
    for option in options {
        assert!(page.contains(option), "{option}");
    }
}

#[test]
fn the_command_line_page_shows_what_happens() {
    check(include_str!("../../docs/command-line.md"));
}

#[test]
fn the_command_line_page_names_every_option() {
    check_options("wait signal", include_str!("../../docs/command-line.md"));
}

#[test]
fn the_stacks_page_shows_what_happens() {
    check_as_a_whole(include_str!("../../docs/stacks.md"));
}

#[test]
fn the_stacks_page_names_every_option() {
    let commands =
        "up plan down rollback history status output logs resolve restart validate types";
    check_options(commands, include_str!("../../docs/stacks.md"));
}

#[test]
fn the_changes_page_shows_what_happens() {
    check_as_a_whole_but(include_str!("../../docs/changes.md"), |line| {
        let is_steady = |word: &&str| {
            let is_time =
                word.starts_with(|it: char| it.is_ascii_digit()) && word.contains(['s', 'Z']);
            !is_time && !word.contains(['@', '|']) && !word.starts_with("##")
        };
        Vec::from_iter(line.split_whitespace().filter(is_steady)).join(" ")
    });
}

#[test]
fn the_stack_files_page_shows_what_happens() {
    check_as_a_whole(include_str!("../../docs/stack-files.md"));
}

#[test]
fn the_exports_page_shows_what_happens() {
    check_as_a_whole(include_str!("../../docs/exports.md"));
}

#[test]
fn the_local_types_page_shows_what_happens() {
    check_as_a_whole(include_str!("../../docs/local-types.md"));
}

#[test]
fn the_local_types_page_names_every_property_and_attribute() {
    check_properties(
        "Command Probe Port",
        include_str!("../../docs/local-types.md"),
    );
}

#[test]
fn the_live_stacks_page_names_every_property_and_attribute() {
    let page = include_str!("../../docs/live-stacks.md");
    check_properties("Service", page);
}

#[test]
fn the_live_stacks_page_shows_what_happens() {
    check_as_a_whole(include_str!("../../docs/live-stacks.md"));
}

#[test]
fn the_daily_use_page_shows_what_happens_and_names_every_option() {
    let page = include_str!("../../docs/daily-use.md");
    check_as_a_whole(page);
    check_options(
        "ps stop start logs",
        &format!("{page} --file --state --name"),
    );
}

#[test]
fn the_scripted_types_page_shows_what_happens_and_names_every_property() {
    let page = include_str!("../../docs/scripted-types.md");
    check_as_a_whole(page);
    check_properties("Resource", page);
}

fn check_properties(types: &str, page: &str) {
    let line = &format!("for t in {types}; do stepclock types Local::$t | tail -n +3; done");
    let listing = Sandbox::new().run(line).stdout;
    let rows = listing.lines().filter_map(|line| line.strip_prefix("  "));
    let names: Vec<_> = rows
        .filter_map(|row| row.split([' ', '.', ',']).next())
        .collect();
    assert!(names.contains(&"env"));
    for name in names.into_iter().filter(|name| !name.is_empty()) {
        assert!(page.contains(&format!("`{name}`")), "{name}");
    }
}

#[test]
fn the_consul_template_page_shows_what_happens() {
    check_as_a_whole(include_str!("../../docs/consul-template.md"));
}

#[test]
fn the_rendered_files_page_shows_what_happens() {
    check_as_a_whole(include_str!("../../docs/rendered-files.md"));
}
