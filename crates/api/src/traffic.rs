//! Sending a share of the requests to the new pods, in OpenKruise's field names.

#[cfg(feature = "crd")]
use schemars::JsonSchema;

use serde::{Deserialize, Serialize};

use crate::span::Span;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct TrafficRouting {
    /// The Service that selects the workload's pods. It is never edited.
    #[cfg_attr(
        feature = "crd",
        schemars(
            length(min = 1, max = 63),
            regex(pattern = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$")
        )
    )]
    pub service: String,
    /// How long the proxy takes to follow a change. The default is 3, or 5 with an Ingress.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "crd", schemars(range(max = 3600)))]
    pub grace_period_seconds: Option<u32>,
    /// An Ingress whose controller knows ingress-nginx's canary annotations.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ingress: Option<IngressRouting>,
    /// An HTTPRoute of the Gateway API.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gateway: Option<GatewayRouting>,
}

impl TrafficRouting {
    pub fn grace(&self) -> Span {
        // ingress-nginx can take 4.3 s.
        let default = if self.ingress.is_some() { 5 } else { 3 };
        Span::seconds(self.grace_period_seconds.unwrap_or(default).into())
    }

    /// Whether both name the same objects.
    pub fn is_through(&self, other: &Self) -> bool {
        let ingress = |it: &Self| it.ingress.as_ref().map(|ingress| ingress.name.clone());
        (&self.service, &self.gateway, ingress(self))
            == (&other.service, &other.gateway, ingress(other))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct IngressRouting {
    /// Only nginx, which is the default.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "crd", schemars(length(max = 63)))]
    pub class_type: Option<String>,
    /// The Ingress, in this namespace.
    #[cfg_attr(
        feature = "crd",
        schemars(
            length(min = 1, max = 253),
            regex(pattern = r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$")
        )
    )]
    pub name: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct GatewayRouting {
    /// The HTTPRoute, in this namespace.
    #[cfg_attr(
        feature = "crd",
        schemars(
            length(min = 1, max = 253),
            regex(pattern = r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$")
        )
    )]
    pub http_route_name: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
pub struct RequestMatch {
    /// The headers that a request must all have.
    #[cfg_attr(feature = "crd", schemars(length(min = 1, max = 16)))]
    #[cfg_attr(feature = "crd", schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"])))]
    pub headers: Vec<HeaderMatch>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
pub struct HeaderMatch {
    /// Exact, the default, or RegularExpression.
    #[serde(rename = "type", default)]
    pub kind: HeaderMatchKind,
    /// The header's name. For an Ingress, canary-by-cookie matches the cookie that value names.
    #[cfg_attr(
        feature = "crd",
        schemars(length(min = 1, max = 256), regex(pattern = r"^[-A-Za-z0-9_.]+$"))
    )]
    pub name: String,
    /// The header's value, or a regular expression for it.
    #[cfg_attr(feature = "crd", schemars(length(min = 1, max = 1024)))]
    pub value: String,
}

impl HeaderMatch {
    /// Whether an Ingress takes it for a cookie.
    pub fn is_cookie(&self) -> bool {
        self.name == "canary-by-cookie"
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
pub enum HeaderMatchKind {
    #[default]
    Exact,
    RegularExpression,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
pub struct TrafficStatus {
    /// The routing that is in use. It is stored before its route is touched, and until that is restored.
    pub routing: TrafficRouting,
    /// What the new pods get, as of the last change that the proxy has had time to follow.
    pub canary: String,
}
