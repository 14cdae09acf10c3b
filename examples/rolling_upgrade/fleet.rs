//! Pretend hosts behind a load balancer, and the calls that they take.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, bail, ensure};

/// How many health checks a host fails after an installation.
const SLOW_CHECKS: u32 = 2;

/// A way to reach the hosts.
pub(crate) trait Api: Clone + Send + Sync + 'static {
    /// Does `drain`, `enable`, `install-new`, `install-old` or `check`. Each is safe to repeat.
    /// Gives the host's health.
    fn call(&self, host: &str, action: &str)
    -> impl Future<Output = anyhow::Result<String>> + Send;
}

#[derive(Clone)]
pub(crate) struct Fleet(Arc<Mutex<BTreeMap<String, Host>>>);

#[derive(Clone, Copy, Default)]
pub(crate) struct Host {
    pub(crate) is_upgraded: bool,
    pub(crate) is_drained: bool,
    /// The new version never becomes healthy here.
    is_broken: bool,
    checks_to_fail: u32,
}

impl Fleet {
    pub(crate) fn new(size: usize, broken: &[impl AsRef<str>]) -> Self {
        let hosts = (1..=size).map(|number| {
            let name = format!("host-{number:02}");
            let host = Host {
                is_broken: broken.iter().any(|broken| broken.as_ref() == name),
                ..Host::default()
            };
            (name, host)
        });
        Self(Arc::new(Mutex::new(hosts.collect())))
    }

    pub(crate) fn hosts(&self) -> MutexGuard<'_, BTreeMap<String, Host>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn names(&self) -> Vec<String> {
        self.hosts().keys().cloned().collect()
    }

    pub(crate) fn summary(&self) -> String {
        let hosts = self.hosts();
        let upgraded = hosts.values().filter(|host| host.is_upgraded).count();
        let drained = hosts.values().filter(|host| host.is_drained).count();
        format!(
            "{upgraded} of {} upgraded, {drained} out of service",
            hosts.len()
        )
    }
}

impl Api for Fleet {
    async fn call(&self, name: &str, action: &str) -> anyhow::Result<String> {
        let mut hosts = self.hosts();
        let host = hosts.get_mut(name).context("no such host")?;
        match action {
            "drain" => host.is_drained = true,
            "enable" => host.is_drained = false,
            "install-new" | "install-old" => {
                ensure!(host.is_drained, "{name} is still in service");
                host.is_upgraded = action == "install-new";
                host.checks_to_fail = SLOW_CHECKS;
            }
            "check" if host.is_upgraded && host.is_broken => return Ok("crashing".into()),
            "check" if host.checks_to_fail > 0 => {
                host.checks_to_fail -= 1;
                return Ok("starting".into());
            }
            "check" => {}
            _ => bail!("no such action"),
        }
        Ok("healthy".into())
    }
}
