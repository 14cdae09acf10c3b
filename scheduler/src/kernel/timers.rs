//! The times at which the members of a group, or of a roster, want to wake.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::mem;

use crate::Instant;

/// Up to this many timers need nothing but a binary heap.
const FEW: usize = 64;
const DIGIT_BITS: u32 = 6;
const BUCKETS: usize = 1 << DIGIT_BITS;
const LEVELS: usize = u64::BITS.div_ceil(DIGIT_BITS) as usize;
/// An emptied bucket keeps its memory only if that holds no more timers than this.
const KEPT_CAPACITY: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Timer {
    pub(crate) at: Instant,
    pub(crate) member: u32,
}

/// A priority queue that costs about the same for a million timers as for ten.
///
/// A timer is never taken back. The owner says which are still live, and the rest are dropped as
/// they come to the front.
#[derive(Default)]
pub(crate) struct Timers {
    /// All that is earlier than the base of `far`.
    near: BinaryHeap<Reverse<Timer>>,
    far: Option<Box<RadixHeap>>,
}

impl Timers {
    #[inline]
    fn len(&self) -> usize {
        self.near.len() + self.far.as_ref().map_or(0, |far| far.len)
    }

    #[inline]
    pub(crate) fn push(&mut self, timer: Timer) {
        match &mut self.far {
            Some(far) if timer.at >= far.base => far.push(timer),
            _ => self.push_near(timer),
        }
    }

    /// Once most timers are near, all are filed again from a new base. That takes as many pushes as
    /// there are timers, so its cost for each stays constant.
    fn push_near(&mut self, timer: Timer) {
        self.near.push(Reverse(timer));
        if self.near.len() > FEW.max(self.len() / 2) {
            let timers = self.take_all();
            self.rebuild(timers);
        }
    }

    /// The first live timer.
    pub(crate) fn earliest(&mut self, is_live: impl Fn(Timer) -> bool) -> Option<Timer> {
        while let Some(&Reverse(timer)) = self.near.peek() {
            if is_live(timer) {
                return Some(timer);
            }
            self.near.pop();
        }
        let far = self.far.as_mut()?;
        while let Some(bucket) = far.bring_forward() {
            while let Some(&timer) = far.buckets[bucket].last() {
                if is_live(timer) {
                    return Some(timer);
                }
                far.buckets[bucket].pop();
                far.len -= 1;
            }
            far.drain(bucket, |_| {});
        }
        None
    }

    /// Takes out each timer that is due at `now`, live or not, in order of time.
    #[inline]
    pub(crate) fn take_due(&mut self, now: Instant, mut take: impl FnMut(Timer)) {
        while let Some(&Reverse(timer)) = self.near.peek() {
            if timer.at > now {
                return;
            }
            self.near.pop();
            take(timer);
        }
        if let Some(far) = &mut self.far {
            while let Some(bucket) = far.bring_forward()
                && far.buckets[bucket][0].at <= now
            {
                far.drain(bucket, &mut take);
            }
        }
    }

    /// Bounds the memory of dead timers, given that at most `live` are not.
    #[inline]
    pub(crate) fn tidy(&mut self, live: usize, is_live: impl Fn(Timer) -> bool) {
        if self.len() > 2 * live + FEW / 2 {
            self.compact(is_live);
        }
    }

    /// Keeps one of each live timer.
    #[cold]
    fn compact(&mut self, is_live: impl Fn(Timer) -> bool) {
        let mut timers = self.take_all();
        timers.retain(|&timer| is_live(timer));
        timers.sort_unstable();
        timers.dedup();
        self.rebuild(timers);
    }

    fn take_all(&mut self) -> Vec<Timer> {
        let Self { near, far } = mem::take(self);
        let far = far.into_iter().flat_map(|far| far.buckets).flatten();
        near.into_iter().map(|timer| timer.0).chain(far).collect()
    }

    #[cold]
    fn rebuild(&mut self, timers: Vec<Timer>) {
        if timers.len() <= FEW {
            self.near = timers.into_iter().map(Reverse).collect();
            return;
        }
        let far = self.far.insert(Box::new(RadixHeap {
            base: span_of(&timers).0,
            len: 0,
            occupied: [0; LEVELS],
            buckets: vec![Vec::new(); LEVELS * BUCKETS],
        }));
        for timer in timers {
            far.push(timer);
        }
    }
}

/// Files each timer under the highest digit in which its time differs from `base`.
///
/// So the buckets are in order of time, and each of level zero holds a single time. A timer only
/// ever moves to a lower level, which bounds the work for it.
struct RadixHeap {
    base: Instant,
    len: usize,
    /// A bit for each bucket that holds anything.
    occupied: [u64; LEVELS],
    buckets: Vec<Vec<Timer>>,
}

impl RadixHeap {
    #[inline]
    fn push(&mut self, timer: Timer) {
        let bucket = self.occupy(timer.at);
        self.buckets[bucket].push(timer);
        self.len += 1;
    }

    /// The bucket for `at`, marked as occupied.
    #[inline]
    fn occupy(&mut self, at: Instant) -> usize {
        let level = ((at.nanos() ^ self.base.nanos()) | 1).ilog2() / DIGIT_BITS;
        let digit = (at.nanos() >> (level * DIGIT_BITS)) as usize % BUCKETS;
        self.occupied[level as usize] |= 1 << digit;
        level as usize * BUCKETS + digit
    }

    /// Brings the earliest timers down to level zero, and gives their bucket.
    #[inline]
    fn bring_forward(&mut self) -> Option<usize> {
        if self.occupied[0] == 0 {
            self.split_first()?;
        }
        Some(self.occupied[0].trailing_zeros() as usize)
    }

    /// Moves the base up to the earliest timer, and files its bucket's timers on lower levels.
    ///
    /// The new base shares every higher digit with the old, so the other buckets stay right.
    fn split_first(&mut self) -> Option<()> {
        let level = self.occupied.iter().position(|&bits| bits != 0)?;
        let bucket = level * BUCKETS + self.occupied[level].trailing_zeros() as usize;
        let (earliest, latest) = span_of(&self.buckets[bucket]);
        self.base = earliest;
        if earliest == latest {
            let front = self.occupy(earliest);
            self.buckets.swap(bucket, front);
        } else {
            let timers = mem::take(&mut self.buckets[bucket]);
            for &timer in &timers {
                let lower = self.occupy(timer.at);
                self.buckets[lower].push(timer);
            }
            self.buckets[bucket] = timers;
        }
        self.vacate(bucket);
        Some(())
    }

    #[inline]
    fn drain(&mut self, bucket: usize, take: impl FnMut(Timer)) {
        self.len -= self.buckets[bucket].len();
        self.buckets[bucket].iter().copied().for_each(take);
        self.vacate(bucket);
    }

    #[inline]
    fn vacate(&mut self, bucket: usize) {
        self.occupied[bucket / BUCKETS] &= !(1 << (bucket % BUCKETS));
        let timers = &mut self.buckets[bucket];
        timers.clear();
        if timers.capacity() > KEPT_CAPACITY {
            *timers = Vec::new();
        }
    }
}

/// The earliest and the latest time.
fn span_of(timers: &[Timer]) -> (Instant, Instant) {
    let none = (Instant::NEVER, Instant::ORIGIN);
    timers.iter().fold(none, |(earliest, latest), timer| {
        (earliest.min(timer.at), latest.max(timer.at))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Random;

    #[test]
    fn live_timers_come_out_on_time_whatever_was_set_and_replaced() {
        for seed in 0..40 {
            let random = Random::seeded(seed);
            let members = 1 + random.below(600);
            let mut timers = Timers::default();
            let mut model = vec![Instant::NEVER; members as usize];
            let mut now = Instant::ORIGIN;
            let grain = 1 << random.below(30);
            let later = |now: Instant| {
                let reach = 1 << random.below(20);
                now.after(crate::time::Span::from_nanos(
                    grain * (1 + random.below(reach)),
                ))
            };
            for _ in 0..300 {
                for _ in 0..random.below(40) {
                    let (member, at) = (random.below(members) as u32, later(now));
                    model[member as usize] = at;
                    timers.push(Timer { at, member });
                }
                let is_live = |timer: Timer| model[timer.member as usize] == timer.at;
                if random.below(50) == 0 {
                    timers.compact(is_live);
                    let live = model.iter().filter(|&&at| at != Instant::NEVER);
                    assert_eq!(timers.len(), live.count());
                }
                let earliest = timers
                    .earliest(is_live)
                    .map_or(Instant::NEVER, |timer| timer.at);
                assert_eq!(Some(&earliest), model.iter().min(), "seed {seed}");
                now = match random.below(30) {
                    0 => later(now),
                    _ => earliest.min(later(now)),
                };
                timers.take_due(now, |timer| {
                    assert!(timer.at <= now);
                    if model[timer.member as usize] == timer.at {
                        model[timer.member as usize] = Instant::NEVER;
                    }
                });
                assert!(model.iter().all(|&at| at > now), "seed {seed}");
            }
        }
    }
}
