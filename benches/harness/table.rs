//! The results, as a Markdown table.

use crate::Summary;

/// What our cost must be, beside a peer's.
#[derive(Clone, Copy)]
pub enum Goal {
    /// The peer takes at least this many times as long.
    Faster(f64),
    /// Ours costs at most this many times the peer's.
    Within(f64),
    None,
}

/// Prints each row as it comes. A missed goal is shown, and never fails the run.
pub struct Table {
    format: fn(f64) -> String,
}

impl Table {
    /// For costs in nanoseconds.
    pub fn of_times() -> Self {
        Self::new(|nanos| match nanos {
            ..100.0 => format!("{nanos:.1} ns"),
            ..10_000.0 => format!("{nanos:.0} ns"),
            ..10_000_000.0 => format!("{:.0} µs", nanos / 1e3),
            _ => format!("{:.0} ms", nanos / 1e6),
        })
    }

    pub fn of_bytes() -> Self {
        Self::new(|bytes| format!("{bytes:.0} B"))
    }

    fn new(format: fn(f64) -> String) -> Self {
        println!("\n| Work | Ours | Beside | Theirs | Ratio | Goal |");
        println!("|---|---|---|---|---|---|");
        Self { format }
    }

    pub fn row(&self, work: &str, ours: Summary, peer: &str, theirs: Summary, goal: Goal) {
        let show = |summary: Summary| {
            let (cost, spread) = ((self.format)(summary.median), summary.spread * 100.0);
            format!("{cost} ±{spread:.0}%")
        };
        let share = ours.median / theirs.median;
        let ratio = match goal {
            Goal::Faster(_) | Goal::None if share < 0.05 => format!("{:.0}x faster", 1.0 / share),
            Goal::Faster(_) | Goal::None if share < 1.0 => format!("{:.1}x faster", 1.0 / share),
            _ => format!("{share:.2}x the cost"),
        };
        let verdict = |is_met| if is_met { "met" } else { "**missed**" };
        let goal = match goal {
            Goal::Faster(times) => format!("{times}x faster: {}", verdict(share * times <= 1.0)),
            Goal::Within(times) => format!("within {times}x: {}", verdict(share <= times)),
            Goal::None => String::new(),
        };
        let (ours, theirs) = (show(ours), show(theirs));
        println!("| {work} | {ours} | {peer} | {theirs} | {ratio} | {goal} |");
    }

    /// A row with no peer.
    pub fn remark(&self, work: &str, remark: &str) {
        println!("| {work} | {remark} | | | | |");
    }
}
