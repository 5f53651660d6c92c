//! Each partition's past log ends, for the command line.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use futures::future::join_all;

use super::log::Log;
use crate::kafka::session::Session;
use crate::kafka::timestamps::{Distortion, Timestamps};
use crate::scaling::{Offset, Problem, Time};

#[derive(Clone, Debug, PartialEq)]
pub struct TopicHistory {
    /// For each partition, its log end at each of the times that were asked for. None falls.
    pub log_ends: Vec<Vec<Offset>>,
    /// Older records have been deleted, so earlier times show too little traffic.
    pub known_since: Option<Time>,
    /// With one, `log_ends` follow the timestamps but not the real arrivals.
    pub distortion: Option<Distortion>,
}

/// `times` are in rising order. `progress` gets the share that is done.
pub async fn read_topics(
    session: &Session,
    timestamps: &Timestamps,
    topics: &[String],
    times: &[Time],
    progress: impl Fn(f64),
) -> Vec<Result<TopicHistory, Problem>> {
    let logs = join_all(topics.iter().map(|name| Log::open(session, timestamps, name))).await;
    let total = logs.iter().flatten().map(|log| log.ends.len() * times.len()).sum::<usize>();
    let done = AtomicUsize::new(0);
    let read = async |log: Result<Log<'_>, Problem>| {
        let mut log = log?;
        let mut log_ends = vec![vec![0; times.len()]; log.ends.len()];
        log.ends_at(times, |partition, indexes, offset| {
            let count = indexes.len();
            log_ends[partition][indexes].fill(offset);
            progress((done.fetch_add(count, Relaxed) + count) as f64 / total as f64);
        })
        .await?;
        log_ends.iter_mut().for_each(|ends| never_falling(ends.iter_mut()));
        log.check_new_records().await;
        Ok(TopicHistory { log_ends, known_since: log.known_since(), distortion: log.distortion })
    };
    join_all(logs.into_iter().map(read)).await
}

/// Retention that passes during the reading makes old log ends read too high.
pub(super) fn never_falling<'a>(ends: impl DoubleEndedIterator<Item = &'a mut Offset>) {
    let mut later = Offset::MAX;
    for end in ends.rev() {
        later = later.min(*end);
        *end = later;
    }
}
