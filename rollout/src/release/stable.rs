//! Which revision is the stable one, where no release has said so.

use std::collections::BTreeMap;

use crate::snapshot::Fleet;

/// The revision that most pods run, leaving `except` aside. Of equals, the newer one.
pub(crate) fn commonest<'a>(fleet: &Fleet<'a>, except: Option<&str>) -> Option<&'a str> {
    let mut pods = BTreeMap::<&str, usize>::new();
    let running = fleet.slots.iter().flat_map(|slot| slot.running());
    for pod in running.filter(|pod| Some(pod.revision.as_str()) != except) {
        *pods.entry(&pod.revision).or_default() += 1;
    }
    let number = |hash| fleet.history.get(hash).map(|revision| revision.number);
    pods.into_iter()
        .max_by_key(|(hash, count)| (*count, number(hash)))
        .map(|(hash, _)| hash)
}
