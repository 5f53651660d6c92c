//! Which scaler. One that is deleted and made again has another `uid`, and inherits nothing.

use std::fmt;

use k8s_openapi::jiff::Timestamp;
use kube::api::ApiResource;

use crate::api::ConsumerGroupScaler;
use crate::controller::api_server::Name;

#[derive(Clone)]
pub struct ScalerId {
    pub name: Name,
    pub uid: String,
    pub created: Option<Timestamp>,
}

impl ScalerId {
    pub fn resource() -> ApiResource {
        ApiResource::erase::<ConsumerGroupScaler>(&())
    }
}

impl fmt::Display for ScalerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.name.0, self.name.1)
    }
}
