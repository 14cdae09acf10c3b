//! Heat's scheduler, as a contender.

use stepclock_benches::Python;

pub(crate) struct Heat(Python);

impl Heat {
    pub(crate) fn start() -> Option<Self> {
        Python::with_heat(include_str!("heat_peer.py")).map(Self)
    }

    /// Nanoseconds of processor time for each step.
    pub(crate) fn step(&mut self, steps: usize) -> f64 {
        self.0.ask(&format!(r#"["step", {steps}]"#))
    }

    /// The same for each node.
    pub(crate) fn graph(&mut self, needs: &[Vec<u32>]) -> f64 {
        self.0.ask(&format!(r#"["graph", {needs:?}]"#))
    }
}
