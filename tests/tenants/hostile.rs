//! The tenants, each with the refusal that it must get. All their servers belong to this test.

use std::time::Duration;

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use harness::kafka::relay::{Answer, DESCRIBE_GROUPS, METADATA, Relay, Route, position};
use harness::kafka::{Kafka, unique};
use harness::kubernetes::{Namespace, merged, until};
use serde_json::{Value, json};
use tokio::net::TcpSocket;

pub struct Tenants {
    route: Route,
    odd: Namespace,
    greedy: Namespace,
    scattered: Namespace,
    relays: Vec<Relay>,
    /// Bound and not listening, so that they refuse connections.
    closed: Vec<TcpSocket>,
}

impl Tenants {
    pub async fn new(route: &Route) -> Result<Self> {
        cgscaler::kafka::raise_descriptor_limit();
        let (odd, greedy, scattered) =
            tokio::try_join!(Namespace::new("odd"), Namespace::new("greedy"), Namespace::new("scattered"))?;
        Ok(Self { route: route.clone(), odd, greedy, scattered, relays: Vec::new(), closed: Vec::new() })
    }

    pub fn namespaces(&self) -> String {
        [&self.odd, &self.greedy, &self.scattered].map(|ns| ns.name.as_str()).join(",")
    }

    /// Returns once each scaler has shown its refusal.
    pub async fn misbehave(&mut self) -> Result<()> {
        let (kafka, group, route) = (Kafka::sandbox()?, unique("hostile"), self.route.clone());
        kafka.set_commits(&group, &kafka.topic("hostile", 1).await?, &[0]).await?;
        let real = route.address(route.port);

        let renamed = self.keep(Relay::start(&route, rename_group).await?);
        let emptied = self.keep(Relay::start(&route, list_no_group).await?);
        let crowded = self.keep(Relay::start(&route, list_3000_brokers(route.clone())).await?);
        let mut huge = Vec::new();
        for _ in 0..16 {
            huge.push(self.keep(Relay::endless_frame(&route, 95_000_000).await?));
        }
        let at = |servers: &[String]| json!({"consumerGroup": group, "kafka": {"bootstrapServers": servers}});
        let pattern =
            |pattern: String| merged(at(std::slice::from_ref(&real)), json!({"topicPattern": pattern}));
        let mut odd = vec![
            ("renamed", at(&[renamed])),
            ("emptied", at(&[emptied])),
            ("crowded", at(&[crowded])),
            ("huge", at(&huge)),
            ("vast-pattern", pattern(r"(\w{1,200}){1,200}".into())),
        ];
        odd.extend((0..100).map(|index| ("pattern", pattern(format!(r"\w{{1,200}}-n{index}")))));
        for _ in 0..10 {
            odd.push(("wide", at(&self.closed_ports(64)?)));
        }
        // Each frame is within the limit, and all together are past the container's.
        let mut greedy = Vec::new();
        for _ in 0..32 {
            greedy.push(("frames", at(&[self.keep(Relay::endless_frame(&route, 33_000_000).await?)])));
        }
        let scattered = self.closed_ports(300)?.into_iter().map(|server| ("away", at(&[server]))).collect();
        tokio::try_join!(
            create(&self.odd, odd),
            create(&self.greedy, greedy),
            create(&self.scattered, scattered)
        )?;

        tokio::try_join!(
            until_refused(
                &self.odd,
                &[
                    ("renamed", 1, "ReaderFailed", "crashed with signal"),
                    ("emptied", 1, "ReaderFailed", "crashed with signal"),
                    ("crowded", 1, "LimitExceeded", "500"),
                    ("huge", 1, "LimitExceeded", "larger than the limit of 32 MiB"),
                    ("vast-pattern", 1, "InvalidSpec", "limit of 256 KiB"),
                    ("pattern", 100, "TopicNotFound", "matches"),
                    ("wide", 10, "BrokersUnreachable", "refuse connections"),
                ],
            ),
            until_refused(&self.greedy, &[("frames", 1, "LimitExceeded", "took the most memory")]),
            until_refused(
                &self.scattered,
                &[
                    ("away", 32, "BrokersUnreachable", "refuse"),
                    ("away", 268, "LimitExceeded", "32 Kafka clusters")
                ],
            ),
        )
        .map(drop)
    }

    fn keep(&mut self, relay: Relay) -> String {
        self.relays.push_mut(relay).address.clone()
    }

    fn closed_ports(&mut self, count: usize) -> Result<Vec<String>> {
        let port = |_| {
            let socket = self.closed.push_mut(TcpSocket::new_v4()?);
            socket.bind((self.route.ip, 0).into())?;
            Ok(self.route.address(socket.local_addr()?.port()))
        };
        (0..count).map(port).collect()
    }
}

/// Scalers in `Observe` mode may share one target.
async fn create(ns: &Namespace, scalers: Vec<(&str, Value)>) -> Result<()> {
    ns.deployment("worker", 1).await?;
    let manifests = scalers.into_iter().enumerate().map(|(index, (kind, spec))| {
        ns.create(json!({
            "apiVersion": "cgscaler.io/v1alpha1", "kind": "ConsumerGroupScaler",
            "metadata": {"name": format!("{kind}.{index}")},
            "spec": merged(json!({"scaleTargetRef": {"name": "worker"}, "mode": "Observe"}), spec),
        }))
    });
    stream::iter(manifests).buffer_unordered(8).try_for_each(async |_| Ok(())).await
}

/// Each row is a kind of scaler, how many of them must be not Ready, for what reason and with what words.
async fn until_refused(ns: &Namespace, rows: &[(&str, usize, &str, &str)]) -> Result<()> {
    let (api, mut left, mut seen) =
        (ns.api("cgscaler.io/v1alpha1", "ConsumerGroupScaler"), rows.to_vec(), Vec::new());
    let start = std::time::Instant::now();
    let all_shown = async || {
        tokio::time::sleep(Duration::from_secs(2)).await;
        let ready = |scaler: kube::api::DynamicObject| {
            let mut conditions = scaler.data["status"]["conditions"].as_array()?.iter();
            let ready = conditions.find(|it| it["type"] == "Ready" && it["status"] == "False")?;
            Some((scaler.metadata.name?, ready["reason"].to_string(), ready["message"].to_string()))
        };
        seen = api.list(&Default::default()).await?.into_iter().filter_map(ready).collect();
        left.retain(|&(kind, count, reason, words)| {
            let fits = |it: &&(String, String, String)| {
                it.0.starts_with(&format!("{kind}.")) && it.1.contains(reason) && it.2.contains(words)
            };
            let is_missing = seen.iter().filter(fits).count() < count;
            if !is_missing {
                println!("{:>4.0?} {count} {kind}: {reason}", start.elapsed());
            }
            is_missing
        });
        Ok(left.is_empty().then_some(()))
    };
    let outcome = until("each refusal", all_shown).await;
    seen.dedup_by_key(|it| (it.0.split('.').next().map(str::to_owned), it.1.clone()));
    outcome.with_context(|| format!("missing: {left:?}\nseen: {seen:#?}"))
}

fn rename_group(answer: &mut Answer) {
    if let Some(at) = position(&answer.bytes, b"hostile").filter(|_| answer.api_key == DESCRIBE_GROUPS) {
        answer.bytes[at] = b'X';
    }
}

fn list_no_group(answer: &mut Answer) {
    if answer.api_key == DESCRIBE_GROUPS {
        // After the header and the throttle time: an empty array, and no tagged fields.
        answer.bytes.splice(9.., [1, 0]);
    }
}

/// Each of them is the relay itself, under another id.
fn list_3000_brokers(route: Route) -> impl Fn(&mut Answer) {
    // After the header and the throttle time come the count, and each broker's id, address, rack and tags.
    const COUNT_AT: usize = 9;
    move |answer| {
        if answer.api_key == METADATA && answer.addresses_end == COUNT_AT + 6 + route.encoded(0).len() {
            let broker = answer.bytes[COUNT_AT + 5..answer.addresses_end + 2].to_vec();
            let others = (2..=3000u32).flat_map(|id| [&id.to_be_bytes()[..], &broker].concat());
            // One more than the count, as a varint.
            let count = [(3001 % 128) as u8 | 0x80, (3001 / 128) as u8];
            answer.bytes.splice(COUNT_AT..=COUNT_AT, count.into_iter().chain(others));
        }
    }
}
