//! The kinds of input that Consul has: what each is called, where it is, and how it is read.

use serde_json::{Value as Json, json};

use super::answers::{self, Tree};
use super::catalog;
use super::selector::{Form, MARKS, Selector};
use crate::render::inputs::Answer;
use crate::render::server::{check_name, escaped};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Lookup {
    Key,
    Folder,
    Service,
    /// A service with a dot in its name, where that is no tag.
    DottedService,
    Services,
    Nodes,
    /// A key that may be in another datacenter or namespace.
    QualifiedKey,
    Pairs,
    WholeService,
    Node,
    Datacenters,
}

impl Lookup {
    /// Turns a template's argument into the name to watch. A folder's name ends with a slash, since
    /// to Consul `app` is a prefix of `apple` too.
    pub(super) fn name(self, argument: &str) -> Result<String, String> {
        let name = argument.trim_start_matches('/');
        let selector = self.selector(name)?;
        let may_be_empty = !matches!(
            self,
            Self::Key | Self::QualifiedKey | Self::Service | Self::WholeService
        );
        if selector.name.is_empty() && may_be_empty {
            return Ok(name.to_owned());
        }
        check_name(&selector.name)?;
        Ok(match self {
            Self::Folder => format!("{}/", name.trim_end_matches('/')),
            _ => name.to_owned(),
        })
    }

    pub(super) fn selector(self, name: &str) -> Result<Selector, String> {
        match self {
            Self::Key | Self::Folder | Self::DottedService | Self::Datacenters => {
                Ok(Selector::literal(name))
            }
            // Consul allows names that a query cannot have.
            Self::Service if !name.contains(MARKS) => Ok(
                Selector::parse(name, Form::Service).unwrap_or_else(|_| Selector::literal(name))
            ),
            Self::Service | Self::WholeService => Selector::parse(name, Form::Service),
            Self::Services => Selector::parse(name, Form::Services),
            Self::Nodes => Selector::parse(name, Form::Nodes),
            Self::QualifiedKey | Self::Pairs => Selector::parse(name, Form::Key),
            Self::Node => Selector::parse(name, Form::Node),
        }
    }

    /// It ends with `?` or `&`.
    pub(super) fn path(self, selector: &Selector) -> String {
        let name = escaped(&selector.name);
        let path = match self {
            Self::Key | Self::QualifiedKey => format!("kv/{name}?"),
            Self::Folder | Self::Pairs => format!("kv/{name}?recurse&"),
            Self::Service | Self::DottedService | Self::WholeService => {
                let filter = if selector.wants_only_passing() {
                    "passing&"
                } else {
                    ""
                };
                format!("health/service/{name}?{filter}")
            }
            Self::Services => "catalog/services?".into(),
            Self::Nodes => "catalog/nodes?".into(),
            Self::Node => format!("catalog/node/{name}?"),
            Self::Datacenters => "catalog/datacenters?".into(),
        };
        format!("/v1/{path}{}", selector.parameters)
    }

    pub(super) fn answer(self, selector: &Selector, body: &[u8]) -> serde_json::Result<Answer> {
        match self {
            Self::Key | Self::QualifiedKey | Self::Folder => {
                Ok(Tree::read(body)?.answer(self, &selector.name))
            }
            Self::Pairs => answers::pairs(body, &selector.name),
            Self::Service | Self::DottedService => catalog::instances(body, selector),
            Self::WholeService => catalog::whole_instances(body, selector),
            Self::Services => catalog::services(body),
            Self::Nodes => catalog::nodes(body, selector),
            Self::Node => catalog::node(body),
            Self::Datacenters => Ok(answers::listing(serde_json::from_slice::<Vec<Json>>(body)?)),
        }
    }

    pub(super) fn when_absent(self) -> Option<Json> {
        match self {
            Self::Key | Self::QualifiedKey => None,
            Self::Folder => Some(json!({})),
            _ => Some(json!([])),
        }
    }
}
