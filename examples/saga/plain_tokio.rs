//! The same saga without stepclock, for comparison.

use std::pin::pin;

use anyhow::{anyhow, bail};
use tokio::time::{sleep, timeout};

use crate::agency::Agency;
use crate::{TIMEOUT, UNDO_BUDGET};

pub(crate) async fn book(agency: &Agency, stop: impl Future) -> anyhow::Result<()> {
    let mut interrupt = pin!(async {
        tokio::select! {
            _ = stop => anyhow!("cancelled"),
            () = sleep(TIMEOUT) => anyhow!("timed out after {TIMEOUT:?}"),
        }
    });
    let mut booked = Vec::new();
    let mut unfinished = Vec::new();
    let steps = async {
        for what in ["flight", "hotel", "car"] {
            let mut booking = pin!(agency.book(what));
            let mut began = false;
            // Dropping a call that is under way could leave a booking that nobody knows of.
            let (answer, interrupted) = tokio::select! {
                biased;
                why = &mut interrupt => (None, Some(why)),
                answer = async { began = true; booking.as_mut().await } => (Some(answer), None),
            };
            let answer = match answer {
                None if began => timeout(UNDO_BUDGET, booking).await.ok(),
                answer => answer,
            };
            match &answer {
                Some(Ok(number)) => booked.push((what, *number)),
                _ if began => unfinished.push(what.to_owned()),
                _ => {}
            }
            if let Some(error) = interrupted.or(answer.and_then(Result::err)) {
                return Err(error);
            }
        }
        tokio::select! {
            biased;
            why = &mut interrupt => Err(why),
            confirmed = agency.confirm() => confirmed,
        }
    };
    let Err(cause) = steps.await else {
        return Ok(());
    };

    let mut undone = Vec::new();
    let mut failed = Vec::new();
    for (what, number) in booked.into_iter().rev() {
        let cancelled = timeout(UNDO_BUDGET, agency.cancel(number)).await;
        match cancelled.unwrap_or_else(|elapsed| Err(elapsed.into())) {
            Ok(()) => undone.push(what.to_owned()),
            Err(error) => failed.push(format!("{what} ({error:#})")),
        }
    }
    let mut message = format!("{cause:#}");
    for (heading, steps) in [
        ("did not finish", unfinished),
        ("undone", undone),
        ("failed to undo", failed),
    ] {
        if !steps.is_empty() {
            message += &format!("; {heading}: {}", steps.join(", "));
        }
    }
    bail!(message)
}
