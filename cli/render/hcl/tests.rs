use stepclock_resources::resource::host::SeededBytes;

use super::*;

const SAMPLE: &str = r#"# é
a = "x\ty\x41\101\u00e9 ${ f("q") }" // more
"b" { c = [1, true, "d",], e = { f = 0644 } }
/* a
   b */
g = <<-EOT
    one
      é
    EOT
"#;

fn texts(settings: &[Setting]) -> Vec<String> {
    let shown = |setting: &Setting| match setting.blocks() {
        Some(blocks) => format!("{}{{{}}}", setting.name, texts(&blocks.concat()).join(" ")),
        None => format!("{}={}", setting.name, setting.texts().unwrap().join("|")),
    };
    settings.iter().map(shown).collect()
}

#[test]
fn hcl_is_read_with_either_line_ending_and_json_as_well() {
    let expected = [
        "a=x\tyAAé ${ f(\"q\") }",
        "b{c=1|true|d e{f=0644}}",
        "g=one\n  é\n",
    ];
    for text in [SAMPLE.to_owned(), SAMPLE.replace('\n', "\r\n")] {
        assert_eq!(texts(&parse("f", &text).unwrap()), expected);
    }
    let json = r#"{"a": "${\ud83d\ude00\/", "b": [{"c": 1}, {"c": -2}]}"#;
    assert_eq!(
        texts(&parse("f", json).unwrap()),
        ["a=${😀/", "b{c=1 c=-2}"]
    );
}

#[test]
fn a_mistake_is_named_with_its_line_and_no_value() {
    for (text, expected) in [
        ("\ntoken = hunter2", "f:2: a text needs double quotes"),
        (
            "token = \"hunter2\n",
            "f:1: a text does not end on its line",
        ),
        (
            "a {\n",
            "f:2: expected a name or `}`, and found the end of the file",
        ),
        ("a = <<X\nb", "f:1: no line has the X that ends this text"),
        (
            &"a = [".repeat(99_999).replace("[a = ", "["),
            "f:1: it is nested more than 32 deep",
        ),
    ] {
        assert_eq!(parse("f", text).unwrap_err(), expected);
    }
}

#[test]
fn no_mutation_of_a_config_panics() {
    let sample = Vec::from_iter(SAMPLE.chars());
    let random = SeededBytes::new("hcl");
    let below = |limit: usize| {
        let mut bytes = [0; 4];
        random.fill(&mut bytes);
        u32::from_le_bytes(bytes) as usize % limit
    };
    let mut accepted = 0;
    for _ in 0..20_000 {
        let mut text = sample.clone();
        for _ in 0..=below(3) {
            let at = below(text.len());
            text.splice(
                at..text.len().min(at + below(5)),
                sample[below(sample.len())..].iter().take(below(4)).copied(),
            );
        }
        accepted += usize::from(parse("f", &String::from_iter(text)).is_ok());
    }
    assert!((1000..19_000).contains(&accepted), "{accepted}");
}
