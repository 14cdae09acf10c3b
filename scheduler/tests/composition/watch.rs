use std::sync::Arc;
use std::thread;

use stepclock::{FakeClock, TaskRunner, Watch};

use crate::fixture::{Log, Wakes, second, secs};

#[test]
fn an_empty_watch_makes_its_readers_wait_for_the_first_value() {
    let watch = Watch::empty();
    let reader = watch.reader();
    let mut runner = TaskRunner::new(async |cx| reader.changed(cx).await);
    assert!(runner.step().is_pending() && watch.latest().is_none() && !reader.has_changed());
    assert_eq!(runner.next_wake(), None);
    watch.set("first");
    let reading = runner.run().unwrap();
    assert_eq!((*reading, reading.version()), ("first", 1));
}

#[test]
fn changes_while_a_reader_is_busy_give_one_more_turn_with_the_latest() {
    let (watch, seen) = (Watch::new(0), Log::new());
    let mut runner =
        TaskRunner::with_clock(FakeClock::new(), async |cx| -> stepclock::Result<()> {
            let mut reader = watch.reader();
            loop {
                let reading = reader.changed(cx).await?;
                seen.push((second(cx), *reading));
                cx.sleep(secs(10)).await?;
                reader.acknowledge(&reading);
            }
        });
    assert!(runner.run_for(secs(1)).is_pending());
    (1..=1000).for_each(|value| watch.set(value));
    assert!(runner.run_for(secs(100)).is_pending());
    assert_eq!(seen.all(), [(0, 0), (10, 1000)]);
}

#[test]
fn many_changes_wake_each_waiting_reader_once() {
    let (watch, wakes) = (Watch::empty(), Arc::<Wakes>::default());
    let _runners = [(); 3].map(|()| {
        let mut runner = TaskRunner::new(async |cx| watch.reader().changed(cx).await);
        runner.start();
        runner.set_waker(wakes.waker());
        runner
    });
    for value in 0..100 {
        watch.set(value);
    }
    assert_eq!(wakes.take(), 3);
}

#[test]
fn acknowledging_covers_only_the_version_read_and_never_goes_back() {
    let watch = Watch::new("old");
    let (mut reader, other, old) = (watch.reader(), watch.reader(), watch.latest().unwrap());
    watch.set("new");
    reader.acknowledge(&old);
    assert!(reader.has_changed());
    reader.acknowledge(&watch.latest().unwrap());
    reader.acknowledge(&old);
    assert!(!reader.has_changed() && other.has_changed());
}

#[test]
fn an_equal_value_is_a_change_only_for_set() {
    let watch = Watch::empty();
    assert_eq!(
        [1, 1, 2].map(|value| watch.set_if_changed(value)),
        [true, false, true]
    );
    watch.set(2);
    assert_eq!(watch.latest().unwrap().version(), 3);
}

#[test]
fn an_update_leaves_earlier_readings_as_they_were() {
    let watch = Watch::<Vec<u8>>::empty();
    watch.update(|list| list.push(1));
    let earlier = watch.latest().unwrap();
    watch.update(|list| list.push(2));
    assert_eq!(
        (&earlier[..], &watch.latest().unwrap()[..]),
        (&[1][..], &[1, 2][..])
    );
}

#[test]
fn a_reader_sees_the_last_of_the_writes_from_many_threads() {
    let watch = Watch::new(0_u64);
    let last = thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..5000).for_each(|_| watch.update(|count| *count += 1)));
        }
        TaskRunner::new(async |cx| {
            let mut reader = watch.reader();
            loop {
                let count = reader.changed(cx).await?;
                if *count == 20_000 {
                    return stepclock::ok(count.version());
                }
                reader.acknowledge(&count);
            }
        })
        .timeout(secs(120))
        .run()
    });
    assert_eq!(last.unwrap(), 20_001);
}

#[test]
#[should_panic(expected = "a reading of another watch")]
fn a_reading_of_another_watch_cannot_be_acknowledged() {
    let (watch, other) = (Watch::new(1), Watch::new(1));
    watch.reader().acknowledge(&other.latest().unwrap());
}
