//! The saga.

use stepclock::{Cx, UndoError, with_undo};

use crate::agency::Agency;
use crate::{TIMEOUT, UNDO_BUDGET};

pub(crate) async fn book(cx: &Cx, agency: &Agency) -> Result<(), UndoError<anyhow::Error>> {
    let saga = with_undo(cx, UNDO_BUDGET, async |undo| {
        for what in ["flight", "hotel", "car"] {
            let cancel = |number| cx.try_io(agency.cancel(number));
            undo.step(what, cx.try_io(agency.book(what)), cancel)
                .await?;
        }
        cx.try_io(agency.confirm()).await
    });
    cx.timeout(TIMEOUT, saga).await
}
