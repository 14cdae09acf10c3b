//! When secrets are read, renewed and replaced, on the fake clock.

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value as Json, json};
use stepclock::{Cx, Debounce, FakeClock, TaskRunner};

use super::Vault;
use super::client::Client;
use crate::net::Fault;
use crate::render::consul::Consul;
use crate::render::server::{Call, Reply, Replying, Server, Token};
use crate::render::template::Occasion;
use crate::render::warnings::Warnings;
use crate::render::{Rendered, Rendering, Sources, Template, Variables};
use crate::sync::lock;

/// Logins last 90 s, and can be renewed up to 200 s. The token lasts 300 s.
#[derive(Default)]
struct Fake {
    /// Each request that it has answered, after its second. Those for a mount are left out.
    log: Mutex<Vec<(u64, String)>>,
    outage: Range<u64>,
}

impl Fake {
    fn respond(&self, now: u64, path: &str) -> Json {
        if let Some(asked) = path.strip_prefix("sys/internal/ui/mounts/") {
            let kind = asked.split('/').next().unwrap();
            return json!({"data": {"type": kind, "path": format!("{kind}/")}});
        }
        lock(&self.log).push((now, path.to_owned()));
        match path {
            "auth/token/renew-self" => json!({"auth": {"lease_duration": 300}}),
            "db/login" => {
                json!({"lease_id": "l", "lease_duration": 90, "renewable": true, "data": {"at": now}})
            }
            "db/short" => json!({"lease_id": "l", "lease_duration": 30, "data": {"at": now}}),
            "sys/leases/renew" => {
                let issued = self.times("db/login").pop().unwrap();
                json!({"lease_duration": 90.min(issued + 200 - now), "renewable": true})
            }
            "kv/a" => json!({"request_id": now, "data": {"at": "a password"}}),
            _ => panic!("{path}"),
        }
    }

    fn times(&self, path: &str) -> Vec<u64> {
        lock(&self.log)
            .iter()
            .filter(|it| it.1 == path)
            .map(|it| it.0)
            .collect()
    }
}

impl Server for Fake {
    fn send<'a>(&'a self, cx: &'a Cx, call: Call) -> Replying<'a> {
        Box::pin(async move {
            let now = cx.now().since_origin().as_secs();
            if self.outage.contains(&now) {
                return Err(Fault::Absent("connection refused".into()));
            }
            let body = self
                .respond(now, call.path.strip_prefix("/v1/").unwrap())
                .to_string()
                .into_bytes();
            Ok(Reply {
                status: 200,
                body,
                ..Reply::default()
            })
        })
    }

    fn origin(&self) -> String {
        "the fake".into()
    }
}

fn sources(fake: &Arc<Fake>) -> Sources {
    let variables: Variables = Arc::new(|_| None);
    let vault = Vault::new(variables.clone(), Warnings::default());
    assert!(
        vault
            .0
            .client
            .set(Ok(Client::new(fake.clone(), Token::Given("t".into()))))
            .is_ok()
    );
    let consul = Consul::new(variables.clone(), Warnings::default());
    Sources::of(variables, Warnings::default(), consul, &vault)
}

/// Renders once, and then follows for so many seconds, as a file does. Gives each render.
fn follow(fake: &Arc<Fake>, template: &Template, seconds: u64) -> Vec<Rendered> {
    let sources = sources(fake);
    let mut renders = Vec::new();
    TaskRunner::with_clock(FakeClock::new(), async |cx| {
        sources
            .with_rendering(cx, template.clone(), async |mut it| it.render(cx).await)
            .await?;
        let follow = async |mut rendering: Rendering| loop {
            renders.push(rendering.render(cx).await?);
            rendering
                .changed(cx, &mut Debounce::new(Duration::ZERO))
                .await?;
        };
        cx.race(
            sources.with_rendering(cx, template.clone(), follow),
            cx.sleep(Duration::from_secs(seconds)),
        )
        .await
    })
    .run()
    .unwrap();
    renders
}

fn texts(texts: &[&str]) -> Vec<Rendered> {
    texts.iter().map(|&it| Rendered::Text(it.into())).collect()
}

#[test]
fn a_lease_is_renewed_at_two_thirds_and_replaced_while_it_still_works() {
    let fake = Arc::<Fake>::default();
    let renders = follow(&fake, &Template::new("{{ secret('db/login').at }}"), 410);
    assert_eq!(renders, texts(&["0", "170", "340"]));
    assert_eq!(fake.times("sys/leases/renew"), [60, 120, 230, 290, 400]);
    assert!(
        fake.times("auth/token/renew-self")
            .ends_with(&[0, 200, 400])
    );
}

#[test]
fn a_lease_that_cannot_be_renewed_is_replaced_before_it_expires() {
    let renders = follow(
        &Arc::default(),
        &Template::new("{{ secret('db/short').at }}"),
        50,
    );
    assert_eq!(renders, texts(&["0", "20", "40"]));
}

#[test]
fn a_renewal_is_tried_until_the_lease_ends_and_then_another_is_issued() {
    let template = Template::new("{{ secret('db/login').at }}");
    let short = Arc::new(Fake {
        outage: 50..88,
        ..Fake::default()
    });
    assert_eq!(follow(&short, &template, 100), texts(&["0"]));
    assert_eq!(short.times("sys/leases/renew"), [88]);
    let long = Arc::new(Fake {
        outage: 50..100,
        ..Fake::default()
    });
    assert_eq!(follow(&long, &template, 110).len(), 2);
    assert_eq!(long.times("sys/leases/renew"), [0; 0]);
}

#[test]
fn a_stored_secret_is_read_every_five_minutes_or_as_refresh_says() {
    let mut template = Template::new("{{ secret('kv/a').at }}");
    for (refresh, expected) in [
        (None, &[0, 300][..]),
        (Some(Duration::from_secs(140)), &[0, 140, 280]),
    ] {
        template.usage.refresh = refresh;
        let fake = Arc::<Fake>::default();
        assert_eq!(follow(&fake, &template, 310), texts(&["a password"]));
        let mut times = fake.times("kv/a");
        times.dedup();
        assert_eq!(times, expected);
    }
}

#[test]
fn a_preview_issues_nothing_and_nor_does_a_branch_that_is_not_taken() {
    let fake = Arc::<Fake>::default();
    let mut template = Template::new("{{ secret('kv/a').at }}{{ secret('db/login').at }}");
    template.usage.occasion = Occasion::Preview;
    assert_eq!(follow(&fake, &template, 10), [Rendered::Waiting]);
    let branch =
        Template::go(r#"{{ if file "Cargo.toml" }}a{{ else }}{{ secret "db/login" }}{{ end }}"#);
    assert_eq!(follow(&fake, &branch, 10), texts(&["a"]));
    assert_eq!(fake.times("db/login"), [0; 0]);
}

#[test]
fn a_failure_does_not_show_a_secret() {
    let template = Template::go(r#"{{ with secret "kv/a" }}{{ mustEnv .Data.at }}{{ end }}"#);
    let expected = r#"line 1 of the template: mustEnv: the variable "***" is empty, or not set"#;
    assert_eq!(
        follow(&Arc::default(), &template, 1),
        [Rendered::Failed(expected.into())]
    );
}
