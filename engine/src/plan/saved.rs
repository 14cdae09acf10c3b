//! A plan that has been saved, or read back from its file.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::Deserialize;

use crate::error::Error;
use crate::state::PlanRecord;

/// A plan that a later run must keep within. It holds no secret.
///
/// [`Plan::save`](crate::Plan::save) makes one. It prints as JSON, which
/// [`from_json`](Self::from_json) reads.
#[derive(Clone, Debug)]
pub struct SavedPlan {
    text: Arc<str>,
    pub(crate) record: Arc<PlanRecord>,
}

impl SavedPlan {
    /// `text` is the record's JSON, with more keys for those who review it.
    pub(crate) fn new(record: PlanRecord, text: String) -> Self {
        Self {
            text: text.into(),
            record: Arc::new(record),
        }
    }

    /// Parses the JSON that a `SavedPlan` prints as.
    ///
    /// # Errors
    ///
    /// If the text is cut short, is not a plan, or was written by a later version. The error says
    /// which.
    pub fn from_json(text: &str) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Header {
            version: u64,
        }

        let record = serde_json::from_str::<PlanRecord>(text);
        let version = match &record {
            Ok(record) => Some(record.version),
            Err(_) => serde_json::from_str(text)
                .ok()
                .map(|Header { version }| version),
        };
        let plan = match (version, record) {
            (Some(version), _) if version > PlanRecord::VERSION => Err(format!(
                "it is a plan of version {version}, and this program reads up to {}; upgrade stepclock",
                PlanRecord::VERSION
            )),
            (_, Ok(record)) => Ok(Self::new(record, text.to_owned())),
            (_, Err(error)) if error.is_eof() => Err("it is cut short; make the plan again".into()),
            // Serde's message may quote the text, which may be some other file with a secret.
            (_, Err(error)) => Err(format!(
                "it is not a file that `plan --out` wrote: see its line {}, column {}",
                error.line(),
                error.column()
            )),
        };
        plan.map_err(Error::Refused)
    }

    /// The parameters that the plan was made with, except the hidden ones. They are not applied to
    /// a run automatically.
    pub fn parameters(&self) -> &BTreeMap<String, String> {
        &self.record.parameters
    }
}

/// Its JSON.
impl fmt::Display for SavedPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
