//! Reads a watched group's past in the background, and adds each stage to its observations for a while.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::past;
use crate::kafka::session::Session;
use crate::scaling::{Observation, Past};

/// The subscriber has taken a stage in by then.
const SHOWN_FOR: Duration = Duration::from_secs(60);

pub struct PastFeed {
    is_wanted: bool,
    reading: Option<Box<Background>>,
}

struct Background {
    /// The sums are over these topics, and mean nothing beside others.
    topics: Vec<String>,
    stages: watch::Receiver<Option<Arc<Past>>>,
    shown_since: Option<Instant>,
    _task: JoinSet<()>,
}

impl PastFeed {
    pub fn new(is_wanted: bool) -> Self {
        Self { is_wanted, reading: None }
    }

    /// Returns when a stage has been read, or withdrawn.
    pub async fn next_stage(&mut self) {
        if let Some(reading) = &mut self.reading
            && reading.stages.changed().await.is_ok()
        {
            reading.shown_since = None;
            return;
        }
        std::future::pending().await
    }

    /// The first whole observation starts the reading, and one with other topics starts it again.
    pub fn add_to(&mut self, observation: Arc<Observation>, session: &Arc<Session>) -> Arc<Observation> {
        if !self.is_wanted || observation.problem.is_some() {
            return observation;
        }
        let names = || observation.topics.iter().map(|topic| &topic.name);
        self.reading.take_if(|reading| !names().eq(&reading.topics));
        let reading = self.reading.get_or_insert_with(|| start(session.clone(), names().cloned().collect()));
        let past = reading.stages.borrow().clone();
        let is_shown =
            past.is_some() && reading.shown_since.get_or_insert_with(Instant::now).elapsed() < SHOWN_FOR;
        if is_shown {
            return Arc::new(Observation { past, ..(*observation).clone() });
        }
        if reading.stages.has_changed().is_err() && !reading.stages.borrow().has_changed() {
            *self = Self::new(false);
        }
        observation
    }
}

fn start(session: Arc<Session>, topics: Vec<String>) -> Box<Background> {
    let (sender, stages) = watch::channel(None);
    let (mut task, names) = (JoinSet::new(), topics.clone());
    // After a failure the subscriber keeps the stages that it got, and learns the rest by watching.
    task.spawn(async move { drop(past::read(&session, &names, &sender).await) });
    Box::new(Background { topics, stages, shown_since: None, _task: task })
}
