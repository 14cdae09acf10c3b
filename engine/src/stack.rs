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
mod binding;
mod budget;
mod bundle;
mod check;
mod compile;
mod constraint;
mod creation_policy;
mod declaration;
mod definition;
mod dynamic_reference;
mod environment;
mod evaluate;
mod exports;
mod expression;
mod expression_digest;
mod external;
mod fields;
mod for_each;
mod function;
mod group;
mod immutables;
mod imports;
mod json_schema;
mod layout;
mod limits;
mod loader;
mod member_properties;
mod merge;
mod moves;
mod names;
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
mod registry;
mod report;
mod rules;
mod scalar;
mod scope;
mod sections;
mod template;
#[cfg(test)]
mod tests;
mod update_policy;
mod version;
mod vocabulary;
mod wording;
mod yaml;

use std::collections::BTreeMap;
use std::fmt;
use std::mem::take;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use stepclock_resources::resource::{Map, Schema, Types};

use self::binding::Missing;
pub use self::bundle::Bundle;
pub(crate) use self::declaration::Declaration;
pub(crate) use self::dynamic_reference::is_secure_reference;
use self::environment::Environment;
pub(crate) use self::evaluate::Facts;
pub(crate) use self::exports::{Export, Exports};
pub(crate) use self::expression_digest::expression_digest;
pub(crate) use self::external::{TYPE as EXTERNAL_TYPE, with_external};
pub(crate) use self::group::{Removals, TYPE as GROUP_TYPE};
pub(crate) use self::immutables::Immutables;
pub(crate) use self::imports::{Import, Imports, Offers};
pub use self::json_schema::json_schema;
use self::loader::{Features, Loader};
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
    environment: Arc<Environment>,
    features: Features,
    /// It is kept if any template is generic, to read that again.
    loader: Option<Mutex<Loader>>,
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
        let files = take(&mut loader.files);
        let mut report = take(&mut loader.report);
        let Some(main) = main else {
            return Err(report.problems(&files));
        };
        let values = loader.environment.values(&main.parameters, &mut report);
        report.verdict(&files, ())?;
        Ok(Self(Arc::new(Loaded {
            main,
            values,
            bundle: loader.reader.close(),
            environment: loader.environment.clone(),
            features: loader.features,
            loader: templates
                .iter()
                .any(|it| it.generic.is_some())
                .then(|| Mutex::new(loader)),
            templates,
            warnings: report.warnings(&files),
            files,
        })))
    }

    /// Every file that was read. They are all that [`from_bundle`](Self::from_bundle) needs.
    pub fn bundle(&self) -> &Bundle {
        &self.0.bundle
    }

    /// Warnings about the parts of the files that have no effect.
    pub fn warnings(&self) -> &[Problem] {
        &self.0.warnings
    }

    /// Gives the parameters their values, decides the conditions, and checks every property and
    /// output that needs no resource. `parameters` may override pseudo parameters too. With no
    /// `offers`, what it imports from other stacks is unknown.
    ///
    /// # Errors
    ///
    /// If a parameter is missing, unknown or refused, or its value leads to an error.
    pub(crate) fn bind(
        &self,
        name: &str,
        parameters: &BTreeMap<String, String>,
        offers: Option<Offers>,
    ) -> Result<Scope, Problems> {
        let mut report = Report::default();
        let scope = bind::bind(
            self,
            name,
            parameters,
            Missing::Refused,
            offers,
            &mut report,
        );
        scope
            .filter(|_| !report.has_errors())
            .ok_or_else(|| report.problems(&self.0.files))
    }

    /// Checks the parameters, and every property and output that needs no resource. A parameter, an
    /// import, a dynamic reference or the region may be missing. `parameters` may override pseudo
    /// parameters.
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
        bind::bind(self, name, parameters, Missing::Unknown, None, &mut report);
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

    pub(crate) fn has_imports(&self) -> bool {
        self.0.features.imports
    }

    /// Whether anything in its files may forbid a step, beside `protect`.
    pub(crate) fn has_restrictions(&self) -> bool {
        let mut parameters = self
            .0
            .templates
            .iter()
            .flat_map(|it| it.parameters.values());
        self.0.environment.registry.has_restrictions()
            || parameters.any(|it| it.immutable)
            || self.definitions().any(|it| it.kind.name() == EXTERNAL_TYPE)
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
