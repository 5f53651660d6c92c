//! Notices consumers that commit only after a number of records. Every commit then covers a multiple of it.

/// The odds against chance that a count needs, as their logarithm.
const EVIDENCE: f64 = 6.0;

#[derive(Clone, Copy, Debug, Default)]
pub struct CommitCount {
    /// What divides all the latest commits.
    size: u64,
    /// Those of them that arrivals do not explain.
    telling: u32,
}

impl CommitCount {
    pub fn known(self) -> Option<f64> {
        Some(self.size as f64).filter(|size| f64::from(self.telling) * size.ln() >= EVIDENCE)
    }

    /// Takes in one member's commit. `is_telling` is asked whether it could have covered another number than
    /// a multiple of that size: equal bursts, and full polls under a backlog, are multiples too.
    pub fn follow(&mut self, messages: u64, is_telling: impl Fn(u64) -> bool) {
        let (mut size, mut rest) = (self.size, messages);
        while rest > 0 {
            (size, rest) = (rest, size % rest);
        }
        if size != self.size || size < 2 {
            *self = Self { size: if size < 2 { messages } else { size }, telling: 0 };
        }
        self.telling += u32::from(is_telling(self.size));
    }
}
