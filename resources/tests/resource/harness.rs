//! The harness finds what it is for.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use stepclock::testing::Fault;
use stepclock::{Cx, FakeClock, TaskRunner};
use stepclock_resources::resource::testing::{Crashes, TestSite, crash_everywhere};
use stepclock_resources::resource::{
    Attribute, Kind, Previous, Property, Recovered, Resource, ResourceError, Schema, Site, Updated,
};

/// Orders a machine, and then notes that it has.
#[derive(Default)]
struct Machine {
    uses_key: bool,
    orders: Mutex<BTreeSet<String>>,
}

impl Resource for Machine {
    type Props = IgnoredAny;
    type State = ();

    fn schema(&self) -> Schema {
        Schema::new("")
    }

    async fn create(&self, cx: &Cx, site: &Site, _: IgnoredAny) -> Result<(), ResourceError> {
        let number = self.orders.lock().unwrap().len().to_string();
        let order = if self.uses_key { site.key() } else { &number };
        self.orders.lock().unwrap().insert(order.to_owned());
        site.checkpoint(cx, "ordered").await
    }

    async fn recover(
        &self,
        _: &Cx,
        site: &Site,
        _: IgnoredAny,
    ) -> Result<Recovered<()>, ResourceError> {
        Ok(site
            .last_checkpoint::<String>()?
            .map_or(Recovered::Redo, |_| Recovered::Done(())))
    }
}

fn check(uses_key: bool) -> usize {
    let setup = || {
        (
            Machine {
                uses_key,
                ..Machine::default()
            },
            TestSite::new("vm"),
        )
    };
    crash_everywhere(setup, &json!({})).check(|machine, ended| {
        assert_eq!(ended, Ok(&()));
        assert_eq!(machine.orders.lock().unwrap().len(), 1, "ordered twice");
    })
}

#[test]
#[should_panic(expected = "ordered twice")]
fn a_crash_between_an_act_and_its_checkpoint_is_found() {
    check(false);
}

#[test]
fn a_type_that_uses_its_key_passes_at_every_point() {
    assert_eq!(check(true), 5);
}

/// Keeps a size in a slow service, which takes each change once under its key.
#[derive(Default)]
struct Disk {
    /// Whether `recover` takes every action for a create.
    is_naive: bool,
    size: Mutex<Option<u64>>,
    keys: Mutex<BTreeSet<String>>,
}

#[derive(Deserialize)]
struct DiskProps {
    size: u64,
}

impl Disk {
    async fn set(&self, cx: &Cx, site: &Site, size: Option<u64>) -> Result<u64, ResourceError> {
        cx.tick().await?;
        *self.size.lock().unwrap() = size;
        self.keys.lock().unwrap().insert(site.key().to_owned());
        cx.tick().await?;
        Ok(size.unwrap_or(0))
    }

    fn runs(is_naive: bool) -> Crashes<'static, Self> {
        let setup = move || {
            (
                Self {
                    is_naive,
                    ..Self::default()
                },
                TestSite::new("disk"),
            )
        };
        crash_everywhere(setup, &json!({"size": "1"})).then_update(&json!({"size": 2}))
    }
}

impl Resource for Disk {
    type Props = DiskProps;
    type State = u64;

    fn schema(&self) -> Schema {
        Schema::new("")
            .property(Property::new("size", Kind::Integer, "").in_place())
            .property(Property::new("zone", Kind::String, ""))
    }

    async fn create(&self, cx: &Cx, site: &Site, props: DiskProps) -> Result<u64, ResourceError> {
        self.set(cx, site, Some(props.size)).await
    }

    async fn update(
        &self,
        cx: &Cx,
        site: &Site,
        props: DiskProps,
        previous: Previous<DiskProps, u64>,
    ) -> Result<Updated<u64>, ResourceError> {
        assert_eq!((previous.props.size, previous.state), (1, 1));
        self.set(cx, site, Some(props.size))
            .await
            .map(Updated::InPlace)
    }

    async fn delete(
        &self,
        cx: &Cx,
        site: &Site,
        props: DiskProps,
        state: Option<u64>,
    ) -> Result<(), ResourceError> {
        assert_eq!(state, Some(props.size));
        self.set(cx, site, None).await.map(drop)
    }

    async fn recover(
        &self,
        _: &Cx,
        site: &Site,
        _: DiskProps,
    ) -> Result<Recovered<u64>, ResourceError> {
        let before = site.previous_state()?.filter(|_| !self.is_naive);
        let now = *self.size.lock().unwrap();
        Ok(now
            .filter(|_| now != before)
            .map_or(Recovered::Redo, Recovered::Done))
    }
}

fn has_grown(disk: &Disk, ended: Result<&u64, &ResourceError>) {
    assert_eq!((ended, *disk.size.lock().unwrap()), (Ok(&2), Some(2)));
}

#[test]
fn an_update_and_a_delete_are_cut_short_too_and_keep_their_keys() {
    let updated = Disk::runs(false).check(has_grown);
    let deleted = Disk::runs(false).check_deleted(|disk, ended| {
        assert_eq!((ended, *disk.size.lock().unwrap()), (Ok(()), None));
        assert_eq!(disk.keys.lock().unwrap().len(), 3);
    });
    assert!(1 < updated && updated < deleted);
}

#[test]
fn an_update_that_is_taken_for_a_create_is_found_and_the_advice_replays_it() {
    let failure = |runs: Crashes<Disk>| {
        let panic = catch_unwind(AssertUnwindSafe(|| runs.check(has_grown))).unwrap_err();
        *panic.downcast::<String>().unwrap()
    };
    let found = failure(Disk::runs(true));
    assert!(found.ends_with("`.only(Fault::Crash, 2)`."), "{found}");
    assert_eq!(failure(Disk::runs(true).only(Fault::Crash, 2)), found);
    assert_eq!(Disk::runs(true).only(Fault::Crash, 0).check(has_grown), 1);
}

#[test]
fn a_change_that_is_not_in_place_never_reaches_the_type() {
    let (disk, site) = (Disk::default(), TestSite::new("disk"));
    TaskRunner::with_clock(FakeClock::new(), async |cx| {
        let moved = json!({"size": 2, "zone": "b"});
        assert!(site.update(cx, &disk, &moved).await.is_err());
        site.create(cx, &disk, &json!({"size": 1})).await?;
        assert_eq!(site.update(cx, &disk, &moved).await?, Updated::Replace);
        site.delete(cx, &disk).await
    })
    .run()
    .unwrap();
    assert_eq!(disk.keys.lock().unwrap().len(), 2);
}

#[test]
fn a_reference_is_as_secret_as_its_attribute() {
    let marks = |attribute: Attribute| {
        let schema = Schema::new("").reference("id").attribute(attribute);
        let field = schema.reference_field().unwrap();
        (field.is_secret(), field.is_never_secret())
    };
    assert_eq!(
        marks(Attribute::new("id", "").never_secret()),
        (false, true)
    );
    assert_eq!(marks(Attribute::new("id", "").secret()), (true, false));
    assert_eq!(marks(Attribute::new("other", "").secret()), (false, false));
}
