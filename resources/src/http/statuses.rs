//! A set of HTTP status codes.

use std::ops::RangeInclusive;
use std::str::FromStr;

use super::ConfigError;

/// A set of HTTP status codes. The default is `2xx`.
///
/// ```
/// use stepclock_resources::http::Statuses;
///
/// let statuses: Statuses = "2xx,301-304,401".parse()?;
/// assert!(statuses.contains(204) && statuses.contains(401));
/// assert!(!statuses.contains(503));
/// # Ok::<(), stepclock_resources::http::ConfigError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Statuses(Vec<RangeInclusive<u16>>);

impl Statuses {
    /// Whether `status` is in the set.
    pub fn contains(&self, status: u16) -> bool {
        self.0.iter().any(|range| range.contains(&status))
    }
}

impl Default for Statuses {
    fn default() -> Self {
        Self(vec![200..=299])
    }
}

/// Parses codes (`200`), ranges (`200-399`) and classes (`2xx`), separated by commas.
impl FromStr for Statuses {
    type Err = ConfigError;

    fn from_str(text: &str) -> Result<Self, ConfigError> {
        let ranges = text.split(',').map(|item| {
            range(item.trim_matches(' ')).ok_or_else(|| {
                ConfigError(format!(
                    "\"{item}\" is no HTTP status; write 200, 200-399 or 2xx"
                ))
            })
        });
        ranges.collect::<Result<_, _>>().map(Self)
    }
}

fn range(item: &str) -> Option<RangeInclusive<u16>> {
    let code = |text: &str| {
        text.parse()
            .ok()
            .filter(|code| text.len() == 3 && *code >= 100)
    };
    let (first, last) = match item.to_ascii_lowercase().strip_suffix("xx") {
        Some(class) => (code(&format!("{class}00"))?, code(&format!("{class}99"))?),
        None => {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            (code(first)?, code(last)?)
        }
    };
    (first <= last).then_some(first..=last)
}
