//! The example that steps wait conditions from a host's loop.

use std::path::Path;
use std::process::Command;

use stepclock_test_support::sandbox::Running;

#[test]
fn a_host_loop_steps_its_resources_in_dependency_order() {
    let expected = r#"   0s  volume  CREATE_IN_PROGRESS
   0s  web     CREATE_IN_PROGRESS
   0s  ready   CREATE_IN_PROGRESS
  30s  volume  CREATE_COMPLETE  vol-1
  30s  db      CREATE_IN_PROGRESS
  60s  web     CREATE_COMPLETE  active
 120s  db      CREATE_COMPLETE  active
 120s  ready   CREATE_COMPLETE  {"web":"web.internal","db":"db.internal"}
"#;
    let binary = Path::new(env!("CARGO_BIN_EXE_stepclock"));
    let path = binary.with_file_name("examples").join("engine_plugin");
    assert!(
        path.exists(),
        "plain `cargo test` builds the examples; so does `cargo build --examples`"
    );
    assert_eq!(
        Running::new(Command::new(path)).finish().exits(0).stdout,
        expected
    );
}
