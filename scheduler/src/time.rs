//! Points on a clock, and the distances between them.

use std::fmt;
use std::ops::{Add, AddAssign, Sub};
use std::time::Duration;

/// A point on a [`Clock`](crate::Clock): the time since that clock's origin.
///
/// Arithmetic saturates. Adding [`Duration::MAX`], or anything over 584 years, gives an instant
/// that never comes.
///
/// ```
/// use std::time::Duration;
/// use stepclock::Instant;
///
/// let start = Instant::from_origin(Duration::from_secs(5));
/// assert_eq!((start + Duration::from_secs(2)) - start, Duration::from_secs(2));
/// assert_eq!((start + Duration::MAX).since_origin(), Duration::MAX);
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Instant(u64);

impl Instant {
    pub(crate) const ORIGIN: Self = Self(0);
    /// The latest that a clock can read, so that [`Self::NEVER`] is always still to come.
    pub(crate) const LAST: Self = Self(u64::MAX - 1);
    pub(crate) const NEVER: Self = Self(u64::MAX);

    /// The instant that lies `elapsed` after the clock's origin.
    #[inline]
    pub fn from_origin(elapsed: Duration) -> Self {
        Self::ORIGIN + elapsed
    }

    /// The time from the clock's origin to this instant.
    #[inline]
    pub fn since_origin(self) -> Duration {
        Span(self.0).into()
    }

    #[inline]
    pub(crate) const fn from_nanos(nanos: u64) -> Self {
        Self(nanos)
    }

    #[inline]
    pub(crate) const fn nanos(self) -> u64 {
        self.0
    }

    #[inline]
    pub(crate) fn after(self, span: Span) -> Self {
        Self(self.0.saturating_add(span.0))
    }

    #[inline]
    pub(crate) fn since(self, earlier: Self) -> Span {
        if self == Self::NEVER && earlier != Self::NEVER {
            Span::FOREVER
        } else {
            Span(self.0.saturating_sub(earlier.0))
        }
    }

    #[inline]
    pub(crate) fn if_ever(self) -> Option<Self> {
        (self != Self::NEVER).then_some(self)
    }
}

impl Add<Duration> for Instant {
    type Output = Self;

    #[inline]
    fn add(self, duration: Duration) -> Self {
        self.after(duration.into())
    }
}

impl AddAssign<Duration> for Instant {
    fn add_assign(&mut self, duration: Duration) {
        *self = *self + duration;
    }
}

impl Sub<Duration> for Instant {
    type Output = Self;

    /// Stops at the origin. An instant that never comes stays so.
    fn sub(self, duration: Duration) -> Self {
        self.if_ever()
            .map_or(self, |at| Self(at.0.saturating_sub(Span::from(duration).0)))
    }
}

impl Sub for Instant {
    type Output = Duration;

    /// Zero if `earlier` is in fact later.
    #[inline]
    fn sub(self, earlier: Self) -> Duration {
        self.since(earlier).into()
    }
}

impl fmt::Debug for Instant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.if_ever() {
            Some(at) => write!(f, "Instant({})", Span(at.0)),
            None => f.write_str("Instant(never)"),
        }
    }
}

/// A [`Duration`] in one word, which keeps futures small. It prints as `1h30m` or `250ms`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Span(u64);

impl Span {
    pub(crate) const ZERO: Self = Self(0);
    pub(crate) const FOREVER: Self = Self(u64::MAX);

    #[inline]
    pub(crate) const fn from_nanos(nanos: u64) -> Self {
        Self(nanos)
    }

    #[inline]
    pub(crate) const fn nanos(self) -> u64 {
        self.0
    }
}

impl From<Duration> for Span {
    #[inline]
    fn from(duration: Duration) -> Self {
        Self(u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX))
    }
}

impl From<Span> for Duration {
    #[inline]
    fn from(span: Span) -> Self {
        if span == Span::FOREVER {
            Self::MAX
        } else {
            Self::from_nanos(span.0)
        }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MILLI: u64 = 1_000_000;
        match self.0 {
            0 => return f.write_str("0s"),
            u64::MAX => return f.write_str("for ever"),
            nanos @ ..MILLI => return write!(f, "{:?}", Duration::from_nanos(nanos)),
            _ => {}
        }
        let millis = self.0.saturating_add(MILLI / 2) / MILLI;
        if millis < 1000 {
            return write!(f, "{millis}ms");
        }
        for (count, unit) in [(millis / 3_600_000, 'h'), (millis / 60_000 % 60, 'm')] {
            if count > 0 {
                write!(f, "{count}{unit}")?;
            }
        }
        match millis % 60_000 {
            0 => Ok(()),
            rest => write!(f, "{}s", rest as f64 / 1000.0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_print_as_people_write_them() {
        let shown = |micros| Span::from(Duration::from_micros(micros)).to_string();
        assert_eq!(shown(0), "0s");
        assert_eq!(shown(250), "250µs");
        assert_eq!(shown(250_400), "250ms");
        assert_eq!(shown(999_999), "1s");
        assert_eq!(shown(5_100_000), "5.1s");
        assert_eq!(shown(90_000_000), "1m30s");
        assert_eq!(shown(43_200_000_000), "12h");
        assert_eq!(shown(3_601_000_000), "1h1s");
    }

    #[test]
    fn arithmetic_saturates_at_the_origin_and_at_never() {
        let second = Duration::from_secs(1);
        let at = Instant::from_origin(second);
        assert_eq!(at - second * 2, Instant::ORIGIN);
        assert_eq!(Instant::ORIGIN - at, Duration::ZERO);
        assert_eq!(at + Duration::MAX + second - second, Instant::NEVER);
        assert_eq!(Instant::NEVER - at, Duration::MAX);
    }
}
