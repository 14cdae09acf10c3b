//! A run may do less than its saved plan, and never more.

use stepclock_engine::{Down, Error, RunOutcome, SavedPlan, Up};

use crate::rig::{Rig, SECOND, succeeded, with};

const PAIR: &str = "
parameters:
  size: {type: number, default: 1}
  label: {type: string, default: one}
  password: {type: string, hidden: true, default: swordfish}
resources:
  db: {type: Test::Thing, properties: {size: {get_param: size}, label: {get_param: label}}}
  app:
    type: Test::Thing
    properties:
      label: {list_join: [' ', [login, {get_param: password}]]}
      uses: [{get_resource: db}]
";

fn pair(rig: &Rig, size: &str, label: &str) -> Up {
    with(with(rig.stack(PAIR), "size", size), "label", label)
}

fn with_pair() -> Rig {
    let rig = Rig::new();
    let _ = rig.up(PAIR);
    rig.cloud.calls();
    rig
}

#[test]
fn a_run_does_what_its_plan_says_and_the_plan_has_no_secret() {
    let rig = Rig::new();
    let plan = rig.saved_plan(&rig.stack(PAIR));
    assert!(!plan.to_string().contains("swordfish"));
    assert_eq!(
        succeeded(rig.apply(rig.stack(PAIR).plan(&plan))).created(),
        2
    );
}

#[test]
fn a_planned_replacement_allows_nothing_at_all_but_no_other_value() {
    let rig = with_pair();
    let plan = rig.saved_plan(&pair(&rig, "2", "one"));
    assert_eq!(
        rig.refusal(pair(&rig, "3", "one").plan(&plan)),
        "db: size is 2 in the plan, and would be 3"
    );
    assert_eq!(
        succeeded(rig.apply(pair(&rig, "1", "one").plan(&plan))).unchanged(),
        2
    );
    assert_eq!(
        succeeded(rig.apply(pair(&rig, "2", "one").plan(&plan))).deleted(),
        1
    );
}

#[test]
fn an_update_does_not_allow_a_replacement_a_create_or_a_delete() {
    let rig = with_pair();
    let plan = rig.saved_plan(&pair(&rig, "1", "two"));
    let replaces = rig.refusal(pair(&rig, "2", "two").plan(&plan));
    assert!(
        replaces.starts_with("db: the plan updates it, and it would be replaced, since size"),
        "{replaces}"
    );
    let more = format!("{PAIR}  cache: {{type: Test::Thing}}");
    assert_eq!(
        rig.refusal(with(rig.stack(&more), "label", "two").plan(&plan)),
        "cache: the plan does nothing to it, and it would be created"
    );
    let fewer = PAIR.split("  app:").next().unwrap();
    assert!(
        rig.refusal(with(rig.stack(fewer), "label", "two").plan(&plan))
            .ends_with("it would be deleted")
    );
}

#[test]
fn a_text_with_a_secret_in_it_cannot_be_swapped() {
    let rig = Rig::new();
    let plan = rig.saved_plan(&rig.stack(PAIR));
    let refusal = rig.refusal(rig.stack(&PAIR.replace("login", "leak")).plan(&plan));
    assert!(
        refusal.starts_with("app: label") && !refusal.contains("swordfish"),
        "{refusal}"
    );
    let _ = succeeded(rig.apply(with(rig.stack(PAIR), "password", "rotated").plan(&plan)));
}

#[test]
fn inputs_that_change_after_the_plan_are_refused() {
    let rig = with_pair();
    let set_input = |text: &str| rig.cloud.world().inputs.insert("db".into(), text.into());
    set_input("reviewed");
    let plan = rig.saved_plan(&rig.stack(PAIR));
    set_input("edited");
    assert_eq!(
        rig.refusal(rig.stack(PAIR).plan(&plan)),
        "db: the files or other inputs that it reads have changed since the plan"
    );
}

#[test]
fn what_shows_only_during_the_run_stops_its_own_step() {
    let rig = with_pair();
    let plan = rig.saved_plan(&pair(&rig, "1", "too much"));
    let summary = rig.apply(pair(&rig, "1", "too much").plan(&plan));
    assert_eq!(summary.outcome(), RunOutcome::Failed);
    assert!(
        summary
            .reason()
            .contains("the plan updates it, and it would be replaced"),
        "{}",
        summary.reason()
    );
    assert_eq!(rig.cloud.calls(), [""; 0]);
}

#[test]
fn a_plan_is_stale_once_another_request_has_changed_the_stack() {
    let rig = with_pair();
    let plan = rig.saved_plan(&pair(&rig, "1", "two"));
    let _ = rig.up(PAIR);
    let other = rig.saved_plan(&pair(&rig, "1", "three"));
    let _ = succeeded(rig.apply(pair(&rig, "1", "two").plan(&plan)));
    assert!(
        rig.refusal(pair(&rig, "1", "three").plan(&other))
            .starts_with("the stack has changed since")
    );
    let _ = rig.up(PAIR);
    assert!(
        rig.refusal(pair(&rig, "1", "two").plan(&plan))
            .starts_with("the stack has changed since")
    );
}

#[test]
fn a_plan_of_another_stack_or_direction_is_refused() {
    let mut rig = with_pair();
    let plan = rig.saved_plan(&rig.stack(PAIR));
    let down = rig.run(async |cx| rig.engine.down(cx, Down::new().plan(&plan)).await);
    assert!(matches!(down, Err(Error::Refused(reason)) if reason == "the plan is for `up`"));
    rig.engine = rig.engine.name("other");
    assert_eq!(
        rig.refusal(rig.stack(PAIR).plan(&plan)),
        r#"the plan is for the stack "default", and this is "other""#
    );
}

#[test]
fn the_same_plan_finishes_the_job_after_a_crash_at_any_moment_and_after_a_failure() {
    for tenths in (0..40).step_by(3) {
        let rig = with_pair();
        let plan = rig.saved_plan(&pair(&rig, "2", "two"));
        let up = || pair(&rig, "2", "two").plan(&plan);
        drop(rig.start(up()).run_for(SECOND * tenths / 10));
        rig.cloud.breaks("update app");
        drop(rig.apply(up()));
        rig.cloud.mend();
        let _ = succeeded(rig.apply(up()));
        assert_eq!(rig.cloud.inventory(), ["app 1 login swordfish", "db 2 two"]);
    }
}

#[test]
fn a_plan_binds_only_its_own_request() {
    let rig = with_pair();
    let plan = rig.saved_plan(&pair(&rig, "1", "two"));
    let _ = succeeded(rig.apply(pair(&rig, "1", "two").plan(&plan)));
    assert_eq!(succeeded(rig.apply(pair(&rig, "5", "two"))).created(), 1);
}

#[test]
fn a_planned_down_deletes_what_it_listed() {
    let rig = with_pair();
    let plan = rig.run(async |cx| rig.engine.plan_down(cx).await).unwrap();
    let paths = Vec::from_iter(plan.steps().iter().map(|step| step.resource()));
    assert_eq!(paths, ["app", "db"]);
    assert_eq!(
        succeeded(rig.try_down(Down::new().plan(&plan.save()))).deleted(),
        2
    );
}

#[test]
fn no_beginning_of_a_plan_is_a_plan() {
    let rig = Rig::new();
    let text = rig.saved_plan(&rig.stack(PAIR)).to_string();
    for end in 0..text.trim_end().len() {
        assert_eq!(
            SavedPlan::from_json(&text[..end]).unwrap_err().to_string(),
            "it is cut short; make the plan again"
        );
    }
    assert!(
        SavedPlan::from_json(r#"{"version": 2, "x": 1}"#)
            .unwrap_err()
            .to_string()
            .ends_with("upgrade stepclock")
    );
}
