//! The new pod in every slot that a step chose must be available. An approval does not open this gate.

use super::gate::Gate;
use crate::release::progress::Progress;

pub(super) fn gate(progress: &Progress<'_>) -> Gate {
    match progress.counts().unsettled {
        0 => Gate::Open,
        _ => {
            let [_, new] = progress.release().pod_words();
            Gate::wait_for_cluster(format!(
                "the gate stays shut until the {new} pods are available"
            ))
        }
    }
}
