//! What depends on what, and the order that follows.

use indexmap::IndexMap;
use stepclock::Graph;

use super::expression::{Expression, Form};
use super::position::Span;
use super::report::Report;
use super::wording::listed;

/// For each of some named things, the others that it uses, and where.
pub(super) type Uses = Vec<Vec<(usize, Span)>>;

/// The places of the things in `named`, each after those that it uses. Every cycle is reported.
pub(super) fn sorted<T>(
    named: &IndexMap<String, T>,
    mut uses: Uses,
    what: &str,
    report: &mut Report,
) -> Vec<usize> {
    while !report.is_full() {
        let edges = uses.iter().map(|used| used.iter().map(|&(other, _)| other));
        let cycle = match Graph::from_dependencies(edges.enumerate()) {
            Ok(graph) => return graph.order().copied().collect(),
            Err(cycle) => cycle,
        };
        let members = cycle.keys();
        let (first, second) = (members[0], *members.get(1).unwrap_or(&members[0]));
        let edge = uses[first].iter().find(|&&(other, _)| other == second);
        let names = members
            .iter()
            .chain([&first])
            .filter_map(|&at| Some(named.get_index(at)?.0));
        let message = format!(
            "these {what} depend on each other: {}",
            listed(names, " -> ")
        );
        report.error(edge.map(|&(_, span)| span), message);
        for &member in members {
            uses[member].clear();
        }
    }
    Vec::new()
}

pub(super) fn of_conditions(
    conditions: &IndexMap<String, Expression>,
    report: &mut Report,
) -> Vec<usize> {
    fn used(expression: &Expression) -> Vec<(usize, Span)> {
        match expression.form {
            Form::Condition(other) => vec![(other, expression.span)],
            _ => expression.parts().flat_map(used).collect(),
        }
    }
    sorted(
        conditions,
        conditions.values().map(used).collect(),
        "conditions",
        report,
    )
}
