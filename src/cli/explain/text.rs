//! A scaler's status, for people.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;

use crate::api::{ConsumerGroupScaler, Mode, Spec, Status};
use crate::cli::output::{Sheet, advice, advised, goal, schedule, seconds, table};
use crate::clock;
use crate::scaling::{count, grouped, rate};

pub fn text(scaler: &ConsumerGroupScaler) -> String {
    let (spec, target) = (&scaler.spec, &scaler.spec.scale_target_ref);
    let mut sheet = Sheet::default();
    sheet.add("Scaler", [format!("{}/{}", scaler.namespace().unwrap_or_default(), scaler.name_any())]);
    sheet.add("Target", [format!("{} {}", target.kind, target.name)]);
    sheet.list("Group", spec.groups().cloned().map(Some));
    let range = match spec.max_replicas {
        Some(max) => format!("on {} to {}", spec.min_replicas, count(max, "pod")),
        None => format!("on at least {}", count(spec.min_replicas, "pod")),
    };
    let awake = spec.min_awake_replicas.map(|floor| format!("at least {floor} while awake"));
    sheet.list("Goal", [spec.policy().ok().map(|policy| goal(policy.goal)), Some(range), awake]);
    schedules(&mut sheet, spec);
    if spec.mode == Mode::Observe {
        sheet.add("Mode", ["Observe: it decides but never scales".into()]);
    }
    match &scaler.status {
        Some(status) => {
            if status.observed_generation < scaler.metadata.generation {
                sheet.add(
                    "Warning",
                    ["what follows answers an older spec; if that lasts, check that the operator runs"
                        .into()],
                );
            }
            decision(&mut sheet, status);
            outlook(&mut sheet, status);
            numbers(&mut sheet, status);
            rescales(&mut sheet, status);
        }
        None => sheet
            .add("Decision", ["none yet: check that the operator runs, and watches this namespace".into()]),
    }
    sheet.text()
}

fn schedules(sheet: &mut Sheet, spec: &Spec) {
    let parsed = spec.policy().map(|policy| policy.schedules).unwrap_or_default();
    let lines = spec.schedules.iter().enumerate().map(|(index, it)| {
        let is_open = parsed.get(index).is_some_and(|parsed| parsed.floor(clock::now()).is_some());
        schedule(it) + if is_open { ", in force now" } else { "" }
    });
    sheet.add("Schedules", lines);
}

fn outlook(sheet: &mut Sheet, status: &Status) {
    let Some(outlook) = &status.outlook else { return };
    sheet.add(
        "Next rise",
        outlook.rise.iter().map(|rise| {
            let wait = rise.time.0.duration_since(Timestamp::now()).as_secs_f64();
            let when = if wait > 0.0 { format!("in {}", seconds(wait)) } else { ago(&rise.time) };
            format!("{when}, to {}: {}", rate(rise.rate), rise.message)
        }),
    );
    let reserve = outlook.reserve.iter();
    sheet.add(
        "Reserve",
        reserve.map(|reserve| format!("{}: {}", count(reserve.replicas, "pod"), reserve.message)),
    );
}

fn decision(sheet: &mut Sheet, status: &Status) {
    sheet.add(
        "On time",
        status.condition("OnTime").map(|condition| match condition.status.as_str() {
            "True" => format!("yes: {}", condition.message),
            "False" => format!("NO, since {}: {}", ago(&condition.last_transition_time), condition.message),
            _ => format!("unknown: {}", condition.message),
        }),
    );
    let pods = match (status.current_replicas, status.desired_replicas) {
        (Some(current), Some(desired)) if current != desired => {
            format!("{}, from {current}", count(desired, "pod"))
        }
        (_, Some(desired)) => count(desired, "pod"),
        (_, None) => "no count".into(),
    };
    let (reason, message) =
        (status.reason.as_deref().unwrap_or("Unknown"), status.message.as_deref().unwrap_or_default());
    sheet.add("Decision", [format!("{pods}. {reason}: {message}")]);
    let demand = status.demand.as_ref().filter(|demand| demand.message != message);
    sheet.add(
        "Demand",
        demand.map(|demand| {
            format!("{}. {}: {}", count(demand.replicas, "pod"), demand.reason, demand.message)
        }),
    );
    let why = status.cap_message.as_deref().unwrap_or_default();
    sheet.add("Cap", status.cap.map(|cap| format!("{}: {why}", count(cap, "pod"))));

    let with = |type_, value| status.condition(type_).filter(|condition| condition.status == value);
    match with("ScalingLimited", "True") {
        Some(limit) => sheet.add("Limit", advised(&limit.reason, &limit.message)),
        None => sheet.add("Limit", with("ScalingLimited", "False").map(|_| "none binds".into())),
    }
    let mut problems =
        Vec::from_iter(with("Ready", "False").into_iter().chain(with("ScalingActive", "False")));
    problems.dedup_by_key(|condition| &condition.reason);
    for problem in problems.into_iter().filter(|problem| advice(&problem.reason).is_some()) {
        sheet.add("Problem", advised(&problem.reason, &problem.message));
    }
    for found in &status.diagnoses {
        sheet.add("Diagnosis", advised(&found.reason, &found.message));
    }
}

fn numbers(sheet: &mut Sheet, status: &Status) {
    sheet.list(
        "Traffic",
        [
            status.arrival_rate.map(|arriving| format!("{} arriving", rate(arriving))),
            status.expected_rate.map(|expected| format!("{} expected", rate(expected))),
            status.consumption_rate.map(|consumed| format!("{} consumed", rate(consumed))),
            status.lag.map(|lag| format!("lag {}", grouped(lag))),
            status.delay_seconds.map(|delay| format!("delay {}", seconds(delay))),
        ],
    );
    let main = status.learned.as_ref().and_then(|learned| learned.groups.first());
    sheet.list(
        "Consumers",
        [
            status.members.map(|members| count(members, "member")),
            status.idle_members.map(|idle| format!("{idle} idle")),
            status.partitions.map(|partitions| count(partitions, "partition")),
            main.and_then(|group| group.assignor.as_ref()).map(|assignor| format!("assignor {assignor}")),
        ],
    );
    sheet.list(
        "Learned",
        [
            status.pod_capacity.map(|capacity| format!("a pod handles {}", rate(capacity))),
            main.and_then(|group| group.consumers_per_pod)
                .map(|members| format!("{} in each pod", count(members, "member"))),
            main.and_then(|group| group.startup_seconds)
                .map(|time| format!("start-up takes {}", seconds(time))),
            main.and_then(|group| group.rebalance_seconds)
                .map(|time| format!("a rebalance takes {}", seconds(time))),
        ],
    );
    sheet.add("Updated", status.update_time.as_ref().map(ago));
}

fn rescales(sheet: &mut Sheet, status: &Status) {
    let rows = status.rescales.iter().map(|rescale| {
        let why = format!("{}: {}", rescale.reason, rescale.message);
        [ago(&rescale.time), format!("{} to {}", rescale.from, rescale.to), why]
    });
    let lines = table("", rows);
    sheet.add("Rescales", lines.lines().chain(lines.is_empty().then_some("none")).map(Into::into));
}

fn ago(time: &Time) -> String {
    format!("{} ago", seconds(Timestamp::now().duration_since(time.0).as_secs_f64()))
}
