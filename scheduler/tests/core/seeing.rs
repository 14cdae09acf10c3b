//! Snapshots and observers.

use std::future::pending;

use stepclock::testing::Timeline;
use stepclock::{Activity, Cx, FakeClock, TaskGroup, TaskRunner};

use crate::fixture::{Counter, Error, FOREVER, after, located, secs, timed, unordered};

async fn deploy(cx: &Cx) -> stepclock::Result<Vec<()>> {
    let mut group = TaskGroup::new();
    group.add("done", async { Ok(()) });
    let db = group.add("db", async {
        let replay = async {
            cx.note("replaying\nthe log");
            unordered(cx.sleep(secs(90))).await
        };
        let both = cx.try_join(cx.subtask("log", replay), cx.subtask("disk", cx.tick()));
        both.await.map(drop)
    });
    let db = db.id();
    group.add("waits its turn", cx.tick()).after([db]);
    group
        .add("app", cx.shield(cx.io(pending())))
        .timeout(secs(30));
    group.add("stuck", pending());
    group.run(cx).await.into_result()
}

#[test]
fn a_snapshot_is_the_tree_of_live_tasks_and_polls_nothing() {
    let polls = Counter::default();
    let task = async |cx: &Cx| polls.polls_of(deploy(cx)).await;
    let mut runner = TaskRunner::with_clock(FakeClock::new(), task)
        .name("deploy")
        .timeout(secs(600));
    assert_eq!(runner.snapshot().to_string(), "deploy: ready");
    runner.start();
    assert_eq!(
        located(runner.snapshot(), file!()),
        "\
deploy: waiting for its tasks, shielded, deadline in 10m
├─ db: waiting for its tasks, deadline in 10m
│  ├─ log: sleeping at HERE, wakes in 1m30s, deadline in 10m (replaying\\nthe log)
│  └─ disk: ticking at HERE, wakes in 1s, deadline in 10m
├─ app: in I/O at HERE, shielded, deadline in 30s
└─ stuck: awaiting a future that is no yield point, deadline in 10m"
    );
    assert_eq!(polls.get(), 1);
}

#[test]
fn a_task_sees_its_own_branch_and_a_note_goes_to_the_nearest_named_task() {
    let (result, _) = timed(async |cx| {
        let sleeper = |name| cx.subtask(name, async { cx.tick().await.map(|()| cx.snapshot()) });
        let look = cx.timeout(secs(5), async {
            cx.note("looking");
            Ok(cx.snapshot())
        });
        let looker = cx.subtask("looker", cx.race(sleeper("inside"), look));
        cx.race(sleeper("beside"), looker.timeout(secs(9))).await
    });
    let snapshot = result.unwrap();
    let tasks = snapshot.tasks().iter();
    assert_eq!(
        Vec::from_iter(tasks.map(|task| (task.name(), task.depth(), task.activity(), task.note()))),
        [
            ("looker", 0, Activity::Running, Some("looking")),
            ("inside", 1, Activity::Ticking, None),
        ]
    );
    let deadline = snapshot.tasks()[0].deadline();
    assert_eq!(deadline, Some(snapshot.time() + secs(9)));
}

#[test]
fn an_empty_note_clears_the_last() {
    let (result, _) = timed(async |cx| {
        cx.note("attempt 2 failed");
        cx.note("");
        stepclock::ok(cx.snapshot().tasks()[0].note().is_none())
    });
    assert_eq!(result, Ok(true));
}

#[test]
fn an_observer_hears_starts_changes_of_note_and_each_kind_of_end() {
    let timeline = Timeline::new();
    let result = TaskRunner::with_clock(FakeClock::new(), async |cx| {
        let mut group = TaskGroup::new();
        group.add("quick", async {
            for note in ["1 of 2", "1 of 2", "2 of 2"] {
                cx.note(note);
                cx.tick().await?;
            }
            Ok::<_, Error>(())
        });
        let slow = group.add("slow", after(cx, 99, Ok(()))).timeout(secs(60));
        let slow = slow.id();
        group.add("next", after(cx, 1, Ok(()))).after([slow]);
        group.add("other", cx.subtask("inner", after(cx, 99, Ok(()))));
        group.run(cx).await.into_result()
    })
    .on_event(timeline.observer())
    .run();
    assert!(result.is_err());
    assert_eq!(
        timeline.to_string(),
        "\
0s      main: started
0s      main/quick: started
0s      main/quick: 1 of 2
0s      main/slow: started
0s      main/other: started
0s      main/other/inner: started
2s      main/quick: 2 of 2
3s      main/quick: succeeded
1m      main/slow: timed out
1m      main/next: skipped
1m      main/other/inner: cancelled
1m      main/other: cancelled
1m      main: failed
"
    );
}

#[test]
fn dropped_tasks_finish_too_from_the_inside_out() {
    let timeline = Timeline::new();
    let mut runner = TaskRunner::with_clock(FakeClock::new(), async |cx| {
        let mut group = TaskGroup::new();
        group.add("a", cx.subtask("b", cx.sleep(FOREVER)));
        group.run(cx).await.into_result()
    })
    .on_event(timeline.observer());
    runner.start();
    drop(runner);
    let text = timeline.to_string();
    assert_eq!(
        Vec::from_iter(text.lines().skip(3).map(|line| &line[8..])),
        [
            "main/a/b: cancelled",
            "main/a: cancelled",
            "main: cancelled"
        ]
    );
}
