//! Which Rollout manages each workload. If several name the same workload, the oldest hand-written one does.

use std::collections::HashMap;
use std::sync::Arc;

use tranche_api::Rollout;

#[derive(Debug, Clone)]
pub struct Assignment {
    pub rollout: Arc<Rollout>,
    /// The name of the Rollout that manages the workload instead of `rollout`, if there is one.
    pub rival: Option<String>,
    /// A policy's Rollout that `rollout` is taking over from, until `rollout` has a status of its own.
    pub outgoing: Option<Arc<Rollout>>,
}

impl Assignment {
    /// Takes a later version of the Rollout, and says so, unless the other Rollouts have to be looked at first.
    pub fn renew(&mut self, rollout: &Arc<Rollout>) -> bool {
        let stands_alone = self.rival.is_none()
            && self.outgoing.is_none()
            && self.rollout.spec.workload_ref == rollout.spec.workload_ref
            && self.rollout.spec.after == rollout.spec.after
            && self.rollout.policy() == rollout.policy();
        if stands_alone {
            self.rollout = rollout.clone();
        }
        stands_alone
    }

    /// Whether this tells a worker nothing that `known` did not.
    pub fn repeats(&self, known: &Self) -> bool {
        Arc::ptr_eq(&self.rollout, &known.rollout)
            && self.rival == known.rival
            && self.outgoing.as_ref().map(Arc::as_ptr) == known.outgoing.as_ref().map(Arc::as_ptr)
    }
}

/// The assignment of each of these Rollouts, in their order.
pub fn assignments<'a>(
    rollouts: impl Iterator<Item = &'a Arc<Rollout>> + Clone,
) -> Vec<Assignment> {
    let workload = |rollout: &'a Rollout| (&rollout.metadata.namespace, &rollout.spec.workload_ref);
    let mut rulers = HashMap::<_, &Rollout>::new();
    let mut kept = HashMap::new();
    for rollout in rollouts.clone() {
        kept.extend(rollout.policy().map(|_| (workload(rollout), rollout)));
        let ruler = rulers.entry(workload(rollout)).or_insert(rollout);
        if rollout.outranks(ruler) {
            *ruler = rollout;
        }
    }
    let assign = |rollout: &'a Arc<Rollout>| {
        let ruler = rulers
            .get(&workload(rollout))
            .map(|ruler| &ruler.metadata.name);
        Assignment {
            rollout: rollout.clone(),
            rival: ruler
                .filter(|name| **name != rollout.metadata.name)
                .cloned(),
            outgoing: (rollout.status.workload_uid.is_empty() && rollout.policy().is_none())
                .then(|| kept.get(&workload(rollout)).copied().cloned())
                .flatten(),
        }
    };
    rollouts.map(assign).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_rollout_that_stands_alone_is_renewed_without_a_look_at_the_others() {
        type Edit = fn(&mut Assignment, &mut Rollout);
        let edits: [(Edit, bool); 5] = [
            (|_, later| later.spec.disabled = true, true),
            (|_, later| later.spec.after = vec!["other".into()], false),
            (|known, _| known.rival = Some("other".into()), false),
            (|known, _| known.outgoing = Some(Arc::default()), false),
            (
                |_, later| later.spec.workload_ref.name = "other".into(),
                false,
            ),
        ];
        for (index, (edit, is_renewed)) in edits.into_iter().enumerate() {
            let mut known = assignments([Arc::default()].iter()).remove(0);
            let mut later = Rollout::default();
            edit(&mut known, &mut later);
            let later = Arc::new(later);
            assert_eq!(known.renew(&later), is_renewed, "{index}");
            assert_eq!(Arc::ptr_eq(&known.rollout, &later), is_renewed, "{index}");
        }
    }
}
