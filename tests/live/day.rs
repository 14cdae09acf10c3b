//! A day with the development example, on real PostgreSQL, Redis and nginx.

use rustix::process::Signal;

use crate::project::Project;

const GREET: &str = "curl -fsS -m 5 $(stepclock output URL)";

#[test]
#[ignore = "needs PostgreSQL, Redis and nginx"]
fn a_day_with_the_development_environment_needs_no_workaround() {
    let project = Project::example("dev");
    let until_greeted = |name: &str, greeting: &str| {
        project.until(&format!("{GREET}/{name} | grep -q '{greeting}'"));
    };

    // A part first, and then the rest.
    project.run("stepclock up -d api").exits(0);
    assert_eq!(project.states(), "api=running cache=running db=running");
    project.run("stepclock up -d").exits(0);
    assert_eq!(project.get(&format!("{GREET}/ada")), "Hello, ada!");
    let database = project.process_of("db");

    // An edit, a mistake, and its repair.
    project.get("sed -i 's/{name}!/{name}?/' src/api.py");
    until_greeted("bob", "Hello, bob?");
    project.get("cp src/api.py good.py && echo 'def (' >>src/api.py");
    project.until_state("api", "failed");
    project.until("stepclock logs api --tail 5 | grep -q SyntaxError");
    project.get("mv good.py src/api.py");
    until_greeted("cy", "Hello, cy?");
    project.get("sed -i s/Hello/Salut/ .env");
    until_greeted("di", "Salut, di?");

    // The API hangs.
    project.until_state("api", "running");
    let hung = project.process_of("api");
    hung.signal(Signal::STOP);
    project.until_state("api", "unhealthy");
    until_greeted("ed", "Salut, ed?");
    assert!(!hung.is_running());
    project.until_state("api", "running");
    assert_eq!(project.ps("api")["restarts"], 1);
    assert_eq!(project.ps("api")["last_exit"], "failed its liveness checks");

    // One worker does all the work for a while.
    project.run("stepclock stop workers/0").exits(0);
    project.get(&format!("{GREET}/flo"));
    project.until("stepclock logs workers/1 | grep -q 'visit of flo'");
    assert_eq!(project.ps("workers/0")["state"], "stopped");
    project.run("stepclock start workers/0").exits(0);
    let query =
        "stepclock exec db -- psql -XAt -c \"select name from visits where name like 'fl%'\"";
    assert_eq!(project.get(query), "flo");

    let last_minute = project.get("stepclock logs api workers --since 1m --timestamps");
    let place = |text: &str| {
        last_minute
            .rfind(text)
            .unwrap_or_else(|| panic!("{text}\n{last_minute}"))
    };
    assert!(place("workers/0 | --- stopped ---") < place("api       | queued a visit of flo"));
    assert!(place("workers/1 | stored the visit of flo") < place("workers/0 | --- started ---"));
    assert!(last_minute.contains("with the key ***") && !last_minute.contains("example-key"));

    // The supervisor is killed. An edit meanwhile is not lost, and nothing else is restarted.
    project.supervisor().end_with(Signal::KILL);
    project.run("stepclock ps").exits(0).says("no supervisor");
    project.get("sed -i 's/{name}?/{name}./' src/api.py");
    project.run("stepclock up -d").exits(0);
    until_greeted("gus", "Salut, gus\\.");
    assert!(database.is_running());

    project.run("stepclock stop").exits(0);
    project.assert_nothing_runs();
    assert!(
        project
            .get("stepclock logs db --tail 9")
            .contains("fast shutdown")
    );
    project.run("stepclock start api").exits(0);
    assert_eq!(
        project.states(),
        "api=running cache=running db=running proxy=stopped workers/0=stopped workers/1=stopped"
    );
}
