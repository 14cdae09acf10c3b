//! From targets and their options to probes.

use stepclock_resources::http::{Header, Statuses};
use stepclock_resources::probe::{Probe, Probes, Target};

use crate::args::ProbeArgs;
use crate::exit::Fatal;

pub(super) fn probes(targets: &[String], args: &ProbeArgs) -> Result<Probes, Fatal> {
    let targets: Result<Vec<Target>, _> = targets.iter().map(|text| text.parse()).collect();
    let targets = targets.map_err(Fatal::usage)?;
    refuse_idle_options(&targets, args)?;

    let headers: Result<Vec<Header>, _> = args.headers.iter().map(|text| text.parse()).collect();
    let headers = headers.map_err(Fatal::usage)?;
    let statuses: Option<Statuses> = args
        .status
        .as_deref()
        .map(str::parse)
        .transpose()
        .map_err(Fatal::usage)?;
    let client = args.trust.client()?;

    let configure = |target| {
        let probe = Probe::new(target)
            .client(client.clone())
            .status(statuses.clone().unwrap_or_default())
            .contains(args.contains.clone().unwrap_or_default());
        let mut probe = headers.iter().cloned().fold(probe, Probe::header);
        if let Some(interval) = args.interval {
            probe = probe.interval(interval);
        }
        if args.no_redirect {
            probe = probe.no_redirect();
        }
        if args.gone { probe.gone() } else { probe }
    };
    Ok(targets.into_iter().map(configure).collect())
}

/// A condition that no target checks would pass for one that was met.
fn refuse_idle_options(targets: &[Target], args: &ProbeArgs) -> Result<(), Fatal> {
    let has_url = targets.iter().any(Target::is_http);
    match args.contains.as_deref() {
        Some("") => return Err(Fatal::usage("--contains is empty; is a variable unset?")),
        Some(_) if !has_url && !targets.iter().any(Target::is_file) => {
            return Err(Fatal::usage(
                "--contains needs an http://, https:// or file: target",
            ));
        }
        _ => {}
    }
    let for_urls = [
        ("--status", args.status.is_some()),
        ("--header", !args.headers.is_empty()),
    ];
    match for_urls
        .into_iter()
        .find(|&(_, is_given)| is_given && !has_url)
    {
        Some((option, _)) => Err(Fatal::usage(format!(
            "{option} needs an http:// or https:// target"
        ))),
        None => Ok(()),
    }
}
