//! When `spec.disabled` takes the stamp off.
//!
//! That replaces every pod with no steps, and gives them the live content, which may have been rolled back. So it waits
//! for the user's next change.

use tranche_protocol::stamp::Stamp;

use super::compare::live_stamp;
use crate::objects::Workload;
use crate::pass::Pass;
use crate::view::input::ConfigView;

/// Whether the template or a staged ConfigMap has changed since the first pass that asked.
pub(crate) fn is_due(pass: &mut Pass<'_>, workload: &Workload) -> bool {
    if workload.stamp.is_empty() {
        pass.status.config = None;
        return false;
    }
    let config = pass.status.config.get_or_insert_default();
    if config.left_template.is_none() {
        (config.seen, config.pending) = (None, None);
    }
    let template = workload.template.digest();
    let is_edited = *config.left_template.get_or_insert_with(|| template.clone()) != template;
    let ConfigView::Known(config_maps) = &pass.view.config else {
        return is_edited;
    };
    let subject = &pass.rollout.spec.workload_ref;
    let live = |before: &Stamp| live_stamp(subject, before, |name| config_maps.digest(name));
    let seen = config.seen.get_or_insert_with(|| live(&workload.stamp));
    is_edited || live(seen) != *seen
}
