//! Files on a disk, as people save them, and stacks that are stored.

use std::fs;
use std::path::Path;

use crate::stack::{Bundle, Problems, Stack};
use serde_json::json;

use super::fixture::{TYPES, message, outputs, summaries};

fn write(folder: &Path, path: &str, bytes: impl AsRef<[u8]>) {
    let path = folder.join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, bytes).unwrap();
}

fn load_bytes(bytes: impl AsRef<[u8]>) -> Result<Stack, Problems> {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path(), "stack.yaml", bytes);
    Stack::load(&folder.path().join("stack.yaml"), &[], &TYPES)
}

fn saved_every_way(text: &str) -> Vec<Vec<u8>> {
    let mut forms = Vec::new();
    for text in ["\n", "\r\n", "\r"].map(|ending| text.replace('\n', ending)) {
        let marked = format!("\u{feff}{text}");
        forms.push(marked.encode_utf16().flat_map(u16::to_le_bytes).collect());
        forms.push(marked.encode_utf16().flat_map(u16::to_be_bytes).collect());
        forms.extend([text.into_bytes(), marked.into_bytes()]);
    }
    forms
}

#[test]
fn encodings_and_line_endings_change_no_value() {
    let yaml = "outputs:\n  it:\n    value: |\n      é/\n      😀\n";
    let json = "\t{\n\t\"Outputs\"\t:\t{\n\t\t\"it\":{\"Value\":\"\\u00e9\\/\\n\\ud83d\\ude00\\n\"}\n\t}\n}\n";
    for text in [
        yaml,
        &format!("---\n{yaml}...\n"),
        &format!("%YAML 1.1\n---\n{yaml}---\n"),
        json,
    ] {
        for bytes in saved_every_way(text) {
            let sources = load_bytes(bytes).unwrap().bundle().clone();
            assert_eq!(outputs(sources, &[])["it"], "é/\n😀\n", "{text}");
        }
    }
}

#[test]
fn encodings_and_line_endings_change_no_position() {
    for bytes in saved_every_way("# é\noutputs:\n  é: {value: {get_param: x}}\n") {
        let problems = load_bytes(bytes).unwrap_err();
        let places: Vec<_> = problems
            .iter()
            .map(|one| (one.line(), one.column()))
            .collect();
        assert_eq!(places, [(Some(3), Some(26))]);
    }
}

#[test]
fn a_legacy_encoding_is_refused_at_its_first_odd_byte() {
    let refusal = summaries(load_bytes(b"outputs: {}\ndescription: caf\xe9\n")).remove(0);
    assert!(
        refusal.contains("stack.yaml:2:17: ") && refusal.contains("use UTF-8"),
        "{refusal}"
    );
}

#[test]
fn a_stored_stack_evaluates_without_its_files() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    let main =
        "resources: {s: {type: Acme::Server}}\noutputs: {it: {value: {get_attr: [s, boot]}}}";
    write(root, "app/stack.yaml", main);
    write(
        root,
        "env/dev.yaml",
        "resource_registry: {Acme::Server: lib/server.yaml}",
    );
    write(
        root,
        "env/lib/server.yaml",
        "outputs: {boot: {value: {get_file: ../boot.sh}}}",
    );
    write(root, "env/boot.sh", "\u{feff}echo up\n");
    let stack = Stack::load(
        &root.join("app/stack.yaml"),
        &[root.join("env/dev.yaml")],
        &TYPES,
    )
    .unwrap();
    let respelled = Stack::load(
        &root.join("env/../app/stack.yaml"),
        &[root.join("app/../env/dev.yaml")],
        &TYPES,
    );
    assert_eq!(respelled.unwrap().bundle(), stack.bundle());

    let stored = serde_json::to_string(stack.bundle()).unwrap();
    assert!(!stored.contains(root.to_str().unwrap()));
    drop(folder);
    let sources: Bundle = serde_json::from_str(&stored).unwrap();
    assert_eq!(outputs(sources, &[]), json!({"it": "echo up\n"}));
}

#[test]
fn a_file_that_cannot_be_read_is_refused_where_it_is_named() {
    for (path, reason) in [
        ("absent.sh", "absent.sh: there is no such file"),
        (".", "it is a folder"),
        ("/dev/zero", "it is not a regular file"),
        ("http://localhost/x", "save the file, and give its path"),
    ] {
        let refusal = summaries(load_bytes(format!(
            "outputs: {{it: {{value: {{get_file: '{path}'}}}}}}"
        )));
        assert!(
            refusal[0].contains("stack.yaml:1:34: ") && refusal[0].ends_with(reason),
            "{refusal:?}"
        );
    }
    let missing = Stack::load(Path::new("./no/stack.yaml"), &[], &TYPES);
    assert_eq!(
        message(missing),
        "cannot read no/stack.yaml: there is no such file"
    );
}

#[test]
fn a_huge_file_is_refused_unread() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("stack.yaml");
    fs::File::create(&path).unwrap().set_len(1 << 36).unwrap();
    assert!(message(Stack::load(&path, &[], &TYPES)).ends_with("it is over 64 MiB"));
}
