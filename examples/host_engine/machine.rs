//! The task for one machine. It can be started again at any point.

use std::time::Duration;

use stepclock::Cx;
use stepclock_resources::wait::{WaitCondition, WaitError};

use crate::store::Store;

pub(crate) async fn wait_for(
    cx: &Cx,
    store: &Store,
    name: &str,
    timeout: Duration,
) -> anyhow::Result<()> {
    // The first deadline that was stored stands, so a restart gains no time.
    let proposed = cx.wall_time() + timeout;
    let deadline = cx.try_io(store.keep_deadline(name, proposed)).await?;
    let condition = WaitCondition::new(store.handle(name)).deadline(deadline);
    let verdict = match condition.wait(cx).await {
        Ok(_) => "ready".to_owned(),
        Err(error @ WaitError::Failure(_)) => error.to_string(),
        Err(error @ WaitError::Timeout(_)) if cx.interrupt().is_none() => error.to_string(),
        // An interrupt is no verdict on the machine. The next start waits on.
        Err(error) => return Err(error.into()),
    };
    cx.try_io(store.set_verdict(name, &verdict)).await
}
