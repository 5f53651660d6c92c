//! Names a workload, whichever version of its API a reference uses.

use std::fmt;

use crate::api::TargetRef;
use crate::controller::api_server::Name;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TargetKey {
    pub name: Name,
    pub group: String,
    pub kind: String,
}

impl TargetKey {
    pub fn new(name: Name, api_version: &str, kind: &str) -> Self {
        let group = api_version.rsplit_once('/').map_or("", |(group, _)| group);
        Self { name, group: group.into(), kind: kind.into() }
    }

    pub fn of(namespace: &str, target: &TargetRef) -> Self {
        Self::new((namespace.into(), target.name.clone()), &target.api_version, &target.kind)
    }
}

impl fmt::Display for TargetKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.name.1)
    }
}
