//! How long a worker gathers changes between two passes.

use std::time::Duration;

use crate::objects::{Revision, Store};

const REST_FACTOR: u32 = 20;
const LONGEST_REST: Duration = Duration::from_millis(200);
const REST_PER_AWAITED_POD: Duration = Duration::from_millis(4);
const REST_WAIVED: Duration = Duration::from_millis(5);

/// Between passes, a worker gathers changes for 20 times as long as planning took, up to 200 ms, less 5 ms. Planning
/// that takes 2 ms gives a rest of 35 ms. This limits a large fleet's share of a core, and does not delay a small one.
#[derive(Default)]
pub(super) struct Rest {
    planning: Duration,
}

impl Rest {
    pub fn after(&mut self, planning: Duration) -> Duration {
        // Use the faster of the last two passes. One slow pass may mean only that the process had to wait for a core.
        let usual = planning.min(std::mem::replace(&mut self.planning, planning));
        (usual * REST_FACTOR)
            .min(LONGEST_REST)
            .saturating_sub(REST_WAIVED)
    }
}

/// How long to rest after resizing a ReplicaSet: 4 ms for each pod that is not yet available, up to 400 ms,
/// less 5 ms. With 10 such pods, the rest is 35 ms.
///
/// Each resize makes Kubernetes go through all of a Deployment's pods. While many pods are still starting,
/// waiting loses no time, and lets one resize cover several pods.
pub(super) fn after_resize(revisions: &Store<Revision>) -> Duration {
    let sizes = revisions
        .iter()
        .filter_map(|revision| revision.size.as_ref());
    let awaited: usize = sizes
        .map(|size| size.replicas.saturating_sub(size.available))
        .sum();
    let rest = REST_PER_AWAITED_POD.saturating_mul(awaited.try_into().unwrap_or(u32::MAX));
    rest.min(LONGEST_REST * 2).saturating_sub(REST_WAIVED)
}

#[cfg(test)]
mod tests {

    use crate::objects::Size;

    use super::*;

    #[test]
    fn a_resize_earns_a_rest_only_while_several_pods_are_awaited() {
        let rest = |available| {
            let size = Some(Size {
                replicas: 1000,
                available,
                of_total: None,
            });
            after_resize(
                &[Revision {
                    size,
                    ..Revision::default()
                }]
                .into_iter()
                .collect(),
            )
            .as_millis()
        };
        assert_eq!([1001, 999, 990, 0].map(rest), [0, 0, 35, 395]);
    }

    #[test]
    fn only_planning_that_is_slow_twice_running_earns_a_rest() {
        let mut rest = Rest::default();
        let rests = [100, 9_000, 100, 2_000, 2_000, 50_000, 50_000]
            .map(|micros| rest.after(Duration::from_micros(micros)).as_millis());
        assert_eq!(rests, [0, 0, 0, 0, 35, 35, 200 - 5]);
    }
}
