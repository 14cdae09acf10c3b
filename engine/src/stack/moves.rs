//! Checks that the `moved_from` keys of a stack agree with each other.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::position::Span;
use super::report::Report;
use super::scope::Scope;
use super::wording::{listed, quoted};

/// The resource that claims each old path, and where that is written.
#[derive(Default)]
pub(super) struct Claims(IndexMap<String, (String, Span)>);

impl Claims {
    pub(super) fn add(&mut self, scope: &Scope, report: &mut Report) {
        for declaration in scope.resources() {
            let (Some(old), Some(written)) = (
                declaration.moved_from().into_iter().next(),
                declaration.written_move(),
            ) else {
                continue;
            };
            if old.is_empty() || old.split('/').next() == Some("..") {
                let message = "moved_from must be the path of a resource, such as db or web/0";
                report.error(written.span, message);
            } else if let Some((other, _)) = self.0.get(&old) {
                let message = format!(
                    "{} cannot move to both {} and {}",
                    quoted(&old),
                    quoted(other),
                    quoted(&declaration.path())
                );
                report.error(written.span, message);
            } else {
                self.0.insert(old, (declaration.path(), written.span));
            }
        }
    }

    pub(super) fn refuse_cycles(&self, report: &mut Report) {
        let mut seen = HashSet::new();
        for (first, (_, span)) in &self.0 {
            let mut trail = Vec::new();
            let mut path = first.as_str();
            while let Some((next, _)) = self.0.get(path).filter(|_| seen.insert(path)) {
                trail.push(path);
                path = next;
            }
            if trail.first() == Some(&path) {
                trail.push(path);
                report.error(
                    *span,
                    format!("moved_from forms a cycle: {}", listed(trail, " -> ")),
                );
            }
        }
    }
}
