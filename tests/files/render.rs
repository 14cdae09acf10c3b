//! `stepclock render`, with templates that read only files.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixDatagram;

use rustix::process::Signal;
use serde_json::json;

use crate::project::{Project, until};

fn project() -> Project {
    let project = Project::without_consul();
    project.sandbox.write("in", r#"is {{ file "value" }}"#);
    project.sandbox.write("value", "one");
    project
}

#[test]
fn it_renders_once_with_one_dash_or_two_and_leaves_nothing_else() {
    let project = project();
    let ran = project.run("stepclock render -template 'in:a/out:echo ran: now' --template=in:b -once=true -log-level debug");
    ran.exits(0)
        .says("out: ran: now")
        .says("-log-level has no effect");
    assert_eq!(
        project.run("ls -A . a | xargs").stdout,
        ".: a b in value a: out\n"
    );
    assert_eq!(project.read("a/out"), "is one");
    project
        .run("stepclock render -template 'in:b:false' -once")
        .exits(0);
    project
        .run("stepclock render -template 'in:c:exit 3' -once")
        .exits(1)
        .says("on_change exited with status 3");
    assert_eq!(
        project
            .run("stepclock render -dry -once -template in:d:false")
            .exits(0)
            .stdout,
        "> d\nis one"
    );
    assert!(!project.sandbox.path("d").exists());
}

#[test]
fn a_folder_of_configs_is_read_as_people_save_them_and_prints_an_equal_stack() {
    let project = project();
    let hcl = "template {\n  contents = <<EOF\n<< file \"value\" >>\nEOF\n  destination = \"a\"\n  perms = 0640\n  wait { min = \"1s\" }\n}\n";
    project.run("mkdir conf").exits(0);
    project.sandbox.write(
        "conf/1.hcl",
        format!("\u{feff}{}", hcl.replace('\n', "\r\n")),
    );
    let json = json!({"default_delimiters": {"left": "<<", "right": ">>"}, "consul": {"token": "hunter2"},
        "template": [{"source": "in", "destination": "b", "left_delimiter": "{{", "right_delimiter": "}}"}]});
    project.sandbox.write("conf/2.json", json.to_string());
    for line in [
        "stepclock render -config conf -once",
        "stepclock render -config conf --print-stack >stack.yaml && stepclock up --once",
    ] {
        project.run(&format!("rm -f a b; {line}")).exits(0);
        assert_eq!([project.read("a"), project.read("b")], ["one\n", "is one"]);
        assert_eq!(
            project
                .sandbox
                .path("a")
                .metadata()
                .unwrap()
                .permissions()
                .mode()
                & 0o777,
            0o640
        );
    }
    assert!(project.read("stack.yaml").contains("CONSUL_HTTP_TOKEN=***"));
}

#[test]
fn what_is_wrong_is_named_and_the_old_file_stays() {
    let project = project();
    project.sandbox.write("out", "before");
    for (config, template, code, expected) in [
        (
            "\nnomad { address = \"a\" }",
            "",
            2,
            "c:2: nomad.address is not supported",
        ),
        (
            "template { contents = \"a\" sandbox_path = \"/\" }",
            "",
            2,
            "c:1: template.sandbox_path is not supported",
        ),
        ("wait = \"soon\"", "", 2, "c:1: wait must be like"),
        (
            "wait { min = \"5s\" max = \"1s\" }",
            "",
            2,
            "longer than its max",
        ),
        ("log_lvel = 1", "", 2, "log_lvel is not supported"),
        (
            "template { contents = \"a\" destination = \"./out\" }",
            "",
            2,
            "is that of two templates",
        ),
        (
            "template { contents = \"a\" destination = \"in\" }",
            "",
            2,
            "would be overwritten",
        ),
        (
            "template { contents = \"a\" destination = \"new/\" }",
            "",
            2,
            "is a folder",
        ),
        (
            "vault { unwrap_token = true }",
            "",
            2,
            "vault.unwrap_token can only be false",
        ),
        (
            &"#".repeat(5 << 20),
            "",
            2,
            "cannot read c: it is over 4 MiB",
        ),
        ("", "a\n  {{ plugin `x` }}", 2, "in:2:6: "),
        ("", "{{ if }}", 2, "in:1:"),
        (
            "template { contents = \"\\n{{ nope }}\" destination = \"b\" }",
            "",
            2,
            "(contents of b):2:4",
        ),
        (
            "",
            "{{ range 9999999999 }}{{ end }}",
            1,
            "does it loop or grow without end?",
        ),
    ] {
        project.sandbox.write("c", config);
        project.sandbox.write("in", template);
        project
            .run("stepclock render -config c -template in:out")
            .exits(code)
            .says(expected);
        assert_eq!(project.read("out"), "before");
    }
    project
        .run("stepclock render -config /dev/zero")
        .exits(2)
        .says("over 4 MiB");
    project
        .run("stepclock render -nomad-addr a")
        .exits(2)
        .says("--nomad-addr");
}

#[test]
fn it_says_what_it_waits_for_while_other_templates_go_on_and_it_outlasts_a_failure() {
    let project = project();
    project
        .sandbox
        .write("late", r#"{{ file "missing" | parseInt }}"#);
    let mut renderer =
        project.start("stepclock render -template late:b -template 'in:a:cp a copy'");
    renderer.read_until("b: waiting for file(");
    project.until_file("copy", "is one");
    project.sandbox.write("value", "two");
    project.until_file("copy", "is two");
    project.sandbox.write("missing", "1");
    project.until_file("b", "1");
    project.sandbox.write("value", "three");
    project.until_file("copy", "is three");
    project.sandbox.write("missing", "x");
    renderer.read_until("failure  b: line 1 of the template: parseInt");
    project.sandbox.write("missing", "2");
    project.until_file("b", "2");
    renderer.kill(Signal::TERM);
    renderer.finish().exits(143);
}

#[test]
fn the_child_starts_after_the_render_and_again_after_a_change_and_gives_its_status() {
    let project = project();
    project.sandbox.write(
        "child",
        "cat out >>seen; echo $KEPT$DROPPED$ADDED; grep -q three out && exit 7; exec sleep 600",
    );
    let options =
        "-exec-env-denylist 'DROP*' -exec-env-custom ADDED=c -exec 'sh child' -template in:out";
    let renderer = project.start(&format!("env KEPT=a DROPPED=b stepclock render {options}"));
    project.until_file("seen", "is one");
    project.sandbox.write("value", "two");
    project.until_file("seen", "is oneis two");
    project.sandbox.write("value", "three");
    assert!(renderer.finish().exits(7).stdout.ends_with("ac\n"));
    project
        .run("stepclock render -once -template in:out -exec 'exit 5'")
        .exits(5);
    project
        .run("stepclock render -template in:out -exec no-such-program")
        .exits(127);
}

#[test]
fn signals_reach_the_child_and_hup_reads_the_config_again() {
    let project = project();
    let traps = "trap 'echo usr1 >>got' USR1; trap 'echo term >>got; exit 9' TERM; trap 'echo int >>got; exit' INT";
    project.sandbox.write(
        "child",
        format!("{traps}; echo start >>got; while :; do sleep 0.05; done"),
    );
    let systemd = UnixDatagram::bind(project.sandbox.path("notify")).unwrap();
    let options = "-template in:out -exec 'sh child' -exec-reload-signal SIGUSR1 -pid-file pid -consul-token hunter2";
    let mut renderer = project.start(&format!(
        "env NOTIFY_SOCKET=notify stepclock render {options}"
    ));
    let mut message = [0; 7];
    systemd.recv(&mut message).unwrap();
    assert_eq!(&message, b"READY=1");
    assert!(
        !project
            .run("cat /proc/$(cat pid)/cmdline")
            .exits(0)
            .stdout
            .contains("hunter2")
    );
    project.until_file("got", "start\n");
    project.sandbox.write("value", "two");
    project.until_file("got", "start\nusr1\n");

    project.sandbox.write("in", "{{ broken");
    renderer.kill(Signal::HUP);
    renderer.read_until("the earlier config stays in use");
    project.sandbox.write("in", "mended");
    renderer.kill(Signal::HUP);
    until(|| project.read("got"), |got| got.ends_with("int\nstart\n"));
    assert_eq!(project.read("out"), "mended");
    renderer.kill(Signal::TERM);
    renderer.finish().exits(9);
    assert!(!project.sandbox.path("pid").exists());
}

#[test]
fn the_time_alone_does_not_write_a_file_again() {
    let project = project();
    project
        .sandbox
        .write("in", r#"{{ timestamp "05.000000" }} {{ file "value" }}"#);
    let _renderer = project.start("stepclock render -template 'in:out:cat out >>all; echo >>all'");
    until(|| project.read("all"), |all| all.ends_with("one\n"));
    project.sandbox.write("value", "two");
    until(|| project.read("all"), |all| all.ends_with("two\n"));
    let all = project.read("all");
    let times = Vec::from_iter(all.lines().map(|line| &line[..9]));
    assert!(times.len() == 2 && times[0] != times[1], "{all}");
}

#[test]
fn validate_names_what_a_template_lacks_in_the_templates_own_file() {
    let project = project();
    project.sandbox.write("a.j2", "{% macro m() %}{% endmacro %}{{ m() | upper }}{# x | y #}\n{% if false %}{{ f(1) | nice is good }}{% endif %}");
    project.files(json!({"out": {"template": {"get_file": "a.j2"}}}));
    let jinja = project.run("stepclock validate");
    jinja
        .exits(0)
        .says("a.j2:2:18")
        .says("no function \"f\"")
        .says("no filter \"nice\"")
        .says("no test \"good\"");
    assert_eq!(jinja.stderr.matches("warning").count(), 3);
    project
        .sandbox
        .write("in", "{{ if false }}\n{{ sprig_upper 1 }}{{ end }}");
    project.files(json!({"out": {"syntax": "go", "template": {"get_file": "in"}}}));
    project
        .run("stepclock validate")
        .exits(2)
        .says("in:2:4")
        .says("\"sprig_upper\" of consul-template is not supported");
    project.files(json!({"out": {"template": "{% include 'a' %}"}, "b": {"template": "", "left_delimiter": "<"}}));
    project
        .run("stepclock validate")
        .exits(2)
        .says("`include` is not supported")
        .says("must come with `syntax: go`");
}

#[test]
fn a_command_that_has_yet_to_succeed_outlasts_a_reload_and_no_file_is_removed() {
    let project = project();
    let config = |other: &str| {
        let first =
            json!({"source": "in", "destination": "out", "command": "test -e open && cp out copy"});
        json!({"template": [first, {"contents": "a", "destination": other}]}).to_string()
    };
    project.sandbox.write("c.json", config("dropped"));
    project.sandbox.write("open", "");
    let mut renderer = project.start("stepclock render -config c.json");
    project.until_file("copy", "is one");
    project.run("rm open").exits(0);
    project.sandbox.write("value", "two");
    renderer.read_until("on_change exited with status 1");
    project.sandbox.write("c.json", config("added"));
    renderer.kill(Signal::HUP);
    project.until_file("added", "a");
    project.sandbox.write("open", "");
    project.until_file("copy", "is two");
    assert_eq!(project.read("dropped"), "a");
}

#[test]
fn with_once_a_template_that_waits_holds_back_no_command() {
    let project = project();
    project.sandbox.write("late", r#"{{ file "missing" }}"#);
    let _renderer =
        project.start("stepclock render -once -template late:b -template 'in:a:cp a copy'");
    project.until_file("copy", "is one");
}

#[test]
fn a_failed_first_render_ends_the_process_though_another_template_waits() {
    let project = project();
    project.sandbox.write("bad", r#"{{ "x" | parseInt }}"#);
    project.sandbox.write("waits", r#"{{ file "never" }}"#);
    for once in ["", "-once"] {
        project
            .run(&format!(
                "stepclock render {once} -template bad:one -template waits:two"
            ))
            .exits(1)
            .says("parseInt");
    }
}

#[test]
fn commands_get_the_addresses_of_the_servers_and_no_token() {
    let project = project();
    let servers =
        "-consul-addr consul.invalid:1 -vault-addr https://vault.invalid -vault-token hunter2";
    project
        .run(&format!(
            "stepclock render -once {servers} -template 'in:out:env >command' -exec 'env >child'"
        ))
        .exits(0);
    for seen in ["command", "child"].map(|name| project.read(name)) {
        assert!(
            seen.contains("CONSUL_HTTP_ADDR=consul.invalid:1\n")
                && seen.contains("VAULT_ADDR=https://vault.invalid\n")
        );
        assert!(!seen.contains("hunter2"));
    }
}
