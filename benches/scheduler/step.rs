//! One manual step of a task that has a timeout, on fake time.

use std::cell::Cell;
use std::hint::black_box;
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use genawaiter::GeneratorState;
use genawaiter::stack::{Co, let_gen_using};
use stepclock::{FakeClock, TaskRunner};
use stepclock_benches::{Goal, cpu_time, interleave, sleepers};

use crate::Session;

const HOUR: Duration = Duration::from_secs(3600);

/// Times `steps` calls of `step` after a first one, and checks that each reached the task.
fn time<G>(steps: usize, taken: &Cell<usize>, mut task: G, step: impl Fn(&mut G) -> bool) -> f64 {
    assert!(step(&mut task));
    let cost = cpu_time(steps, || {
        for _ in 0..steps {
            assert!(step(black_box(&mut task)));
        }
    });
    assert_eq!(taken.get(), steps);
    cost
}

fn ours(steps: usize) -> f64 {
    let taken = Cell::new(0);
    let runner = TaskRunner::with_clock(FakeClock::new(), async |cx| -> stepclock::Result<()> {
        loop {
            cx.tick().await?;
            taken.set(taken.get() + 1);
        }
    });
    time(steps, &taken, runner.timeout(HOUR), |runner| {
        runner.step().is_pending()
    })
}

fn tokio(steps: usize) -> f64 {
    let (runtime, taken) = (sleepers::paused_tokio(), Cell::new(0));
    let _inside = runtime.enter();
    let task = pin!(tokio::time::timeout(HOUR, async {
        loop {
            // The cheapest yield there is: unlike tokio's own, it wakes nobody.
            let mut yielded = false;
            std::future::poll_fn(|_| {
                if std::mem::replace(&mut yielded, true) {
                    Poll::Ready(())
                } else {
                    Poll::Pending
                }
            })
            .await;
            taken.set(taken.get() + 1);
        }
    }));
    time(steps, &taken, task, |task| {
        let mut context = Context::from_waker(Waker::noop());
        task.as_mut().poll(&mut context).is_pending()
    })
}

fn generator(steps: usize) -> f64 {
    let taken = Cell::new(0);
    let_gen_using!(task, async |co: Co<'_, ()>| {
        loop {
            co.yield_(()).await;
            taken.set(taken.get() + 1);
        }
    });
    time(steps, &taken, task, |task| {
        matches!(task.resume(), GeneratorState::Yielded(()))
    })
}

pub(crate) fn compare(session: &mut Session) {
    let Session {
        options,
        table,
        heat,
    } = session;
    let steps = options.size(200_000);
    let [ours, tokio, generator, tenfold, python] = interleave(
        options.rounds(101),
        [
            &mut || ours(steps),
            &mut || tokio(steps),
            &mut || generator(steps),
            &mut || ours(steps * 10),
            &mut || heat.as_mut().map_or(0.0, |heat| heat.step(steps / 100)),
        ],
    );
    let (work, same) = ("One manual step with a timeout", "The same");
    table.row(work, ours, "tokio's `timeout`", tokio, Goal::Faster(1.3));
    if heat.is_some() {
        table.row(same, ours, "Heat", python, Goal::Faster(80.0));
    }
    table.row(same, ours, "a bare generator", generator, Goal::Within(3.5));
    let goal = Goal::Within(1.6);
    table.row("Ten times the steps", tenfold, "itself", ours, goal);
}
