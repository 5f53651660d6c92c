//! Notices consumers that commit only after a number of records. Every commit then covers a multiple of it.

/// The odds against chance that a count needs, as their logarithm.
const EVIDENCE: f64 = 6.0;

#[derive(Clone, Copy, Debug, Default)]
pub struct CommitCount {
    /// What divides all the latest commits.
    size: u64,
    /// Those of them that arrivals do not explain.
    telling: u32,
    /// It is a count of all of a member's partitions together, rather than of each.
    is_total: bool,
}

impl CommitCount {
    pub fn known(self) -> Option<f64> {
        Some(self.size as f64).filter(|size| f64::from(self.telling) * size.ln() >= EVIDENCE)
    }

    /// The most records that a member with this many partitions may have done and not committed.
    pub fn gathered(self, partitions: u32) -> f64 {
        self.known().unwrap_or(0.0) * if self.is_total { 1.0 } else { partitions.into() }
    }

    /// Takes in what a commit covers of one partition.
    pub fn note_move(&mut self, messages: u64) {
        self.is_total |= !messages.is_multiple_of(self.size);
    }

    /// Takes in one member's commit. `is_telling` is asked whether it could have covered another number than
    /// a multiple of that size: equal bursts, and full polls under a backlog, are multiples too.
    pub fn follow(&mut self, messages: u64, is_telling: impl Fn(u64) -> bool) {
        let (mut size, mut rest) = (self.size, messages);
        while rest > 0 {
            (size, rest) = (rest, size % rest);
        }
        if size != self.size || size < 2 {
            *self = Self { size: if size < 2 { messages } else { size }, ..Self::default() };
        } else {
            // The commit that suggested a size is no evidence for it.
            self.telling += u32::from(is_telling(size));
        }
    }
}
