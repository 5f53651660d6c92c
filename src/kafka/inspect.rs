//! Reads groups once, as Kafka's own ConsumerGroupCommand does.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::future::join_all;

use super::budget::Budget;
use super::classic;
use super::connection::Connection;
use super::group::{Freshness, GroupReader};
use super::history::{self, TopicHistory};
use super::intervals::{PollHints, Urgency};
use super::limits::HISTORY_REQUESTS_A_SECOND;
use super::messages::{Description, Listing};
use super::query::check_group;
use super::selection::Selection;
use super::session::{Purpose, Session};
use super::timestamps::Timestamps;
use crate::lock::lock;
use crate::scaling::{Problem, Reading, Time};

/// Its observations hold every topic that is assigned or has commits. Dropping it does not block.
pub struct Inspector {
    session: Arc<Session>,
    /// What the latest listing showed of its groups, for the next reading.
    described: Mutex<HashMap<String, Description>>,
    is_thorough: bool,
}

impl Inspector {
    /// `group` is one that will be read, if any is known yet.
    pub async fn connect(connection: &Connection, group: Option<&str>) -> Result<Self, Problem> {
        let group = group.unwrap_or("cgscaler");
        check_group(group)?;
        let session =
            Session::open(connection, group, Purpose::Inspect, Budget::new(HISTORY_REQUESTS_A_SECOND))
                .await?;
        session.brokers.reachable().await?;
        Ok(Self { session, described: Mutex::default(), is_thorough: false })
    }

    /// Also reads what Kafka's own tool does not show, at the cost of more requests: how long records have
    /// waited, where transactions are open, and each member's subscription and tasks.
    pub fn thorough(self) -> Self {
        Self { is_thorough: true, ..self }
    }

    /// Each partition's log end at each of `times`, which must be in rising order, for each of `topics`.
    ///
    /// A request for over 50 partitions counts as several. `progress` gets the share that is done.
    pub async fn history(
        &self,
        topics: &[String],
        times: &[Time],
        requests_a_second: u32,
        progress: impl Fn(f64),
    ) -> Vec<Result<TopicHistory, Problem>> {
        let timestamps = Timestamps::new(self.session.brokers.clone(), Some(Budget::new(requests_a_second)));
        history::read_topics(&self.session, &timestamps, topics, times, progress).await
    }

    /// The sorted names of all consumer groups that the credential may describe.
    pub async fn groups(&self) -> Result<Vec<String>, Problem> {
        let brokers = &self.session.brokers;
        let listing = brokers.client.list(Listing::Groups, |event| event.groups());
        let (groups, raw) = tokio::join!(listing, brokers.client.raw_groups(None));
        *lock(&self.described) = classic::descriptions(raw.unwrap_or_default());
        let mut groups = groups.map_err(|_| brokers.explain("a broker did not list its groups"))?;
        groups.sort();
        groups.dedup();
        Ok(groups)
    }

    /// One reading for each of `groups`, in their order. It may be called again for newer ones.
    pub async fn read(&self, groups: &[String]) -> Vec<Reading> {
        // Many groups share requests for log ends, but wait for each other less than a fleet's do.
        self.session.intervals.groups.store(groups.len() / 4, Relaxed);
        let mut described = std::mem::take(&mut *lock(&self.described));
        join_all(groups.iter().map(|group| self.read_group(group, described.remove(group)))).await
    }

    async fn read_group(&self, group: &str, described: Option<Description>) -> Reading {
        check_group(group)?;
        let hints = PollHints { urgency: Urgency::Urgent, ..PollHints::default() };
        let freshness = Freshness { members: Duration::MAX, hints, hurried: false };
        let patience = self.is_thorough.then_some(Duration::from_secs(60));
        let mut reader =
            GroupReader::new(self.session.clone(), group.to_owned(), Selection::everything(), patience);
        if let Some(description) = described {
            reader.take_description(description);
        }
        reader.read(freshness).await
    }
}
