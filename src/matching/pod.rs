//! What identifies a pod to a broker.

use std::fmt;
use std::net::IpAddr;

use k8s_openapi::api::core::v1::PodStatus;
use serde::Serialize;

/// How a member's pod was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Evidence {
    Address,
    InstanceId,
    ClientId,
    NodeAddress,
}

impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Address => "address",
            Self::InstanceId => "instance id",
            Self::ClientId => "client id",
            Self::NodeAddress => "node address",
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PodIdentity {
    pub name: String,
    pub addresses: Vec<IpAddr>,
    /// What brokers see of a pod with `hostNetwork`, and of any pod behind the node's NAT.
    pub node_addresses: Vec<IpAddr>,
    /// It has succeeded or failed. It runs nothing, and another pod may have its address by now.
    pub has_ended: bool,
}

impl PodIdentity {
    pub fn new(name: impl Into<String>, status: &PodStatus) -> Self {
        let own = status.pod_ips.iter().flatten().map(|it| &it.ip).chain(&status.pod_ip);
        let node = status.host_ips.iter().flatten().map(|it| &it.ip).chain(&status.host_ip);
        Self {
            name: name.into(),
            addresses: distinct(own),
            node_addresses: distinct(node),
            has_ended: matches!(status.phase.as_deref(), Some("Succeeded" | "Failed")),
        }
    }

    /// None for a pod with `hostNetwork`, whose addresses are the node's.
    pub(super) fn own_addresses(&self) -> impl Iterator<Item = IpAddr> {
        let on_host = self.addresses.iter().any(|address| self.node_addresses.contains(address));
        self.addresses.iter().copied().filter(move |_| !on_host)
    }
}

fn distinct<'a>(texts: impl Iterator<Item = &'a String>) -> Vec<IpAddr> {
    let mut addresses: Vec<IpAddr> = texts.filter_map(|text| address(text)).collect();
    addresses.sort_unstable();
    addresses.dedup();
    addresses
}

/// Brokers print an address as Java does: `/10.0.0.7`, `name/10.0.0.7` or `/fe80:0:0:0:0:0:0:1%2`.
pub(super) fn address(host: &str) -> Option<IpAddr> {
    let text = host.rsplit('/').next()?.split('%').next()?.trim_matches(['[', ']']);
    text.parse().ok().map(|address: IpAddr| address.to_canonical())
}
