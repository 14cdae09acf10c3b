//! The properties that say how a template is written, and the check of a template against them.

use std::sync::Arc;

use serde::Deserialize;

use crate::render::Template;
use crate::resource::{Kind, Lint, Map, Mismatch, Property, Severity, Value};

const MAX_FLAWS: usize = 20;
const ONLY_FOR_GO: [&str; 3] = ["left_delimiter", "right_delimiter", "error_on_missing_key"];

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Syntax {
    syntax: String,
    left_delimiter: String,
    right_delimiter: String,
    error_on_missing_key: bool,
}

impl Syntax {
    pub(super) fn properties() -> [Property; 4] {
        let syntax =
            "The template's language: jinja, which is the default, or go, as in consul-template.";
        let is_strict =
            "Whether a Go template fails when it asks a map for a key that is not there.";
        [
            Property::new("syntax", Kind::choice(["jinja", "go"]), syntax),
            Property::new(
                "left_delimiter",
                Kind::String,
                "Begins an action of a Go template, in place of {{.",
            ),
            Property::new(
                "right_delimiter",
                Kind::String,
                "Ends an action of a Go template, in place of }}.",
            ),
            Property::new("error_on_missing_key", Kind::Boolean, is_strict),
        ]
    }

    /// None while one of its properties is not known.
    fn of(props: &Map) -> Option<Self> {
        let given = ["syntax"]
            .into_iter()
            .chain(ONLY_FOR_GO)
            .filter_map(|name| Some((name, props.get(name)?)));
        let known =
            given.map(|(name, value)| value.is_fully_known().then(|| (name, value.reveal())));
        serde_json::from_value(known.collect::<Option<_>>()?).ok()
    }

    fn is_go(&self) -> bool {
        self.syntax == "go"
    }

    pub(super) fn template(&self, text: &str) -> Template {
        if !self.is_go() {
            return Template::new(text);
        }
        let template = Template::go(text).delimiters(&self.left_delimiter, &self.right_delimiter);
        template.error_on_missing_key(self.error_on_missing_key)
    }
}

/// `sources` are the names that a template can call, beside the functions of its syntax.
pub(super) fn lint(sources: Vec<String>) -> Lint {
    Lint(Arc::new(move |props, severity| {
        let Some((syntax, given)) = Syntax::of(props).zip(props.get("template")) else {
            return Vec::new();
        };
        let misplaced = ONLY_FOR_GO
            .into_iter()
            .find(|name| props.get(name).is_some() && !syntax.is_go());
        match (misplaced, severity) {
            (Some(name), Severity::Error) => {
                vec![Mismatch::new("must come with `syntax: go`").under(name)]
            }
            _ => check(&syntax, given, severity, &sources),
        }
    }))
}

fn check(syntax: &Syntax, given: &Value, severity: Severity, sources: &[String]) -> Vec<Mismatch> {
    let Some(text) = given.as_str() else {
        return Vec::new();
    };
    let template = syntax.template(text);
    let is_source = |name: &str| sources.iter().any(|it| it == name);
    let flaws = match severity {
        Severity::Error => template.errors(is_source),
        Severity::Warning => template.doubts(is_source),
    };
    let mut mismatches = Vec::new();
    for flaw in flaws.iter().take(MAX_FLAWS) {
        let mut mismatch =
            Mismatch::new("is not valid; it holds a secret, so the reason is not shown");
        if !given.is_secret() {
            mismatch = Mismatch::new(flaw.explain(text));
            mismatch.offset = Some(flaw.offset);
        }
        mismatches.push(mismatch.under("template"));
    }
    mismatches
}
