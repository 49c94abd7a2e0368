//! A loan is a DaemonSet's pod whose controlling owner is the Rollout for a time, so that Kubernetes starts a new
//! pod beside it.

use std::collections::HashMap;

use crate::objects::{Pod, Store};

#[derive(Debug, Clone, Copy)]
pub struct Loan<'a> {
    pub pod: &'a Pod,
    /// A ready pod of the same DaemonSet on the same node.
    pub ready_beside: Option<&'a Pod>,
}

impl<'a> Loan<'a> {
    /// A loan for each pod in `lent`. The ready pod beside each is looked for in `pods`.
    pub fn all(lent: Vec<&'a Pod>, pods: &'a Store<Pod>) -> Vec<Self> {
        if lent.is_empty() {
            return Vec::new();
        }
        let place = |pod: &'a Pod| (&pod.node, &pod.owner);
        let ready =
            |pod: &&Pod| pod.lent_to.is_none() && !pod.terminating && pod.ready_since.is_some();
        let ready: HashMap<_, _> = pods
            .iter()
            .filter(ready)
            .map(|pod| (place(pod), pod))
            .collect();
        let loan = |pod| Self {
            pod,
            ready_beside: ready.get(&place(pod)).copied(),
        };
        lent.into_iter().map(loan).collect()
    }
}
