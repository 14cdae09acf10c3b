//! How long to pause before trying again.

use std::time::Duration;

use crate::Cx;
use crate::time::Span;

/// The pauses between attempts: constant or growing, with a cap and jitter.
///
/// It is a plain value, and holds no count. It never stops the attempts, even at its cap. For that,
/// set a [limit on attempts](crate::Retry::attempts) or a [timeout](crate::Retry::timeout). A
/// [`Duration`] converts into a constant backoff.
///
/// ```
/// use std::time::Duration;
/// use stepclock::{Backoff, TaskRunner};
///
/// let backoff = Backoff::exponential(Duration::from_secs(1)).cap(Duration::from_secs(5));
/// let pauses = TaskRunner::new(async |cx| {
///     stepclock::ok([0, 1, 2, 3, 1000].map(|n| backoff.delay(cx, n).as_secs()))
/// })
/// .run()?;
/// assert_eq!(pauses, [1, 2, 4, 5, 5]);
/// # stepclock::ok(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Backoff {
    first: Duration,
    factor: f64,
    cap: Duration,
    jitter: f64,
}

impl Backoff {
    /// The same pause each time.
    pub const fn constant(delay: Duration) -> Self {
        Self::exponential(delay).factor(1.0)
    }

    /// Pauses that start at `first`, and double.
    pub const fn exponential(first: Duration) -> Self {
        Self {
            first,
            factor: 2.0,
            cap: Duration::MAX,
            jitter: 0.0,
        }
    }

    /// Sets how many times longer each pause is than the one before.
    ///
    /// # Panics
    ///
    /// If `factor` is less than 1, or is not a number.
    #[track_caller]
    pub const fn factor(mut self, factor: f64) -> Self {
        assert!(factor >= 1.0, "a backoff's factor must be at least 1");
        self.factor = factor;
        self
    }

    /// Sets the longest pause. The default is no cap.
    pub const fn cap(mut self, cap: Duration) -> Self {
        self.cap = cap;
        self
    }

    /// Shortens each pause by a random part, of at most `fraction`. The default is none.
    ///
    /// Since jitter only shortens, no pause passes the cap, and pauses at the cap still spread out.
    /// It has no effect on the next pause. On a fake clock it comes from the clock's
    /// [seed](crate::FakeClock::seed), and so repeats exactly.
    ///
    /// # Panics
    ///
    /// If `fraction` is not between 0 and 1.
    #[track_caller]
    pub const fn jitter(mut self, fraction: f64) -> Self {
        let is_fraction = fraction >= 0.0 && fraction <= 1.0;
        assert!(is_fraction, "a backoff's jitter must be between 0 and 1");
        self.jitter = fraction;
        self
    }

    /// The next pause, given that there have been `earlier` pauses. Use it in a loop of your own.
    /// `cx` supplies the jitter.
    pub fn delay(&self, cx: &Cx, earlier: u32) -> Duration {
        let full = self.without_jitter(earlier);
        if self.jitter == 0.0 || full == Span::FOREVER {
            return full.into();
        }
        let spread = ((full.nanos() as f64 * self.jitter) as u64).min(full.nanos());
        Duration::from_nanos(full.nanos() - cx.shared.jitter.below(spread + 1))
    }

    fn without_jitter(&self, earlier: u32) -> Span {
        let first = Span::from(self.first);
        let growth = self.factor.powi(earlier.try_into().unwrap_or(i32::MAX));
        let grown = if growth == 1.0 || first == Span::ZERO {
            first
        } else {
            // The cast saturates, at "for ever".
            Span::from_nanos((first.nanos() as f64 * growth).round() as u64)
        };
        grown.min(self.cap.into())
    }
}

impl From<Duration> for Backoff {
    fn from(delay: Duration) -> Self {
        Self::constant(delay)
    }
}
