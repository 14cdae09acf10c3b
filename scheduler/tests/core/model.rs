//! Random trees of scopes, against a model that works out each time by arithmetic alone.
//!
//! Durations are drawn from a wide range of nanoseconds, so two things happen at one instant only
//! when one causes the other.

use std::cell::RefCell;
use std::future::pending;
use std::pin::Pin;
use std::task::Poll;
use std::time::Duration;

use proptest::prelude::*;
use stepclock::{Cx, FakeClock, InterruptKind, TaskRunner};

use crate::fixture::{Error, seeded, unordered};

type Nanos = u64;
const NEVER: Nanos = Nanos::MAX;

#[derive(Clone, Debug)]
enum Node {
    Sleep(Nanos),
    FailAfter(Nanos),
    /// A bare await that never ends.
    Hang,
    /// The second runs only if the first succeeds.
    Then(Box<Node>, Box<Node>),
    /// The second always runs, and the result is the first's.
    Finally(Box<Node>, Box<Node>),
    Ignore(Box<Node>),
    Shield(Box<Node>),
    /// With its limit, perhaps a grace, and whether it is a subtask.
    Timeout(Nanos, Option<Nanos>, bool, Box<Node>),
    Race(Box<Node>, Box<Node>),
    Join(Box<Node>, Box<Node>),
    /// Inside a `FuturesUnordered`, which must make no difference.
    Unordered(Box<Node>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum End {
    Ok,
    Failed,
    Interrupted(InterruptKind),
    Dropped(InterruptKind),
}

/// Each node that returned, by its address, with when and how.
type Trace = Vec<(*const Node, Nanos, End)>;

fn end_of(result: &Result<(), Error>) -> End {
    match result {
        Ok(()) => End::Ok,
        Err(Error::Own(_)) => End::Failed,
        Err(Error::Interrupted(error)) if error.was_dropped() => End::Dropped(error.kind()),
        Err(Error::Interrupted(error)) => End::Interrupted(error.kind()),
    }
}

fn perform<'a>(
    cx: &'a Cx,
    node: &'a Node,
    trace: &'a RefCell<Trace>,
) -> Pin<Box<dyn Future<Output = Result<(), Error>> + 'a>> {
    let (run, nanos) = (|node| perform(cx, node, trace), Duration::from_nanos);
    let body = async move {
        match node {
            Node::Sleep(length) => Ok(cx.sleep(nanos(*length)).await?),
            Node::FailAfter(length) => {
                cx.sleep(nanos(*length)).await?;
                Err(Error::Own("failed"))
            }
            Node::Hang => pending().await,
            Node::Then(a, b) => {
                run(a).await?;
                run(b).await
            }
            Node::Finally(a, b) => (run(a).await, run(b).await).0,
            Node::Ignore(body) => run(body).await.or(Ok(())),
            Node::Shield(body) => cx.shield(run(body)).await,
            Node::Timeout(limit, grace, is_named, body) => match (*is_named, grace.map(nanos)) {
                (false, None) => cx.timeout(nanos(*limit), run(body)).await,
                (false, Some(grace)) => cx.timeout(nanos(*limit), run(body)).grace(grace).await,
                (true, None) => cx.subtask("n", run(body)).timeout(nanos(*limit)).await,
                (true, Some(grace)) => {
                    let subtask = cx.subtask("n", run(body)).timeout(nanos(*limit));
                    subtask.grace(grace).await
                }
            },
            Node::Race(a, b) => cx.race(run(a), run(b)).await,
            Node::Join(a, b) => cx.try_join(run(a), run(b)).await.map(drop),
            Node::Unordered(body) => unordered(run(body)).await,
        }
    };
    Box::pin(async move {
        let result = body.await;
        let now = cx.now().since_origin().as_nanos() as Nanos;
        trace.borrow_mut().push((node, now, end_of(&result)));
        result
    })
}

/// What the future holds for a scope.
#[derive(Clone, Copy)]
struct Fate {
    interrupted: Nanos,
    kind: InterruptKind,
    /// When its shields stop holding.
    expired: Nanos,
    default_grace: Nanos,
}

/// `Err` is the time at which a hanging body makes the nearest scope drop it.
type Predicted = Result<(Nanos, End), Nanos>;

fn predict(node: &Node, start: Nanos, fate: Fate, trace: &mut Trace) -> Predicted {
    let sleep = |length: Nanos, end| {
        if start + length < fate.interrupted {
            (start + length, end)
        } else {
            (fate.interrupted.max(start), End::Interrupted(fate.kind))
        }
    };
    let (at, end) = match node {
        Node::Sleep(length) => sleep(*length, End::Ok),
        Node::FailAfter(length) => sleep(*length, End::Failed),
        Node::Hang => return Err(fate.interrupted.max(start)),
        Node::Then(a, b) => match predict(a, start, fate, trace)? {
            (at, End::Ok) => predict(b, at, fate, trace)?,
            failure => failure,
        },
        Node::Finally(a, b) => {
            let (at, end) = predict(a, start, fate, trace)?;
            (predict(b, at, fate, trace)?.0, end)
        }
        Node::Ignore(body) => (predict(body, start, fate, trace)?.0, End::Ok),
        Node::Shield(body) => {
            let interrupted = fate.expired;
            predict(
                body,
                start,
                Fate {
                    interrupted,
                    ..fate
                },
                trace,
            )?
        }
        Node::Timeout(limit, grace, _, body) => {
            let own = (start + limit, InterruptKind::Timeout);
            predict_scope(body, start, fate, own, *grace, trace)
        }
        Node::Race(a, b) => predict_pair([a, b], start, fate, |_| true, trace),
        Node::Join(a, b) => predict_pair([a, b], start, fate, |end| end != End::Ok, trace),
        Node::Unordered(body) => predict(body, start, fate, trace)?,
    };
    trace.push((node, at, end));
    Ok((at, end))
}

fn predict_scope(
    body: &Node,
    start: Nanos,
    parent: Fate,
    own: (Nanos, InterruptKind),
    grace: Option<Nanos>,
    trace: &mut Trace,
) -> (Nanos, End) {
    let (interrupted, kind, grace) = if own.0 < parent.interrupted {
        (own.0, own.1, grace.unwrap_or(parent.default_grace))
    } else {
        let inherited = parent.interrupted.max(start);
        (inherited, parent.kind, grace.unwrap_or(NEVER))
    };
    let fate = Fate {
        interrupted,
        kind,
        expired: parent.expired.min(interrupted.saturating_add(grace)),
        ..parent
    };
    predict(body, start, fate, trace).unwrap_or_else(|at| (at, End::Dropped(kind)))
}

fn predict_pair(
    sides: [&Node; 2],
    start: Nanos,
    fate: Fate,
    decides: fn(End) -> bool,
    trace: &mut Trace,
) -> (Nanos, End) {
    let side = |index: usize, cancelled, trace: &mut Trace| {
        let own = (cancelled, InterruptKind::Cancelled);
        predict_scope(sides[index], start, fate, own, None, trace)
    };
    let alone = [0, 1].map(|index| side(index, NEVER, &mut Trace::new()));
    let deciding = (0..2).filter(|&index| decides(alone[index].1));
    let Some(first) = deciding.min_by_key(|&index| alone[index].0) else {
        return (
            side(0, NEVER, trace).0.max(side(1, NEVER, trace).0),
            End::Ok,
        );
    };
    let (at, end) = side(first, NEVER, trace);
    if (first, at) == (0, start) {
        return (at, end);
    }
    (at.max(side(1 - first, at, trace).0), end)
}

fn length() -> impl Strategy<Value = Nanos> + Clone {
    (1..1_000_000_000_000_u64).no_shrink()
}

fn tree() -> impl Strategy<Value = Node> {
    let leaf = prop_oneof![
        6 => length().prop_map(Node::Sleep),
        2 => length().prop_map(Node::FailAfter),
        1 => Just(Node::Hang),
    ];
    leaf.prop_recursive(6, 64, 2, |inner| {
        let one = inner.prop_map(Box::new);
        let two = (one.clone(), one.clone());
        let scope = (
            length(),
            prop::option::of(length()),
            any::<bool>(),
            one.clone(),
        );
        prop_oneof![
            2 => two.clone().prop_map(|(a, b)| Node::Then(a, b)),
            3 => two.clone().prop_map(|(a, b)| Node::Finally(a, b)),
            1 => one.clone().prop_map(Node::Ignore),
            3 => one.clone().prop_map(Node::Shield),
            3 => scope.prop_map(|(l, g, named, body)| Node::Timeout(l, g, named, body)),
            1 => two.clone().prop_map(|(a, b)| Node::Race(a, b)),
            1 => two.prop_map(|(a, b)| Node::Join(a, b)),
            2 => one.prop_map(Node::Unordered),
        ]
    })
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn every_node_ends_when_and_how_the_model_says(
        node in tree(),
        (timeout, cancel, grace) in (length(), length(), length()),
        by_hand: bool,
    ) {
        let (timeout, cancel) = (timeout * 2, cancel * 3);
        let outside = Fate {
            interrupted: NEVER,
            kind: InterruptKind::Stalled,
            expired: NEVER,
            default_grace: grace,
        };
        let own = if timeout <= cancel {
            (timeout, InterruptKind::Timeout)
        } else {
            (cancel, InterruptKind::Cancelled)
        };
        let mut expected = Trace::new();
        let ending = predict_scope(&node, 0, outside, own, None, &mut expected);

        let (clock, trace) = (FakeClock::new(), RefCell::default());
        let task = async |cx: &Cx| perform(cx, &node, &trace).await;
        let mut runner = TaskRunner::with_clock(clock.clone(), task)
            .timeout(Duration::from_nanos(timeout))
            .grace(Duration::from_nanos(grace));
        runner.cancel_after(Duration::from_nanos(cancel));
        let result = loop {
            if !by_hand {
                break runner.run();
            }
            if let Poll::Ready(result) = runner.step() {
                break result;
            }
            // Going halfway adds steps in which nothing is due.
            let wake = runner.next_wake().unwrap();
            clock.advance(if wake.as_secs() > 100 { wake / 2 } else { wake });
        };

        prop_assert_eq!((clock.elapsed().as_nanos() as Nanos, end_of(&result)), ending);
        let mut trace = trace.take();
        trace.sort_by_key(|entry| entry.0);
        expected.sort_by_key(|entry| entry.0);
        prop_assert_eq!(trace, expected);
    }
}
