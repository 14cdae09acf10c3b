//! The `liveness` property: checks of a service that is running.

use std::time::Duration;

use serde::Deserialize;
use stepclock::Cx;

use super::kept::probe_error;
use crate::command::keeper::Keeper;
use crate::probe::{Probes, Target};
use crate::resource::{Kind, Property, ResourceError, Seconds, Site};
use crate::types::local::Strings;
use crate::types::local::env_file::Contents;
use crate::types::local::probe::check_each;
use crate::types::local::program::Program;

#[derive(Deserialize)]
pub(super) struct Liveness {
    target: Strings,
    pub(super) interval: Seconds,
    timeout: Option<Seconds>,
    pub(super) failures: u32,
}

/// What one check has found.
pub(super) enum Check {
    Passed,
    Failed(String),
    /// The check could not be made, which says nothing of the service.
    Skipped(String),
}

pub(super) trait Checker: Sync {
    fn check(
        &self,
        cx: &Cx,
        liveness: &Liveness,
    ) -> impl Future<Output = Result<Check, ResourceError>> + Send;
}

/// Checks the targets in the service's surroundings.
pub(super) struct Prober<'a> {
    pub(super) site: &'a Site,
    pub(super) keeper: &'a Keeper,
    pub(super) program: &'a Program,
}

impl Liveness {
    pub(super) fn property() -> Property {
        let target = "A target as for Local::Probe, or a list of them.";
        let timeout = "How long one check may take. The default is the interval.";
        let failures = "How many checks in a row must fail.";
        let fields = vec![
            Property::new("target", Strings::kind(), target)
                .required()
                .check(|targets| check_each(targets, str::parse::<Target>)),
            Property::new(
                "interval",
                Kind::Duration,
                "The time from one check to the next.",
            )
            .default(10)
            .range(0.01, f64::INFINITY),
            Property::new("timeout", Kind::Duration, timeout).range(0.001, f64::INFINITY),
            Property::new("failures", Kind::Integer, failures)
                .default(3)
                .range(1.0, u32::MAX.into()),
        ];
        let about =
            "Checks it while it runs. If the checks fail, it is treated as if it had crashed.";
        Property::new("liveness", Kind::Object(fields), about)
    }

    pub(super) fn timeout(&self) -> Duration {
        self.timeout.unwrap_or(self.interval).0
    }
}

impl Checker for Prober<'_> {
    async fn check(&self, cx: &Cx, liveness: &Liveness) -> Result<Check, ResourceError> {
        let targets = liveness.target.as_slice().iter().map(|text| text.parse());
        let targets: Vec<Target> = targets
            .collect::<Result<_, _>>()
            .map_err(ResourceError::new)?;
        let mut environment = self
            .program
            .environment_with(self.site, Contents::default());
        if targets.iter().any(Target::is_command) {
            match self.program.environment(cx, self.site).await {
                Ok(found) => environment = found,
                Err(error) if cx.interrupt().is_some() => return Err(error),
                Err(error) => return Ok(Check::Skipped(error.to_string())),
            }
        }
        let probe = |target| {
            environment
                .probe(target)
                .attached(self.keeper)
                .attempt_timeout(liveness.timeout())
        };
        let probes = Probes::from_iter(targets.into_iter().map(probe));
        match probes.check(cx).await {
            Ok(_) => {}
            Err(error) if cx.interrupt().is_some() => return Err(probe_error(error)),
            Err(error) => return Ok(Check::Skipped(error.to_string())),
        }
        let failed = probes.states().into_iter().find(|state| !state.is_ready());
        Ok(failed.map_or(Check::Passed, |state| Check::Failed(state.to_string())))
    }
}
