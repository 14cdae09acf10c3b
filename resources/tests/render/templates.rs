//! What a template gives, and how a bad one is stopped.

use serde_json::json;
use stepclock_resources::render::{Rendered, Template};

use crate::board::{Board, run};

fn render(text: &str) -> Result<String, String> {
    let sources = Board::with(&[("a", "1"), ("json", r#"{"z": [1], "b": 2}"#)]).sources();
    let template = Template::new(text).var("app", json!({"name": "<a & b>"}));
    let rendered = run(async |cx| {
        let rendered = sources.with_rendering(cx, template, async |mut it| it.render(cx).await);
        Ok(rendered.await?)
    });
    match rendered.unwrap() {
        Rendered::Text(text) => Ok(text),
        Rendered::Failed(reason) => Err(reason),
        other => panic!("{other:?}"),
    }
}

#[test]
fn text_comes_through_as_it_is() {
    for (template, output) in [
        ("", ""),
        ("a\r\nb\r\n\n", "a\r\nb\r\n\n"),
        ("{{ app.name }}\n", "<a & b>\n"),
        ("{{ env('SET') }} {{ env('UNSET', 7) }}", "yes 7"),
        ("{{ get('a', 'x') }}{{ get('b', default='y') }}", "1y"),
        ("{{ get('b', none) is none and 'ok' }}", "ok"),
        ("{{ get('b', default=none) is none and 'ok' }}", "ok"),
        ("{{ (get('json') | fromjson) | list | join }}", "zb"),
        (
            "{% for k, v in app.items() %}{{ k }}={{ v.split()[0] }}{% endfor %}",
            "name=<a",
        ),
        ("{% block top %}x{% endblock %}", "x"),
        ("{{ 'é' | b64encode }} {{ 'w6k=' | b64decode }}", "w6k= é"),
        (
            "{{ {'a': ['yes', 1]} | toyaml }} {{ ('a: [1]' | fromyaml).a }}",
            "a:\n- \"yes\"\n- 1 [1]",
        ),
        (
            r"{{ 'a-1' | regex_replace('(\\w)-(\\d)', '$\\2\\1') }}",
            "$1a",
        ),
        (
            "{{ 'a1b22' | regex_findall('[0-9]+') | join(',') }} {{ 'ab' | regex_search('b.?') }}",
            "1,22 b",
        ),
        (
            "{{ services is defined and 'a' or 'b' }}{{ secret | default('c') }}",
            "bc",
        ),
    ] {
        assert_eq!(render(template).as_deref(), Ok(output), "{template}");
    }
}

#[test]
fn a_mistake_is_named_with_its_line() {
    for (template, reason) in [
        (
            "\n{{ app.nmae }}",
            "line 2 of the template: undefined value",
        ),
        ("{{ app.nmae }}", "app.nmae"),
        ("{{ env('UNSET') }}", "the variable \"UNSET\" is not set"),
        ("{{ get() }}", "get takes a name and a default"),
        ("{{ get([]) }}", "the name given to get is sequence"),
        ("{{ get('a', defualt=1) }}", "defualt"),
        ("{{ get('a\\u0000') }}", "a name cannot have a NUL in it"),
        ("{{ 'x' | fromjson }}", "fromjson: expected value"),
        ("{{ file('') }}", "file(\"\"): the path is empty"),
        ("{{ key('a') }}", "key(\"a\"): cannot use CONSUL_HTTP_ADDR"),
        ("{% if %}", "syntax error"),
    ] {
        let error = render(template).unwrap_err();
        assert!(error.contains(reason), "{template}: {error}");
    }
}

#[test]
fn a_template_that_loops_or_grows_without_end_is_stopped() {
    let (steps, forever) = ("does it loop or grow without end?", "range(99999)");
    let repeat = |start: &str, step: &str| {
        format!(
            "{{% set ns = namespace(x={start}) %}}\
             {{% for i in {forever} %}}{{% for j in {forever} %}}{step}{{% endfor %}}{{% endfor %}}"
        )
    };
    for (template, reason) in [
        (repeat("0", ""), steps),
        (repeat("'a'", "{% set ns.x = ns.x ~ ns.x %}"), steps),
        (repeat("[]", "{% set ns.x = [ns.x] %}"), steps),
        (repeat("'a' * 999", "{{ ns.x }}"), "at 16 MiB of output"),
        (repeat("0", "{{ get(j) }}"), "reads more than 10000 inputs"),
        (
            "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}".into(),
            "recursion limit",
        ),
    ] {
        let error = render(&template).unwrap_err();
        assert!(error.contains(reason), "{template}: {error}");
    }
}
