//! Reads the history of a stack: its past requests, their steps, and the way back to one.

mod request;
mod restore;
mod steps;

use std::collections::BTreeMap;

use serde::Serialize;
use serde::de::DeserializeOwned;
use stepclock::Cx;

pub use self::request::PastRequest;
pub(crate) use self::restore::{Destination, rollback_request};
pub use self::steps::PastStep;
use crate::error::Error;
use crate::state::HistoryRecord;
use crate::store::Store;

/// One request of the history, with all that it did. It holds no hidden value.
#[derive(Clone, Debug, Serialize)]
pub struct RequestDetails {
    #[serde(flatten)]
    request: PastRequest,
    parameters: BTreeMap<String, String>,
    steps: Vec<PastStep>,
}

impl RequestDetails {
    /// What [`Engine::history`](crate::Engine::history) lists of it.
    pub fn request(&self) -> &PastRequest {
        &self.request
    }

    /// The parameters that it was given, less the hidden ones.
    pub fn parameters(&self) -> &BTreeMap<String, String> {
        &self.parameters
    }

    /// Its steps, in the order in which they began.
    pub fn steps(&self) -> &[PastStep] {
        &self.steps
    }
}

/// The records of one stack, as of one moment.
pub(crate) struct History<'a> {
    store: &'a Store,
    stack: &'a str,
    /// Oldest first.
    records: Vec<HistoryRecord>,
}

impl<'a> History<'a> {
    pub(crate) async fn load(cx: &Cx, store: &'a Store, stack: &'a str) -> Result<Self, Error> {
        let records = cx.io(store.backend().history(stack)).await??;
        Ok(Self {
            store,
            stack,
            records,
        })
    }

    pub(crate) async fn list(&self, cx: &Cx) -> Result<Vec<PastRequest>, Error> {
        let mut requests = Vec::new();
        for record in &self.records {
            // Only the steps tell what a request with no end has done.
            let mut steps = Vec::new();
            if record.end.is_none() {
                steps = self.steps(cx, record).await?;
            }
            requests.push(PastRequest::new(
                record,
                &steps,
                self.is_running(cx, record).await?,
            ));
        }
        Ok(requests)
    }

    pub(crate) async fn details(&self, cx: &Cx, number: u64) -> Result<RequestDetails, Error> {
        let record = self.find(number)?;
        let steps = self.steps(cx, record).await?;
        Ok(RequestDetails {
            request: PastRequest::new(record, &steps, self.is_running(cx, record).await?),
            parameters: self
                .snapshot(cx, record.parameters.as_ref())
                .await?
                .unwrap_or_default(),
            steps,
        })
    }

    fn find(&self, number: u64) -> Result<&HistoryRecord, Error> {
        let found = self.records.iter().find(|it| it.number == number);
        found.ok_or_else(|| {
            let stack = self.stack;
            Error::Refused(match self.records.last() {
                None => format!("stack {stack:?} has no history yet"),
                Some(last) if number > last.number || number == 0 => {
                    format!(
                        "the history has no request {number}; its latest is {}",
                        last.number
                    )
                }
                Some(_) => format!("request {number} is no longer in the history"),
            })
        })
    }

    async fn is_running(&self, cx: &Cx, record: &HistoryRecord) -> Result<bool, Error> {
        let may_be = record.end.is_none()
            && self
                .records
                .last()
                .is_some_and(|it| it.number == record.number);
        Ok(may_be && self.store.holder(cx, self.stack).await?.is_some())
    }

    async fn steps(&self, cx: &Cx, record: &HistoryRecord) -> Result<Vec<PastStep>, Error> {
        let mut events = cx
            .io(self.store.backend().timeline(self.stack, record.run))
            .await??;
        // What supervision reports afterwards is in the same run.
        if let Some(end) = &record.end {
            events.retain(|event| event.time() <= end.time.time());
        }
        Ok(steps::of(events))
    }

    async fn snapshot<T: DeserializeOwned>(
        &self,
        cx: &Cx,
        digest: Option<&String>,
    ) -> Result<Option<T>, Error> {
        let Some(digest) = digest else {
            return Ok(None);
        };
        let json = cx
            .io(self.store.backend().snapshot(self.stack, digest))
            .await??;
        match json.and_then(|json| serde_json::from_str(&json).ok()) {
            Some(value) => Ok(Some(value)),
            None => Err(Error::Refused(
                "the history no longer holds all of that request".into(),
            )),
        }
    }
}
