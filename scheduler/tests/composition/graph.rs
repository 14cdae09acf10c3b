use std::collections::BTreeSet;

use proptest::prelude::*;
use stepclock::{FakeClock, Graph, OnFailure, Outcome, TaskGroup, TaskRunner};

use crate::fixture::{Fault, second, secs, seeded};

fn graph(edges: &[(&'static str, &'static str)]) -> Graph<&'static str> {
    let mut graph = Graph::new();
    for &(dependent, dependency) in edges {
        graph.add_dependency(dependent, dependency).unwrap();
    }
    graph
}

#[test]
fn a_refusal_shows_the_cycle_alone_and_changes_nothing() {
    let mut graph = graph(&[("top", "a"), ("a", "side"), ("a", "b"), ("b", "base")]);
    let before = format!("{graph:?}");
    let refused = graph.add_dependency("b", "a").unwrap_err();
    assert_eq!(refused.to_string(), "dependency cycle: a -> b -> a");
    let refused = graph.add_dependency("new", "new").unwrap_err();
    assert_eq!(refused.to_string(), "dependency cycle: new -> new");
    assert_eq!(format!("{graph:?}"), before);
}

#[test]
fn building_at_once_shows_the_cycle_alone_too() {
    let entries = [
        ("top", vec!["a"]),
        ("a", vec!["side", "b"]),
        ("b", vec!["a"]),
    ];
    assert_eq!(
        Graph::from_dependencies(entries).unwrap_err().keys(),
        ["a", "b"]
    );
}

#[test]
fn a_long_cycle_is_shortened_in_the_message_only() {
    let refused = Graph::from_dependencies((0..1000).map(|n| (n, [(n + 1) % 1000]))).unwrap_err();
    let message = refused.to_string();
    assert!(
        message.contains(" -> 24 -> (950 more) -> 975 -> "),
        "{message}"
    );
    assert!(message.ends_with(" -> 999 -> 0") && refused.keys().len() == 1000);
}

#[test]
fn a_repeated_key_or_edge_counts_once() {
    let mut graph = graph(&[("a", "b"), ("a", "b")]);
    assert_eq!(
        ["a", "c", "c"].map(|key| graph.add(key)),
        [false, true, false]
    );
    assert_eq!(format!("{graph:?}"), r#"{"a": ["b"], "b": [], "c": []}"#);
}

#[test]
fn string_keys_are_looked_up_by_str() {
    let graph = Graph::from_dependencies([("app".to_owned(), ["db".to_owned()])]).unwrap();
    assert!(graph.contains("db") && !graph.contains("cache"));
    assert!(graph.dependencies("app").eq(["db"]) && graph.dependents("db").eq(["app"]));
    assert_eq!(graph.dependencies("cache").len(), 0);
}

#[test]
fn keys_stay_text_in_a_diagram_and_in_a_message() {
    let label = |key| {
        let chart = Graph::from_dependencies([(key, [])])
            .unwrap()
            .mermaid()
            .to_string();
        let label = chart.strip_prefix("flowchart BT\n    n0[\"").unwrap();
        label.strip_suffix("\"]\n").unwrap().to_owned()
    };
    assert_eq!(label("web_1/données du site-a"), "web_1/données du site-a");
    assert_eq!(label("\"] --> x"), "#34;#93;#32;#45;#45;#62;#32;x");
    assert_eq!(
        label("<b>`_a_`#35;"),
        "#60;b#62;#96;#95;a#95;#96;#35;35#59;"
    );
    assert_eq!(label("a\n%%{b"), "a#92;n#37;#37;#123;b");
    assert_eq!(label("direction LR"), "direction#32;LR");
    assert_eq!(label(""), "#32;");

    let refused = Graph::new()
        .add_dependency("\u{1b}c", "\u{1b}c")
        .unwrap_err();
    assert_eq!(refused.to_string(), r"dependency cycle: \u{1b}c -> \u{1b}c");
}

#[test]
fn a_group_gets_a_member_for_each_key_with_its_name_and_its_edges() {
    let graph = graph(&[("app", "db"), ("db", "net"), ("dns", "net"), ("www", "dns")]);
    let (ids, report) = TaskRunner::with_clock(FakeClock::new(), async |cx| {
        let mut group = TaskGroup::new().on_failure(OnFailure::SkipDependents);
        let ids = group.add_graph(&graph, |key| async move {
            cx.sleep(secs(1)).await?;
            if *key == "db" {
                Err(Fault::Denied)
            } else {
                Ok(second(cx))
            }
        });
        stepclock::ok((ids, group.run(cx).await))
    })
    .run()
    .unwrap();
    assert!(
        report
            .iter()
            .map(|(_, name, _)| name)
            .eq(["net", "db", "app", "dns", "www"])
    );
    assert!(matches!(report.outcome(ids["app"]), Outcome::Skipped(_)));
    assert!(matches!(report.outcome(ids["www"]), Outcome::Succeeded(3)));
}

/// The numbers below `count`, scattered by a prime stride.
fn scattered(count: usize) -> impl Iterator<Item = usize> {
    (0..count).map(move |n| (n as u64 * 611_953 % count as u64) as usize)
}

/// Any of these would take hours if each edge searched all that lies behind or before it.
#[test]
fn a_long_chain_builds_in_any_edge_order_and_nothing_recurses() {
    const EDGES: usize = 100_000;
    let evens_then_odds = (0..EDGES).step_by(2).chain((1..EDGES).step_by(2));
    let orders: [Vec<usize>; 5] = [
        (0..EDGES).collect(),
        (0..EDGES).rev().collect(),
        evens_then_odds.clone().collect(),
        evens_then_odds.rev().collect(),
        scattered(EDGES).collect(),
    ];
    for (case, order) in orders.into_iter().enumerate() {
        let mut graph = Graph::new();
        if case >= 2 {
            (0..=EDGES).rev().for_each(|n| assert!(graph.add(n)));
        }
        for n in order {
            graph.add_dependency(n + 1, n).unwrap();
        }
        assert!(graph.order().copied().eq(0..=EDGES));
        if case == 0 {
            assert!(graph.reversed().order().copied().eq((0..=EDGES).rev()));
            assert_eq!(
                graph.add_dependency(0, EDGES).unwrap_err().keys().len(),
                EDGES + 1
            );
            assert_eq!(graph.mermaid().to_string().lines().count(), 2 * EDGES + 2);
        }
    }
}

fn depends_on(edges: &BTreeSet<(u8, u8)>, from: u8, to: u8) -> bool {
    let (mut seen, mut open) = (BTreeSet::from([from]), vec![from]);
    while let Some(key) = open.pop() {
        let next = edges.range((key, 0)..=(key, u8::MAX)).map(|edge| edge.1);
        open.extend(next.filter(|&next| seen.insert(next)));
    }
    seen.contains(&to)
}

fn is_cycle_of(keys: &[u8], has_edge: impl Fn((u8, u8)) -> bool) -> bool {
    let mut steps = keys.iter().zip(keys.iter().cycle().skip(1));
    BTreeSet::from_iter(keys).len() == keys.len() && steps.all(|(&a, &b)| has_edge((a, b)))
}

fn edge_lists() -> impl Strategy<Value = Vec<(u8, u8)>> {
    (2..40_u8).prop_flat_map(|keys| prop::collection::vec((0..keys, 0..keys), 0..120))
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn exactly_the_edges_that_would_close_a_cycle_are_refused(
        edges in edge_lists(),
        built_at_once in 0..3_u8,
    ) {
        let first = edges.iter().filter(|(a, b)| a < b && a % 3 < built_at_once);
        let mut accepted: BTreeSet<_> = first.copied().collect();
        let mut graph = Graph::from_dependencies(accepted.iter().map(|&(a, b)| (a, [b]))).unwrap();
        for (a, b) in edges {
            let result = graph.add_dependency(a, b);
            prop_assert_eq!(result.is_err(), depends_on(&accepted, b, a));
            if let Err(cycle) = result {
                let has_edge = |edge| edge == (a, b) || accepted.contains(&edge);
                prop_assert!(is_cycle_of(cycle.keys(), has_edge), "{cycle}");
            } else {
                accepted.insert((a, b));
            }
        }
        let position = |key| graph.order().position(|&other| other == key).unwrap();
        prop_assert!(accepted.iter().all(|&(a, b)| position(b) < position(a)));

        let reversed = graph.reversed();
        prop_assert!(reversed.order().eq(graph.order().rev()));
        let turned = reversed.order().flat_map(|&b| reversed.dependencies(&b).map(move |&a| (a, b)));
        prop_assert_eq!(turned.collect::<BTreeSet<_>>(), accepted);
    }

    #[test]
    fn building_at_once_fails_exactly_when_there_is_a_cycle(mut edges in edge_lists()) {
        edges.truncate(edges.len() / 5);
        let all = BTreeSet::from_iter(edges.iter().copied());
        match Graph::from_dependencies(edges.iter().map(|&(a, b)| (a, [b]))) {
            Ok(_) => prop_assert!(!all.iter().any(|&(a, b)| depends_on(&all, b, a))),
            Err(cycle) => prop_assert!(is_cycle_of(cycle.keys(), |edge| all.contains(&edge))),
        }
    }

    #[test]
    fn the_order_and_the_diagram_follow_the_keys_and_not_the_order_of_the_edges(
        keys in Just(Vec::from_iter(0..40_u8)).prop_shuffle(),
        edges in edge_lists(),
    ) {
        let build = |edges: &mut dyn Iterator<Item = &(u8, u8)>| {
            let mut graph = Graph::from_dependencies(keys.iter().map(|&key| (key, []))).unwrap();
            edges.filter(|(a, b)| a > b).for_each(|&(a, b)| graph.add_dependency(a, b).unwrap());
            graph
        };
        let (one, other) = (build(&mut edges.iter()), build(&mut edges.iter().rev()));
        prop_assert_eq!(one.mermaid().to_string(), other.mermaid().to_string());

        let mut expected = Vec::new();
        while let Some(&next) = keys.iter().find(|key| {
            !expected.contains(*key) && one.dependencies(key).all(|on| expected.contains(on))
        }) {
            expected.push(next);
        }
        prop_assert!(one.order().eq(&expected) && other.order().eq(&expected));
    }
}
