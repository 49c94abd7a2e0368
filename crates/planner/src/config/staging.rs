//! Staged config's part in one pass. `review` runs before the release is planned, and `contribute` runs afterwards.

use tranche_api::ConfigStatus;
use tranche_protocol::config_source::is_secret;

use super::block::ConfigBlock;
use super::compare::staged;
use super::review::{Review, State};
use super::{drafts, drive, report};
use crate::decision::action::Action;
use crate::decision::contribution::Contribution;
use crate::lifecycle::mandate::Mandate;
use crate::pass::Pass;
use crate::view::input::ConfigView;

pub(crate) enum Staging<'a> {
    /// The Rollout's mandate is not `Release`, so the condition `ConfigStaged` is removed.
    OutOfCharge,
    /// No config is staged, and no stamp is left to take off.
    Off,
    /// The ConfigMaps are being listed.
    Listing,
    /// Listing the ConfigMaps has taken too long.
    Unreadable,
    /// A Secret is to be staged, and the key that names its snapshots has yet to be created.
    Unkeyed,
    Reviewed(Box<(Review<'a>, ConfigStatus)>),
}

impl Staging<'_> {
    pub fn block(&self) -> ConfigBlock {
        match self {
            Self::Listing | Self::Unreadable | Self::Unkeyed => ConfigBlock::Draft,
            Self::Reviewed(it) if it.0.state == State::Draft => ConfigBlock::Draft,
            Self::Reviewed(it) if !it.0.unstaged.is_empty() => ConfigBlock::UnstagedPods,
            Self::OutOfCharge | Self::Off | Self::Reviewed(_) => ConfigBlock::None,
        }
    }
}

pub(crate) fn review<'a>(pass: &mut Pass<'a>, mandate: Mandate<'a>) -> Staging<'a> {
    let Mandate::Release(fleet) = mandate else {
        return Staging::OutOfCharge;
    };
    let (workload, is_asked) = (fleet.workload, pass.rollout.spec.stage_config.is_some());
    let is_leaving =
        !workload.stamp.is_empty() || pass.status.config.is_some() && workload.hold.is_some();
    let config_maps = match &pass.view.config {
        ConfigView::NotInstalled if is_leaving => None,
        ConfigView::Listing if is_asked || is_leaving => return Staging::Listing,
        ConfigView::Unreadable if is_asked || is_leaving => return Staging::Unreadable,
        ConfigView::Known(config_maps) if is_asked || is_leaving => Some(config_maps),
        _ => {
            pass.status.config = None;
            return Staging::Off;
        }
    };
    let lacks_key = config_maps.is_some_and(|it| it.allows_secrets && it.secret_key.is_none());
    if lacks_key
        && staged(&pass.rollout.spec, workload)
            .keys()
            .any(|key| is_secret(key))
    {
        return Staging::Unkeyed;
    }
    let mut config = pass.status.config.take().unwrap_or_default();
    let review = Review::new(pass, fleet, config_maps, &mut config);
    Staging::Reviewed(Box::new((review, config)))
}

/// Staged config's actions and status. `release` is the release's contribution to this pass, whose actions go first.
pub(crate) fn contribute(
    pass: &mut Pass<'_>,
    staging: Staging<'_>,
    release: &Contribution,
) -> Contribution {
    match staging {
        Staging::OutOfCharge => report::condition_only(None),
        Staging::Off => report::condition_only(report::not_installed(pass.rollout)),
        Staging::Listing => Contribution::default(),
        Staging::Unreadable => report::unreadable(&pass.status),
        Staging::Unkeyed => Contribution {
            actions: vec![Action::CreateSecretKey],
            ..report::unkeyed(&pass.status)
        },
        Staging::Reviewed(reviewed) => {
            let (review, mut config) = *reviewed;
            drafts::note_proven(&pass.status, &mut config);
            let driven = drive::drive(pass, &review, &mut config, release);
            let reported = report::report(pass, &review, &config, release);
            pass.status.config = Some(config);
            Contribution {
                summary: reported.summary,
                notes: reported.notes,
                conditions: reported.conditions,
                ..driven
            }
        }
    }
}
