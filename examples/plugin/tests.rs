//! The type alone, on a fake clock: minutes of waiting take no time.

use std::time::Duration;

use serde_json::{Value, json};
use stepclock::{BoxRunner, FakeClock, TaskRunner};
use stepclock_resources::resource::testing::{TestSite, crash_everywhere};
use stepclock_resources::resource::{Attempt, ResourceError};
use tempfile::TempDir;

use crate::cloud::Cloud;
use crate::{State, Volume};

const MINUTE: Duration = Duration::from_secs(60);

struct Lab {
    folder: TempDir,
    volume: Volume,
    site: TestSite,
    clock: FakeClock,
    props: Value,
}

impl Lab {
    /// The volume takes five minutes.
    fn with_timeout(timeout: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let cloud = Cloud::in_folder(folder.path().to_owned());
        Self {
            folder,
            volume: Volume { cloud },
            site: TestSite::new("data"),
            clock: FakeClock::new(),
            props: json!({"size": 3000, "timeout": timeout}),
        }
    }

    fn create(&self) -> BoxRunner<'_, State, ResourceError> {
        TaskRunner::with_clock(self.clock.clone(), async |cx| {
            self.site.create(cx, &self.volume, &self.props).await
        })
        .boxed()
    }

    fn volumes(&self) -> Vec<String> {
        volumes(&self.folder)
    }
}

fn volumes(folder: &TempDir) -> Vec<String> {
    let files = folder.path().read_dir().unwrap();
    files
        .map(|file| file.unwrap().file_name().into_string().unwrap())
        .collect()
}

#[test]
fn a_volume_is_ready_when_the_cloud_says_so() {
    let lab = Lab::with_timeout("10m");
    let state = lab.create().run().unwrap();
    assert_eq!(
        (lab.volumes(), lab.clock.elapsed().as_secs() / 60),
        (vec![state.id], 5)
    );
}

#[test]
fn a_timeout_says_how_far_it_got_and_leaves_no_volume() {
    let lab = Lab::with_timeout("1m");
    let error = lab.create().run().unwrap_err().to_string();
    assert!(
        error.contains("timed out after 1m") && error.contains("is 19% ready"),
        "{error}"
    );
    assert_eq!(lab.volumes(), [""; 0]);
}

#[test]
fn a_cancelled_create_cleans_up() {
    let lab = Lab::with_timeout("10m");
    let mut runner = lab.create();
    assert!(runner.run_for(MINUTE).is_pending());
    assert_eq!(lab.volumes().len(), 1);
    runner.cancel();
    assert!(
        runner
            .run()
            .unwrap_err()
            .interrupt()
            .unwrap()
            .is_cancelled()
    );
    assert_eq!(lab.volumes(), [""; 0]);
}

#[test]
fn after_a_crash_it_goes_on_from_its_checkpoint() {
    let lab = Lab::with_timeout("10m");
    assert!(lab.create().run_for(MINUTE * 4).is_pending());
    let state = TaskRunner::with_clock(lab.clock.clone(), async |cx| {
        let site = lab.site.site(cx, Attempt::AfterCrash);
        assert_eq!(site.last_checkpoint()?, lab.volumes().pop());
        (lab.site
            .resume(cx, &lab.volume, &lab.props, Attempt::AfterCrash))
        .await
    })
    .run()
    .unwrap();
    assert_eq!(
        (lab.volumes(), lab.clock.elapsed().as_secs() / 60),
        (vec![state.id], 5)
    );
}

#[test]
fn wherever_it_is_cut_short_there_is_one_volume_in_the_end() {
    let folder = TempDir::new().unwrap();
    let setup = || {
        let cloud = Cloud::in_folder(folder.path().to_owned());
        (Volume { cloud }, TestSite::new("data"))
    };
    let runs = crash_everywhere(setup, &json!({"size": 30})).check(|_, ended| {
        let id = &ended.unwrap().id;
        assert_eq!(volumes(&folder), [id.as_str()]);
        std::fs::remove_file(folder.path().join(id)).unwrap();
    });
    assert!(runs > 20);
}

#[test]
fn wherever_its_life_is_cut_short_no_volume_outlasts_it() {
    let folder = TempDir::new().unwrap();
    let setup = || {
        let cloud = Cloud::in_folder(folder.path().to_owned());
        (Volume { cloud }, TestSite::new("data"))
    };
    crash_everywhere(setup, &json!({"size": 30}))
        .then_update(&json!({"size": 30, "timeout": "1h"}))
        .check_deleted(|_, ended| {
            assert_eq!(ended, Ok(()));
            assert_eq!(volumes(&folder), [""; 0]);
        });
}
