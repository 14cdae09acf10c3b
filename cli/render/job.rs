//! A config that has been read and checked, with all that is needed to run it.

use std::env;

use stepclock_engine::stack::{Bundle, Stack};
use stepclock_resources::render::Sources;
use stepclock_resources::resource::Types;
use stepclock_resources::types;

use super::child::Child;
use super::config::{Config, Variables};
use super::stack::Contents;
use super::{RenderArgs, stack};
use crate::console::{self, Console, Label};
use crate::exit::Fatal;
use crate::{keeper, text_file};

const MAX_TEMPLATE_MEBIBYTES: u64 = 4;

/// What errors call the stack file.
const STACK_NAME: &str = "(--print-stack)";

pub(super) struct Job {
    pub(super) config: Config,
    /// That of each template, in order.
    pub(super) texts: Vec<String>,
    pub(super) is_once: bool,
    pub(super) is_dry: bool,
    pub(super) sources: Sources,
    pub(super) child: Child,
    pub(super) types: Types,
    pub(super) stack: Stack,
}

impl Job {
    /// None if a template is wrong, which has then been said.
    pub(super) fn load(args: &RenderArgs) -> Result<Option<Self>, Fatal> {
        let config = Config::read(args).map_err(Fatal::usage)?;
        for warning in &config.warnings {
            Console::new(false).say(Label::Warning, warning);
        }
        let is_dry = args.is_set("dry")?;
        if !is_dry && config.templates.iter().any(|it| it.destination.is_none()) {
            return Err(Fatal::usage(
                "a template has no destination; give IN:OUT, or -dry",
            ));
        }

        let mut bundle = Bundle::new(STACK_NAME, &stack::file(&config, Contents::Apart));
        let mut texts = Vec::new();
        for (name, template) in stack::names(&config).iter().zip(&config.templates) {
            let text = match &template.source {
                Some(path) => text_file::read(path.as_ref(), MAX_TEMPLATE_MEBIBYTES)
                    .map_err(|error| Fatal::usage(format!("cannot read {path}: {error}")))?,
                None => template.contents.clone().unwrap_or_default(),
            };
            let path = template
                .source
                .clone()
                .unwrap_or_else(|| stack::contents_name(name));
            bundle = bundle.file(&path, &text);
            texts.push(text);
        }

        let variables = config.variables.all();
        let sources = Sources::from_variables(move |name| {
            variables.get(name).cloned().or_else(|| env::var(name).ok())
        });
        let sources = keeper::with_warnings(sources.isolated(keeper::own()?));
        let child = Child::new();
        let types = types::file(sources.clone()).with("Local::Service", child.clone());
        let stack = match Stack::from_bundle(bundle, &types) {
            Ok(stack) => stack,
            Err(problems) => {
                console::write(&format!("{problems}\n"));
                return Ok(None);
            }
        };
        Ok(Some(Self {
            is_once: args.is_set("once")?,
            config,
            texts,
            is_dry,
            sources,
            child,
            types,
            stack,
        }))
    }

    /// With a comment on what a stack file cannot say.
    pub(super) fn stack_file(&self) -> String {
        let mut comment = String::new();
        for (name, value) in self.config.variables.all() {
            let is_secret = Variables::is_secret(name);
            comment += &format!(
                "#   {name}={}\n",
                if is_secret {
                    "***".into()
                } else {
                    console::shown(&value)
                }
            );
        }
        if !comment.is_empty() {
            comment.insert_str(0, "# Run it with these variables:\n");
        }
        comment + &stack::file(&self.config, Contents::Inline)
    }
}
