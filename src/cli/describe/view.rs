//! What `describe` prints.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::Serialize;

use super::follow::Flow;
use crate::api::timestamp;
use crate::cli::brokers::{problem, still_read};
use crate::cli::output::{headed, or_dash, table};
use crate::clock;
use crate::scaling::{Commit, GroupState, Observation, Protocol, Reading, count, grouped, useful_members};

const HEADINGS: [&str; 9] = [
    "GROUP",
    "TOPIC",
    "PARTITION",
    "CURRENT-OFFSET",
    "LOG-END-OFFSET",
    "LAG",
    "CONSUMER-ID",
    "HOST",
    "CLIENT-ID",
];

#[derive(Serialize)]
pub struct Snapshot<'a> {
    pub time: Time,
    groups: Vec<GroupView<'a>>,
}

/// What is unknown is null.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct GroupView<'a> {
    group: &'a str,
    /// Why it was not read, or not whole.
    error: Option<&'a str>,
    state: Option<&'static str>,
    protocol: Option<&'static str>,
    assignor: Option<&'a str>,
    lag: Option<u64>,
    members: Option<usize>,
    idle_members: Vec<Idle<'a>>,
    useful_members: Option<u32>,
    useful_members_message: Option<String>,
    #[serde(flatten)]
    flow: Option<Flow>,
    partitions: Vec<Row<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Idle<'a> {
    consumer_id: &'a str,
    host: &'a str,
    client_id: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row<'a> {
    topic: &'a str,
    partition: usize,
    current_offset: Option<u64>,
    log_end_offset: Option<u64>,
    /// Where an open transaction begins. `read_committed` consumers cannot read past it.
    last_stable_offset: Option<u64>,
    /// As in Kafka's tool, a commit past the log end makes it negative.
    lag: Option<i64>,
    consumer_id: Option<&'a str>,
    host: Option<&'a str>,
    client_id: Option<&'a str>,
}

/// As in Kafka's tool, the partitions that have an owner or a commit.
fn rows(observation: &Observation) -> Vec<Row<'_>> {
    let all = observation
        .topics
        .iter()
        .flat_map(|topic| topic.partitions.iter().enumerate().map(move |each| (topic, each)));
    all.filter(|(_, (_, partition))| partition.owner.is_some() || partition.commit != Commit::Missing)
        .map(|(topic, (number, partition))| {
            let owner = partition.owner.and_then(|index| observation.members().get(index as usize));
            let commit = partition.commit.offset();
            Row {
                topic: &topic.name,
                partition: number,
                current_offset: commit,
                log_end_offset: partition.log_end,
                last_stable_offset: partition.stable_end,
                lag: partition.log_end.zip(commit).and_then(|(end, commit)| end.checked_signed_diff(commit)),
                consumer_id: owner.map(|member| member.id.as_str()),
                host: owner.map(|member| member.host.as_str()),
                client_id: owner.map(|member| member.client_id.as_str()),
            }
        })
        .collect()
}

impl<'a> GroupView<'a> {
    pub fn new(group: &'a str, reading: &'a Reading) -> Self {
        let error = problem(reading).map(|problem| problem.message.as_str());
        let Ok(observation) = reading else { return Self { group, error, ..Self::default() } };
        let membership = observation.membership.as_ref();
        let partitions = rows(observation);
        let lags = partitions.iter().filter_map(|row| row.lag).map(|lag| lag.max(0).unsigned_abs());
        let idle = observation.members().iter().filter(|member| member.assigned == 0);
        let current = still_read(observation);
        let useful = (!current.topics.is_empty() && error.is_none()).then(|| useful_members(&current));
        Self {
            group,
            error,
            state: membership.map(|membership| match membership.state {
                GroupState::Stable => "Stable",
                GroupState::Rebalancing => "Rebalancing",
                GroupState::Empty | GroupState::NotFound => "Empty",
            }),
            protocol: membership.map(|membership| match membership.protocol {
                Protocol::Classic => "classic",
                Protocol::Consumer => "consumer",
            }),
            assignor: membership
                .map(|membership| membership.assignor.as_str())
                .filter(|name| !name.is_empty()),
            lag: lags.reduce(u64::saturating_add).filter(|_| error.is_none()),
            members: membership.map(|membership| membership.members.len()),
            idle_members: (idle.take(observation.idle_members() as usize))
                .map(|member| Idle {
                    consumer_id: &member.id,
                    host: &member.host,
                    client_id: &member.client_id,
                })
                .collect(),
            useful_members: useful.as_ref().map(|useful| useful.replicas),
            useful_members_message: useful.map(|useful| useful.why.message),
            flow: None,
            partitions,
        }
    }

    pub fn with(self, flow: Flow) -> Self {
        Self { flow: Some(flow), ..self }
    }

    fn details(&self) -> String {
        let rows = self.partitions.iter().map(|row| {
            let [commit, end] = [row.current_offset, row.log_end_offset].map(or_dash);
            let [id, host, client] = [row.consumer_id, row.host, row.client_id].map(or_dash);
            [
                self.group.into(),
                row.topic.into(),
                row.partition.to_string(),
                commit,
                end,
                or_dash(row.lag),
                id,
                host,
                client,
            ]
        });
        let offsets = headed(&HEADINGS, rows);

        let protocol = self.protocol.map(|protocol| format!(" ({protocol} protocol)")).unwrap_or_default();
        let idle =
            self.members.map(|members| format!("{members}, of which {} idle", self.idle_members.len()));
        let useful = self.useful_members.zip(self.useful_members_message.as_ref());
        let mut facts = vec![
            ("State:", or_dash(self.state) + &protocol),
            ("Assignor:", or_dash(self.assignor)),
            ("Total lag:", or_dash(self.lag.map(grouped))),
            ("Members:", or_dash(idle)),
        ];
        let idle = self.idle_members.iter();
        facts.extend(idle.map(|member| {
            ("Idle:", format!("{}  {}  {}", member.consumer_id, member.host, member.client_id))
        }));
        facts.push((
            "Can work:",
            or_dash(useful.map(|(most, why)| format!("{} ({why})", count(most, "consumer")))),
        ));
        facts.extend(self.partitions.iter().filter_map(|row| {
            let (topic, partition, offset) = (row.topic, row.partition, row.last_stable_offset?);
            let fact = format!("{topic}-{partition}: read_committed consumers stop at offset {offset}");
            Some(("Open transaction:", fact))
        }));
        if let Some(flow) = &self.flow {
            facts.extend(["Arriving:", "Consumed:", "Delay:"].into_iter().zip(flow.cells()));
            facts.extend(
                flow.diagnoses
                    .iter()
                    .map(|found| ("Diagnosis:", format!("{}: {}", found.reason, found.message))),
            );
        }
        format!("{offsets}\n{}", table("", facts.iter().map(|(label, fact)| [*label, fact])))
    }

    fn summary(&self) -> Vec<String> {
        let mut cells = vec![
            self.group.to_owned(),
            or_dash(self.state),
            or_dash(self.assignor),
            or_dash(self.members),
            or_dash(self.members.map(|_| self.idle_members.len())),
            or_dash(self.useful_members),
            or_dash(self.lag),
        ];
        cells.extend(self.flow.iter().flat_map(Flow::cells));
        cells
    }
}

impl<'a> Snapshot<'a> {
    pub fn new(groups: Vec<GroupView<'a>>) -> Self {
        Self { time: timestamp(clock::now()), groups }
    }

    pub fn text(&self, details: bool, summary: bool) -> String {
        let read = self
            .groups
            .iter()
            .filter(|view| details && (view.state.is_some() || !view.partitions.is_empty()));
        let mut parts: Vec<_> = read.map(GroupView::details).collect();
        parts.extend(summary.then(|| self.summary()));
        parts.join("\n")
    }

    /// The groups with the most idle consumers come last, where a terminal still shows them.
    fn summary(&self) -> String {
        let mut headings = vec!["GROUP", "STATE", "ASSIGNOR", "MEMBERS", "IDLE", "CAN-WORK", "LAG"];
        if self.groups.iter().any(|view| view.flow.is_some()) {
            headings.extend(["ARRIVING", "CONSUMED", "DELAY"]);
        }
        let mut views: Vec<_> = self.groups.iter().collect();
        views.sort_by_key(|view| view.idle_members.len());
        let idle = views.iter().map(|view| view.idle_members.len() as u64).filter(|&idle| idle > 0);
        format!(
            "{}\n{}, {} with idle consumers, {} idle in all\n",
            headed(&headings, views.iter().map(|view| view.summary())),
            count(views.len() as u64, "group"),
            idle.clone().count(),
            idle.sum::<u64>(),
        )
    }
}
