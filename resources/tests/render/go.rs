//! Go templates with no server, and how a bad one is stopped.

use stepclock_resources::render::{Rendered, Template};
use stepclock_resources::resource::host::SeededBytes;

use crate::board::{Board, run};

fn render(template: Template) -> Rendered {
    let sources = Board::with(&[("a", "1")]).sources();
    let rendered = run(async |cx| {
        Ok(sources
            .with_rendering(cx, template, async |mut it| it.render(cx).await)
            .await?)
    });
    rendered.unwrap()
}

#[test]
fn it_has_variables_delimiters_and_the_sources_of_the_user() {
    let template =
        Template::go(r#"{{ a }} <% .port | add 1 %> <% get "a" %> <% get "b" "none" %>"#);
    let template = template.delimiters("<%", "%>").var("port", 80);
    assert_eq!(render(template), Rendered::Text("{{ a }} 81 1 none".into()));
    assert_eq!(
        render(Template::go(r#"{{ base64Decode "/w==" }}"#)),
        Rendered::Bytes(vec![0xff])
    );
}

#[test]
fn a_key_that_a_map_lacks_is_an_error_on_request() {
    let template = Template::go("{{ .other }}").var("port", 80);
    assert_eq!(
        render(template.clone()),
        Rendered::Text("<no value>".into())
    );
    assert!(
        matches!(render(template.error_on_missing_key(true)), Rendered::Failed(reason) if reason.contains("other"))
    );
}

#[test]
fn one_that_is_endless_or_huge_is_stopped() {
    let doubling = |first: &str, step: &str, last: &str| {
        format!("{{{{ $a := {first} }}}}{{{{ range 99 }}}}{step}{{{{ end }}}}{last}")
    };
    let aliases =
        String::from_iter((1..40).map(|it| format!("a{it}: &a{it} [*a{0}, *a{0}]\n", it - 1)));
    for (text, reason) in [
        ("{{ range 9000000000000000000 }}{{ end }}".to_owned(), "steps"),
        ("{{ range loop 99999 }}{{ range loop 99999 }}{{ end }}{{ end }}".into(), "steps"),
        (r#"{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}"#.into(), "deep"),
        (r#"{{ define "a" }}{{ executeTemplate "a" }}{{ end }}{{ template "a" }}"#.into(), "deep"),
        (doubling("`x`", "{{ $a = print $a $a }}", ""), "16 MiB"),
        (doubling("`x`", "{{ $a = replaceAll `` $a $a }}", ""), "16 MiB"),
        (doubling("`\"`", "{{ $a = toJSON $a }}", ""), "without end"),
        (r#"{{ scratch.MapSet "m" "a" 1 }}{{ scratch.MapSet "m" "a" (scratch.Get "m") }}{{ scratch.Get "m" }}"#.into(), "contain itself"),
        (format!("{{{{ parseYAML `a0: &a0 x\n{aliases}` }}}}"), "16 MiB"),
        ("{{ indent 99999999999 `a` }}".into(), "16 MiB"),
        (format!("{{{{ {}1{} }}}}", "(".repeat(100_000), ")".repeat(100_000)), "deep"),
        ("{{ if 1 }}".repeat(100_000), "deep"),
        (format!("{{{{ parseYAML `{}` }}}}", "[".repeat(100_000)), "parseYAML"),
        ("{{ regexMatch `(a{999}){999}` `` }}".into(), "too large"),
    ] {
        let rendered = render(Template::go(&text));
        let shown = &text[..text.len().min(80)];
        assert!(matches!(&rendered, Rendered::Failed(it) if it.contains(reason)), "{shown}: {rendered:?}");
    }
}

#[test]
fn no_mutation_of_a_template_panics() {
    let samples = [
        r#"{{- $a := split "," "é,b" -}}{{ range $i, $v := $a }}{{ if eq $i 0 }}{{ continue }}{{ else with $v }}{{ . }}{{ end }}{{ end }}"#,
        r#"{{ printf "%-8.3f|%[1]v|%#q|%*d|%x|%c" 1.5e3 "é\x41\u00e9" 4 0x1F 'é' -7 }} {{ slice "héj" 1 2 }} {{ index "é" 1 }}"#,
        r#"{{ define "t" }}{{ . | toUpper | toTitle | indent 2 }}{{ end }}{{ template "t" `a b` }}{{/* é */}}{{ block "b" 1 }}{{ $ }}{{ end }}"#,
        r#"{{ $m := parseJSON `{"a/b": [1.5, null], "é": {"c": "d: e"}}` }}{{ toYAML $m }}{{ explodeMap $m | toTOML }}{{ mergeMap $m $m | toJSONPretty }}"#,
        r#"{{ parseYAML "a: &x [0x1, é, -.5, {b: 2}]\nc: *x\n<<: {d: 1}" | toYAML }}{{ timestamp "Jan _2 é 15:04:05.999 Z07" }}"#,
        r#"{{ regexReplaceAll `(?i)[^é\d[:alpha:]]{1,2}\Qé\E\p{L}` "${1}é" "aéb" }}{{ 9223372036854775807 | divide -1 | modulo 3 | multiply 2 }}"#,
        r#"{{ scratch.MapSet "m" "k" (loop 1 3) }}{{ scratch.MapValues "m" }}{{ js "é<" | html | urlquery }}{{ splitToMap "," "=" "a=é" }}"#,
    ];
    let samples = samples.map(|it| Vec::from_iter(it.chars()));
    let random = SeededBytes::new("go");
    let below = |limit: usize| {
        let mut bytes = [0; 4];
        random.fill(&mut bytes);
        u32::from_le_bytes(bytes) as usize % limit
    };
    let mut rendered = 0;
    for round in 0..4000 {
        let mut text = samples[round % samples.len()].clone();
        for _ in 0..=below(2) {
            let other = &samples[below(samples.len())];
            let (at, from) = (below(text.len()), below(other.len()));
            text.splice(
                at..text.len().min(at + below(4)),
                other[from..].iter().take(below(4)).copied(),
            );
        }
        let text = String::from_iter(text);
        println!("{text}");
        rendered += usize::from(!matches!(render(Template::go(text)), Rendered::Failed(_)));
    }
    assert!((400..3600).contains(&rendered), "{rendered}");
}
