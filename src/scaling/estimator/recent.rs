//! The last few samples of a figure, so that one odd sample changes nothing.

const KEPT: usize = 5;

#[derive(Clone, Copy, Debug, Default)]
pub struct Recent {
    /// The latest first.
    samples: [f32; KEPT],
    count: u8,
}

impl Recent {
    pub fn of(sample: Option<f64>) -> Self {
        let mut recent = Self::default();
        sample.into_iter().for_each(|sample| recent.push(sample));
        recent
    }

    pub fn push(&mut self, sample: f64) {
        self.samples.rotate_right(1);
        (self.samples[0], self.count) = (sample as f32, (self.count + 1).min(KEPT as u8));
    }

    pub fn count(&self) -> usize {
        self.count.into()
    }

    /// The median, or the lower of the middle two.
    pub fn usual(&self) -> Option<f64> {
        let mut samples = self.samples;
        samples[..self.count()].sort_by(f32::total_cmp);
        Some(samples[self.count().checked_sub(1)? / 2].into())
    }

    pub fn largest(&self) -> f64 {
        self.samples.into_iter().fold(0.0, f32::max).into()
    }
}
