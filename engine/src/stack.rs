//! Stack files: reading them, and checking them.
//!
//! A [`Stack`] is a template with all the files that it names. Nothing here acts, and nothing but
//! [`Stack::load`] reads the disk.
//!
//! ```
//! use stepclock_engine::stack::{Bundle, Stack};
//!
//! let text = "resources: {pause: {type: OS::Heat::Dealy}}";
//! let types = stepclock_resources::types::standard();
//! let problems = Stack::from_bundle(Bundle::new("stack.yaml", text), &types).unwrap_err();
//! assert_eq!(
//!     problems.iter().next().unwrap().summary(),
//!     r#"stack.yaml:1:27: unknown type "OS::Heat::Dealy"; did you mean "OS::Heat::Delay"?"#
//! );
//! ```

// Binding a stack's parameters gives a `Scope` of `Declaration`s, whose properties are evaluated as
// `Facts` about other resources become known.

mod attribute;
mod bind;
mod budget;
mod bundle;
mod check;
mod compile;
mod constraint;
mod creation_policy;
mod declaration;
mod definition;
mod environment;
mod evaluate;
mod expression;
mod expression_digest;
mod fields;
mod function;
mod group;
mod json_schema;
mod layout;
mod limits;
mod loader;
mod moves;
mod node;
mod order;
mod parameter;
mod pattern;
mod position;
mod problem;
mod properties;
mod pseudo;
mod reader;
mod redacted;
mod report;
mod scalar;
mod scope;
mod sections;
mod template;
#[cfg(test)]
mod tests;
mod update_policy;
mod vocabulary;
mod wording;
mod yaml;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use stepclock_resources::resource::{Map, Schema, Types};

use self::bind::Missing;
pub use self::bundle::Bundle;
pub(crate) use self::declaration::Declaration;
pub(crate) use self::evaluate::Facts;
pub(crate) use self::expression_digest::expression_digest;
pub(crate) use self::group::{Removals, TYPE as GROUP_TYPE};
pub use self::json_schema::json_schema;
use self::loader::Loader;
use self::position::Files;
pub use self::problem::{Problem, Problems};
use self::reader::Reader;
pub(crate) use self::redacted::{HiddenValues, RedactedFiles};
use self::report::Report;
pub(crate) use self::scope::Scope;
use self::template::{Definition, Template};
pub(crate) use self::update_policy::{Batching, UpdatePolicy};
pub(crate) use self::wording::shortened;
pub use self::wording::suggestion;

/// A template that has been checked, with its environment and every file that it names.
#[derive(Clone)]
pub struct Stack(Arc<Loaded>);

struct Loaded {
    main: Arc<Template>,
    /// All of them, `main` too.
    templates: Vec<Arc<Template>>,
    /// What the environment files give the parameters of `main`.
    values: Map,
    bundle: Bundle,
    files: Files,
    warnings: Vec<Problem>,
}

impl Stack {
    /// Reads a template and its environment files, of which a later one overrides an earlier.
    /// It blocks, and needs no values for the parameters.
    ///
    /// # Errors
    ///
    /// With all that is wrong in the files.
    pub fn load(file: &Path, environments: &[PathBuf], types: &Types) -> Result<Self, Problems> {
        Self::read(Reader::from_disk(file, environments), types)
    }

    /// As [`load`](Self::load), from files that are in memory.
    ///
    /// # Errors
    ///
    /// With all that is wrong in the files.
    pub fn from_bundle(bundle: Bundle, types: &Types) -> Result<Self, Problems> {
        Self::read(Reader::from_bundle(bundle), types)
    }

    fn read(reader: Reader, types: &Types) -> Result<Self, Problems> {
        let mut loader = Loader::new(reader, types);
        let main = loader.load();
        let templates = loader.templates();
        let Loader {
            reader,
            files,
            mut report,
            environment,
            ..
        } = loader;
        let Some(main) = main else {
            return Err(report.problems(&files));
        };
        let values = environment.values(&main.parameters, &mut report);
        report.verdict(&files, ())?;
        Ok(Self(Arc::new(Loaded {
            main,
            templates,
            values,
            bundle: reader.read,
            warnings: report.warnings(&files),
            files,
        })))
    }

    /// Every file that was read. They are all that [`from_bundle`](Self::from_bundle) needs.
    pub fn bundle(&self) -> &Bundle {
        &self.0.bundle
    }

    /// What is in the files and has no effect.
    pub fn warnings(&self) -> &[Problem] {
        &self.0.warnings
    }

    /// Gives the parameters their values, decides the conditions, and checks every property and
    /// output that needs no resource. `parameters` may override pseudo parameters too.
    ///
    /// # Errors
    ///
    /// If a parameter is missing, unknown or refused, or its value leads to an error.
    pub(crate) fn bind(
        &self,
        name: &str,
        parameters: &BTreeMap<String, String>,
    ) -> Result<Scope, Problems> {
        let mut report = Report::default();
        let scope = bind::bind(self, name, parameters, Missing::Refused, &mut report);
        scope
            .filter(|_| !report.has_errors())
            .ok_or_else(|| report.problems(&self.0.files))
    }

    /// Checks the parameters, and every property and output that needs no resource. Parameters may
    /// be missing, and may override pseudo parameters.
    ///
    /// # Errors
    ///
    /// If a parameter is unknown or refused, or its value leads to an error.
    pub fn validate(
        &self,
        name: &str,
        parameters: &BTreeMap<String, String>,
    ) -> Result<(), Problems> {
        let mut report = Report::default();
        bind::bind(self, name, parameters, Missing::Unknown, &mut report);
        report.verdict(&self.0.files, ())
    }

    /// Whether the main template has a parameter of this name, or it is a pseudo parameter.
    pub fn has_parameter(&self, name: &str) -> bool {
        self.0.main.parameters.contains_key(name) || pseudo::NAMES.contains(&name)
    }

    pub(crate) fn hidden_parameters(&self) -> impl Iterator<Item = &str> {
        let parameters = self.0.main.parameters.values();
        parameters.filter(|it| it.hidden).map(|it| it.name.as_str())
    }

    /// Whether the main template has a hidden parameter of this name.
    pub(crate) fn is_hidden(&self, name: &str) -> bool {
        self.0.main.parameters.get(name).is_some_and(|it| it.hidden)
    }

    /// Whether any resource has a `moved_from`.
    pub(crate) fn has_moves(&self) -> bool {
        self.definitions().any(|it| !it.moved_from.is_empty())
    }

    /// Whether any resource has a `protect`.
    pub(crate) fn has_protection(&self) -> bool {
        self.definitions().any(|it| it.protect.is_some())
    }

    fn definitions(&self) -> impl Iterator<Item = &Definition> {
        self.0.templates.iter().flat_map(|it| it.resources.values())
    }
}

impl fmt::Debug for Stack {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Stack").field(self.bundle()).finish()
    }
}

/// Each type that a stack can use, by name: those in `types`, and `OS::Heat::ResourceGroup`.
pub fn schemas(types: &Types) -> impl Iterator<Item = (&str, &Schema)> {
    let given = types
        .names()
        .filter_map(|name| Some((name, types.schema(name)?)));
    let all: BTreeMap<_, _> = given.chain([(group::TYPE, &*group::SCHEMA)]).collect();
    all.into_iter()
}
