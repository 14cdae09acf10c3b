//! What a template declares, and which of it a name means.

use std::collections::HashSet;

use indexmap::IndexSet;

use super::expression::Form;
use super::node::{Entry, Node};
use super::position::Span;
use super::pseudo;
use super::report::Report;
use super::wording::quoted;

/// Each lookup reports a name that it does not find, unless the template may have more.
#[derive(Default)]
pub(super) struct Names {
    pub(super) parameters: IndexSet<String>,
    pub(super) conditions: IndexSet<String>,
    pub(super) resources: IndexSet<String>,
    /// The resources that are not written: the handles of conditions that have a `CreationPolicy`.
    pub(super) implied: HashSet<String>,
    /// Whether a loop makes conditions or resources whose names are not known yet.
    pub(super) is_partial: bool,
}

pub(super) fn keys(entries: &[Entry<Node>]) -> IndexSet<String> {
    entries.iter().map(|entry| entry.key.to_string()).collect()
}

impl Names {
    pub(super) fn parameter(&self, name: &str, span: Span, report: &mut Report) -> Option<usize> {
        find(&self.parameters, ("parameter", name), span, report)
    }

    pub(super) fn condition(&self, name: &str, span: Span, report: &mut Report) -> Option<usize> {
        if self.is_partial {
            return self.conditions.get_index_of(name);
        }
        find(&self.conditions, ("condition", name), span, report)
    }

    pub(super) fn resource(&self, name: &str, span: Span, report: &mut Report) -> Option<usize> {
        if self.is_partial {
            return self.resources.get_index_of(name);
        }
        find(&self.resources, ("resource", name), span, report)
    }

    /// What `Ref` means.
    pub(super) fn reference(&self, name: &str, span: Span, report: &mut Report) -> Option<Form> {
        match (
            self.parameters.get_index_of(name),
            self.resources.get_index_of(name),
        ) {
            (Some(index), None) => return Some(Form::Parameter(index, [].into())),
            (None, Some(index)) => return Some(Form::Reference(index)),
            (Some(_), Some(_)) => {
                let name = quoted(name);
                report.error(
                    span,
                    format!("{name} is both a parameter and a resource; rename one"),
                );
                return None;
            }
            (None, None) => {}
        }
        let pseudo = pseudo_parameter(name);
        if pseudo.is_none() && !self.is_partial {
            let declared = self.parameters.iter().chain(&self.resources);
            let known = declared
                .map(String::as_str)
                .chain(pseudo::NAMES.iter().copied());
            report.unknown(span, ("parameter or resource", name, ""), known);
        }
        pseudo
    }
}

fn find(
    known: &IndexSet<String>,
    (what, name): (&str, &str),
    span: Span,
    report: &mut Report,
) -> Option<usize> {
    let index = known.get_index_of(name);
    if index.is_none() {
        report.unknown(span, (what, name, ""), known.iter().map(String::as_str));
    }
    index
}

pub(super) fn pseudo_parameter(name: &str) -> Option<Form> {
    if name == "AWS::NoValue" {
        return Some(Form::Absent);
    }
    let mut names = pseudo::NAMES.iter().copied();
    names.find(|known| *known == name).map(Form::Pseudo)
}
