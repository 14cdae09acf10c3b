//! Divides the change of a group into batches, as Heat does.

use std::collections::VecDeque;

use crate::stack::Batching;

/// A group's members by number, before the change.
#[derive(Clone)]
pub(super) struct Members {
    /// How many it is to have.
    pub(super) count: usize,
    /// Those that it keeps and that have to change, in order.
    pub(super) outdated: Vec<usize>,
    /// Those that it is to have and lacks, in order.
    pub(super) missing: VecDeque<usize>,
    /// Those that it has and is not to have, in order.
    pub(super) surplus: Vec<usize>,
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Batch {
    /// The members that are created or changed together.
    pub(super) changed: Vec<usize>,
    /// Those that are deleted after that.
    pub(super) removed: Vec<usize>,
}

impl Batch {
    pub(super) fn changing(numbers: &[usize]) -> Self {
        Self {
            changed: numbers.to_vec(),
            removed: Vec::new(),
        }
    }
}

/// The highest numbers change first. To keep enough in service, the group may for a while get more
/// members than it is to have, whose numbers come from `spare`.
pub(super) fn divide(
    mut members: Members,
    batching: Batching,
    mut spare: impl Iterator<Item = usize>,
) -> Vec<Batch> {
    let mut batches = Vec::new();
    let count = members.count;
    loop {
        let size = batching
            .size
            .min(members.outdated.len() + members.missing.len());
        if size == 0 && members.surplus.is_empty() {
            return batches;
        }
        let before = count - members.missing.len() + members.surplus.len();
        let in_service = batching.min_in_service.min(count).min(before);
        let after = size + before.min(count - size).max(in_service);

        let mut batch = Batch::default();
        for _ in 0..after.saturating_sub(before).min(size) {
            if let Some(number) = members.missing.pop_front() {
                batch.changed.push(number);
            } else if let Some(number) = spare.next() {
                batch.changed.push(number);
                members.surplus.push(number);
            }
        }
        while batch.changed.len() < size
            && let Some(number) = members
                .outdated
                .pop()
                .or_else(|| members.missing.pop_front())
        {
            batch.changed.push(number);
        }
        let kept_surplus = after.saturating_sub(count - members.missing.len());
        batch.removed = members
            .surplus
            .split_off(kept_surplus.min(members.surplus.len()));
        batch.changed.sort_unstable();
        batches.push(batch);
    }
}

/// As [`divide`], with smaller batches if those need no more spare members than these.
pub(super) fn divide_within(
    members: &Members,
    mut batching: Batching,
    spare: &[usize],
) -> Option<Vec<Batch>> {
    while batching.size > 0 {
        let mut is_short = false;
        let lacking = std::iter::repeat_with(|| {
            is_short = true;
            usize::MAX
        });
        let batches = divide(
            members.clone(),
            batching,
            spare.iter().copied().chain(lacking),
        );
        if !is_short {
            return Some(batches);
        }
        batching.size /= 2;
    }
    None
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::process::{Command, Stdio};
    use std::time::Duration;

    use super::*;

    /// The members before, those after, the size of a batch, and the fewest in service.
    type Case = [usize; 4];

    fn ours([before, count, size, min_in_service]: Case) -> Vec<[Vec<usize>; 2]> {
        let members = Members {
            count,
            outdated: (0..before.min(count)).collect(),
            missing: (before..count).collect(),
            surplus: (count..before).collect(),
        };
        let batching = Batching {
            size,
            min_in_service,
            pause: Duration::ZERO,
        };
        let batches = divide(members, batching, before.max(count)..);
        batches
            .into_iter()
            .map(|it| [it.changed, it.removed])
            .collect()
    }

    #[test]
    fn a_spare_member_keeps_enough_in_service_and_then_goes() {
        let none = Vec::new;
        assert_eq!(
            ours([4, 4, 2, 3]),
            [
                [vec![3, 4], none()],
                [vec![1, 2], none()],
                [vec![0], vec![4]]
            ]
        );
    }

    #[test]
    #[ignore = "needs Heat, at STEPCLOCK_HEAT_PYTHON"]
    fn heat_makes_the_same_batches() {
        let mut cases = Vec::<Case>::new();
        for before in 0..8 {
            for count in 1..8 {
                for size in 1..9 {
                    cases.extend((0..9).map(|in_service| [before, count, size, in_service]));
                }
            }
        }
        let python = std::env::var_os("STEPCLOCK_HEAT_PYTHON");
        let mut heat =
            Command::new(python.expect("set STEPCLOCK_HEAT_PYTHON to a Python that has Heat"))
                .arg(concat!(
                    env!("CARGO_MANIFEST_DIR"),
                    "/src/walk/heat_batches.py"
                ))
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()
                .unwrap();
        let input = serde_json::to_vec(&cases).unwrap();
        heat.stdin.take().unwrap().write_all(&input).unwrap();
        let output = heat.wait_with_output().unwrap();
        let heats: Vec<Vec<[Vec<usize>; 2]>> = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(heats.len(), cases.len());
        for (case, heats) in cases.into_iter().zip(heats) {
            assert_eq!(ours(case), heats, "{case:?}");
        }
    }
}
