//! Taking samples in turns, so that a noisy moment hits every contender alike.

use std::hint::black_box;
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

/// Does the work once, checks that it was done, and gives its cost per item.
pub type Contender<'a> = &'a mut dyn FnMut() -> f64;

#[derive(Clone, Copy)]
pub struct Summary {
    pub median: f64,
    /// Half the range of the middle half of the samples, as a share of the median.
    pub spread: f64,
}

impl Summary {
    pub fn of(mut samples: Vec<f64>) -> Self {
        samples.sort_by(f64::total_cmp);
        let quartile = |n| samples[((samples.len() - 1) * n + 2) / 4];
        Self {
            median: quartile(2),
            spread: (quartile(3) - quartile(1)) / 2.0 / quartile(2).max(f64::MIN_POSITIVE),
        }
    }
}

/// After a round to warm up, runs `rounds` more. Each begins with the next contender.
pub fn interleave<const N: usize>(rounds: usize, contenders: [Contender<'_>; N]) -> [Summary; N] {
    let mut samples = [const { Vec::new() }; N];
    for round in 0..=rounds {
        for turn in 0..N {
            let index = (round + turn) % N;
            let cost = contenders[index]();
            samples[index].extend((round > 0).then_some(cost));
        }
    }
    samples.map(Summary::of)
}

/// The processor time that `work` takes on this thread, in nanoseconds for each of `items`. Unlike
/// wall time, it does not count what other programs do on the same cores.
pub fn cpu_time(items: usize, work: impl FnOnce()) -> f64 {
    let now = || {
        let time = clock_gettime(ClockId::ThreadCPUTime);
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    };
    let start = now();
    work();
    // The allocator puts off merging small freed blocks until it is asked for a large one. That
    // cost belongs to this contender, and not to the next.
    drop(black_box(Vec::<u8>::with_capacity(100_000)));
    (now() - start).as_nanos() as f64 / items as f64
}

/// A well-spread number for each `n`, the same in every run.
pub fn mix(n: u64) -> u64 {
    let n = (n ^ (n >> 16))
        .wrapping_add(1)
        .wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (n ^ (n >> 32)).wrapping_mul(0xd6e8_feb8_6659_fd93) >> 32
}
