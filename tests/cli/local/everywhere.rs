//! A `Local::Command` with no engine, cut short at each of its yield points.

use serde_json::{Value as Json, json};
use stepclock::testing::{Fault, interrupt_everywhere};
use stepclock::{Cx, TaskRunner};
use stepclock_resources::resource::host::Driver;
use stepclock_resources::resource::testing::TestSite;
use stepclock_resources::resource::{Attempt, Map, Recovered, ResourceError, Site, Value};
use stepclock_resources::types;

use super::Project;
use crate::keeper::keeper;

/// `None` if it has to be resolved.
async fn resume(
    cx: &Cx,
    driver: &Driver,
    site: &Site,
    props: &Map,
) -> Result<Option<Json>, ResourceError> {
    match driver.recover(cx, site, props).await {
        Ok(Recovered::Done(state)) => Ok(Some(state)),
        Ok(Recovered::Redo) => driver.create(cx, site, props).await.map(Some),
        Err(error) if error.is_retried() => Err(error),
        _ => Ok(None),
    }
}

#[test]
fn wherever_it_is_cut_short_only_a_repeatable_command_runs_twice_and_that_one_always_ends_well() {
    let types = types::local(keeper());
    let driver = types.driver("Local::Command").unwrap();
    for is_repeatable in [false, true] {
        let given = json!({"command": "echo ran >>runs; echo out", "repeatable": is_repeatable});
        let props = driver.schema().coerce(Value::from(given).as_map().unwrap());
        let props = props.unwrap();
        let setup = || {
            let project = Project::new();
            (TestSite::new("it").stack_folder(project.path("")), project)
        };
        let trials = interrupt_everywhere(setup, async |cx, (engine, _)| {
            let site = engine.site(cx, Attempt::First);
            driver.create(cx, &site, &props).await
        })
        .faults([Fault::Crash, Fault::Cancel])
        .check(|(engine, project), trial| {
            let state = trial.result().as_ref().ok().cloned().or_else(|| {
                let mut next_run = TaskRunner::new(async |cx| {
                    resume(cx, driver, &engine.site(cx, Attempt::AfterCrash), &props).await
                });
                next_run.run().unwrap()
            });
            let runs = project.runs().matches("ran").count();
            match state {
                Some(state) => assert!(state["stdout"] == "out" && runs > 0, "{state} {runs}"),
                None => assert!(!is_repeatable),
            }
            assert!(runs <= 1 + usize::from(is_repeatable), "{runs}");
        });
        assert!(trials > 10, "{trials}");
    }
}
