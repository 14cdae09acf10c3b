//! Projects that are copied, moved, cleaned and upgraded while they run.

use rustix::process::{Signal, kill_process};

use crate::project::{Project, command, file, service};

/// Its environment says nothing of its run, and a new process shows as a new `pid` file.
const SERVICE: &str = "script: 'echo $PPID >keeper; echo $$ >new; mv new pid; echo up; exec env -i sleep 600', \
    ready: 'file:pid', stop_timeout: 1";

fn running_in_a() -> Project {
    let project = Project::new("");
    project.set("a/stack.yaml", &service("it", SERVICE));
    project.get("cd a; stepclock up -d -q");
    project
}

#[test]
fn a_copy_leaves_the_processes_of_the_original_alone_even_once_that_has_moved() {
    let project = running_in_a();
    let original = project.process("a/pid");
    project.get("cp -a a b; cp -a a c; cd b; stepclock down -q");
    project.get("mv a moved; cd c; stepclock up -d -q; stepclock down -q");
    assert!(original.is_running());
}

#[test]
fn after_a_move_a_service_is_restarted_logged_and_stopped_in_the_new_place() {
    let project = running_in_a();
    let first = project.process("a/pid");
    project.get("mv a b; rm b/pid");
    first.end_with(Signal::KILL);
    project.get("cd b; stepclock wait -q -t 60 file:pid; stepclock up -q");
    let second = project.process("b/pid");
    project.get("cd b; stepclock restart it");
    let third = project.process("b/pid");
    assert!(!second.is_running());
    assert_eq!(
        project.get("cd b; stepclock down -q; stepclock logs it"),
        "up\nup\nup"
    );
    assert!(!third.is_running() && !project.path("a").exists());
}

#[test]
fn with_its_state_deleted_a_supervisor_still_restarts_and_stops() {
    let project = running_in_a();
    let supervisor = project.supervisor("a");
    let first = project.process("a/pid");
    project.get("rm -r a/.stepclock a/pid");
    first.end_with(Signal::KILL);
    project.get("stepclock wait -q -t 60 file:a/pid");
    let second = project.process("a/pid");
    project.get("rm -rf a/.stepclock");
    supervisor.end_with(Signal::TERM);
    assert!(!second.is_running());
}

#[test]
fn a_supervisor_whose_program_has_been_removed_still_starts_services() {
    let project = Project::new(&service("it", SERVICE));
    project.get("cp $(command -v stepclock) old; ./old up -d -q; rm old");
    let first = project.process("pid");
    project.get("stepclock restart it");
    assert!(!first.is_running() && project.process("pid").is_running());
}

#[test]
fn a_keeper_that_is_suspended_does_not_hold_up_a_stop() {
    let project = running_in_a();
    let service = project.process("a/pid");
    kill_process(project.process("a/keeper").id, Signal::STOP).unwrap();
    project.get("cd a; stepclock down -q -t 60");
    assert!(!service.is_running());
}

#[test]
fn a_resource_is_undone_in_the_folder_where_it_was_made() {
    let project = Project::new("");
    project.set(
        "a/stack.yaml",
        &command("ours", "command: touch data, on_delete: rm data"),
    );
    project.set("b/stack.yaml", &command("other", "command: 'true'"));
    project.get("touch b/data; stepclock up -q --state state -f a/stack.yaml");
    let up = project.run("stepclock up -q --state state -f b/stack.yaml");
    up.exits(0).says("last came from");
    assert!(!project.path("a/data").exists() && project.path("b/data").exists());
}

#[test]
fn a_project_that_has_moved_is_undone_in_its_new_place() {
    for state in [".stepclock", "../state"] {
        let project = Project::new("");
        project.set(
            "a/stack.yaml",
            &command("it", "command: touch data, on_delete: rm data"),
        );
        let run = |folder, verb| {
            project.run(&format!("cd {folder}; stepclock {verb} -q --state {state}"))
        };
        run("a", "up").exits(0);
        project.get("mv a b");
        let up = run("b", "up");
        assert_eq!(
            up.exits(0).stderr.contains("last came from"),
            state == "../state"
        );
        run("b", "down").exits(0);
        assert!(!project.path("b/data").exists());
    }
}

#[test]
fn a_missing_file_is_refused_unless_the_stack_came_from_it() {
    let project = Project::new("");
    project.set(
        "staging.yaml",
        &command("it", "command: touch data, on_delete: rm data"),
    );
    project.get("stepclock up -q -f staging.yaml; rm staging.yaml");
    project
        .run("stepclock down -f stagign.yaml")
        .exits(2)
        .says("there is no file");
    project
        .run("stepclock logs -f it")
        .exits(2)
        .says("--follow it");
    assert!(project.path("data").exists());
    project.get("stepclock down -q -f staging.yaml && test ! -e data");
}

#[test]
#[ignore = "needs Python"]
fn a_reader_of_a_restored_database_holds_up_nobody() {
    let project = Project::new(&command("it", "command: 'true'"));
    let script = "import os, sqlite3, subprocess
sqlite3.connect('.stepclock/state.db').execute(\"vacuum into 'backup'\")
os.rename('backup', '.stepclock/state.db')
subprocess.run(['stepclock', 'status'], check=True)
reader = sqlite3.connect('.stepclock/state.db', isolation_level=None)
reader.execute('begin')
reader.execute('select * from stacks').fetchall()
subprocess.run(['stepclock', 'up', '--name', 'other'], check=True, timeout=25)";
    project.write("read", script);
    project.get("stepclock up -q && python3 read");
}

#[test]
fn a_copy_with_its_state_anywhere_inside_it_is_undone_in_the_copy() {
    let project = Project::new("");
    project.set(
        "a/deploy/stack.yaml",
        &command("it", "command: touch data, on_delete: rm data"),
    );
    let options = "-q -f deploy/stack.yaml --state var/state";
    project.get(&format!(
        "cd a; stepclock up {options}; cp -a ../a ../b; cd ../b; stepclock down {options}"
    ));
    assert!(project.path("a/deploy/data").exists() && !project.path("b/deploy/data").exists());
}

#[test]
fn a_file_follows_its_source_after_a_move() {
    let project = Project::new("");
    project.set(
        "a/stack.yaml",
        &file("it", r#"path: out, template: '{{ file("in") }}'"#),
    );
    project.get("echo old >a/in; (cd a; stepclock up -d -q); mv a b; echo new >b/in");
    project.get("stepclock wait -q -t 60 --contains new file:b/out");
}
