//! How a group's assignor spreads partitions over members.

/// The assignors differ, for scaling, in only these ways.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Assignor {
    /// Each topic is cut into contiguous runs, and the first members get one partition more.
    Range,
    /// All partitions of all topics are dealt in turn.
    RoundRobin,
    /// Even counts, but which member holds which partition depends on the group's past.
    Sticky,
    /// Kafka Streams, or a custom assignor: only its assignments show what it does.
    Other,
}

impl Assignor {
    pub fn named(name: &str) -> Self {
        // KafkaJS says `RoundRobinAssigner`, and others give the Java class.
        let has = |word: &str| {
            name.as_bytes().windows(word.len()).any(|part| part.eq_ignore_ascii_case(word.as_bytes()))
        };
        match name {
            "range" => Self::Range,
            "uniform" => Self::Sticky,
            _ if has("roundrobin") => Self::RoundRobin,
            _ if has("sticky") => Self::Sticky,
            _ => Self::Other,
        }
    }

    /// The rank of the member that gets each partition, where the assignor's rule fixes it.
    pub fn owners(
        self,
        topic_sizes: impl Iterator<Item = u32>,
        members: u32,
    ) -> Option<impl Iterator<Item = u32>> {
        let partitions = topic_sizes.flat_map(|size| (0..size).map(move |number| (number, size)));
        matches!(self, Self::Range | Self::RoundRobin).then(|| {
            partitions.zip(0..).map(move |((number, size), dealt)| {
                if self == Self::RoundRobin {
                    return dealt % members;
                }
                let (run, longer) = (size / members, size % members);
                if number < longer * (run + 1) { number / (run + 1) } else { (number - longer) / run }
            })
        })
    }
}
