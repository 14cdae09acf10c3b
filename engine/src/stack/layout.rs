//! Which resources a template has once its conditions are decided, and in what order.

use super::evaluate::Instance;
use super::order;
use super::position::Span;
use super::report::Report;
use super::wording::quoted;

pub(super) struct Layout {
    /// The resources that are there, each after those that it depends on.
    pub(super) order: Vec<usize>,
    /// For each resource as written: what it depends on, or `None` if its condition is false.
    pub(super) dependencies: Vec<Option<Box<[usize]>>>,
}

impl Layout {
    /// `None` if a condition is not decided yet.
    pub(super) fn new(instance: &Instance, report: &mut Report) -> Option<Self> {
        let (resources, outputs) = (&instance.template.resources, &instance.template.outputs);
        let present = resources
            .values()
            .map(|one| instance.decide(one.condition.as_deref(), report));
        let present = present.collect::<Option<Vec<_>>>()?;
        let require = |references: &[(usize, Span)], report: &mut Report| {
            for &(index, span) in references.iter().filter(|&&(index, _)| !present[index]) {
                let name = resources.get_index(index).map_or("", |(name, _)| name);
                let fault = format!(
                    "the condition of {} is false, so it is not there",
                    quoted(name)
                );
                report.error(span, format!("{fault}; put this under the same condition"));
            }
        };

        let mut uses = vec![Vec::new(); resources.len()];
        for (index, definition) in resources
            .values()
            .enumerate()
            .filter(|&(at, _)| present[at])
        {
            let references = instance.references(definition.expressions(), report);
            let used = &mut uses[index];
            *used = references.complete.then_some(references.found)?;
            require(used, report);
            used.extend(&definition.depends_on);
            used.retain(|&(other, _)| present[other]);
            used.sort();
            used.dedup_by_key(|&mut (other, _)| other);
        }
        for output in outputs.values() {
            if instance.decide(output.condition.as_ref(), report) == Some(true) {
                require(&instance.references([&output.value], report).found, report);
            }
        }

        let each = uses.iter().zip(&present);
        let dependencies =
            each.map(|(used, there)| there.then(|| used.iter().map(|edge| edge.0).collect()));
        let dependencies = dependencies.collect();
        let mut order = order::sorted(resources, uses, "resources", report);
        order.retain(|&index| present[index]);
        Some(Self {
            order,
            dependencies,
        })
    }
}
