//! The harness finds what it is for.

use std::collections::BTreeSet;
use std::sync::Mutex;

use serde::de::IgnoredAny;
use serde_json::json;
use stepclock::Cx;
use stepclock_resources::resource::testing::{TestSite, crash_everywhere};
use stepclock_resources::resource::{Recovered, Resource, ResourceError, Schema, Site};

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
    crash_everywhere(setup, &json!({}), |machine, ended| {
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
