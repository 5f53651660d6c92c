//! What a scan found, as `-o json` prints it. What is unknown is null.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::Serialize;

use super::autoscalers::Autoscaler;
use super::inventory::WorkloadName;
use super::requests::Requests;
use crate::cli::plot::Run;
use crate::cli::replay::Step;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Scan {
    pub time: Time,
    /// Such as `namespace shop`.
    #[serde(skip)]
    pub place: String,
    pub late_after_seconds: u64,
    /// The most wasteful first.
    pub workloads: Vec<Finding>,
    pub total: Total,
    /// Groups with candidates, of which none is certain.
    pub ambiguous: Vec<Leftover>,
    /// Groups without one, or that could not be read.
    pub unmatched: Vec<Leftover>,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    #[serde(flatten)]
    pub workload: WorkloadName,
    /// The one that can occupy the most pods first.
    pub groups: Vec<String>,
    pub matched_by: BTreeSet<String>,
    pub pods: u32,
    pub partitions: Option<u32>,
    pub cap: Option<u32>,
    pub cap_message: Option<String>,
    /// It can be more than `idle_pods` names, where members cannot be told apart.
    pub idle: Option<u32>,
    pub idle_pods: Vec<String>,
    pub idle_requests: Requests,
    pub lag: Option<u64>,
    pub delay_seconds: Option<f64>,
    pub autoscalers: Vec<Autoscaler>,
    #[serde(skip)]
    pub sees_autoscalers: bool,
    pub notes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replay: Option<Replay>,
    #[serde(skip)]
    pub members_per_pod: u32,
    /// The index of its group, if a replay of that alone says what the workload needs.
    #[serde(skip)]
    pub only_group: Option<usize>,
    /// As its pods name them.
    #[serde(skip)]
    pub brokers: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Replay {
    pub duration_seconds: u64,
    pub pod_capacity: f64,
    pub pod_capacity_from: SpeedSource,
    /// At today's size.
    pub today: Outcome,
    pub scaler: Outcome,
    pub saved_pod_hours: f64,
    pub saving_is_lower_bound: bool,
    pub traffic: Vec<Step>,
    /// The scaler's, then that of today's size.
    #[serde(skip)]
    pub runs: Vec<Run>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum SpeedSource {
    Status,
    Flag,
    /// What the group was seen to handle. A pod may be much faster.
    Seen,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    pub pod_hours: f64,
    pub late_percent: f64,
    pub rescales: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Total {
    pub workloads: usize,
    pub pods: u32,
    pub idle: u32,
    pub idle_requests: Requests,
}

impl Total {
    pub fn of(findings: &[Finding]) -> Self {
        Self {
            workloads: findings.len(),
            pods: findings.iter().map(|finding| finding.pods).sum(),
            idle: findings.iter().filter_map(|finding| finding.idle).sum(),
            idle_requests: findings.iter().map(|finding| finding.idle_requests).sum(),
        }
    }
}

#[derive(Serialize)]
pub struct Leftover {
    pub group: String,
    pub members: Option<usize>,
    pub reason: String,
    pub candidates: Vec<WorkloadName>,
}
