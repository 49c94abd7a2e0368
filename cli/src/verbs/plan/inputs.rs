//! The objects to plan with: from the files, and what they lack from the cluster.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};
use kube::api::ListParams;
use tranche_api::{Kind, Rollout};
use tranche_client::routes;
use tranche_planner::objects::{self, Node, Pod, Revision, Shape, Store, SystemPod, Workload};
use tranche_planner::traffic::detours;
use tranche_protocol::template::Template;

use super::Args;
use super::upgrade::Upgrade;
use crate::files;
use crate::session::{Connection, Session, is_status};

pub struct Inputs {
    pub rollout: Rollout,
    pub workload: Workload,
    /// The template that old pods run, where it is known to differ from the workload's.
    pub earlier: Option<Template>,
    pub revisions: Store<Revision>,
    pub pods: Store<Pod>,
    pub nodes: Store<Node>,
    pub critical_nodes: BTreeSet<String>,
    /// The files against the cluster.
    pub upgrade: Option<Upgrade>,
    /// About the files themselves, and the routes.
    pub warnings: Vec<String>,
}

impl Inputs {
    pub async fn gather(connection: &Connection, args: &Args) -> Result<Self> {
        let files = files::read_strictly(&args.filename)?;
        let mut named = files
            .rollouts
            .iter()
            .map(|(rollout, _)| rollout)
            .filter(|rollout| {
                args.name
                    .as_ref()
                    .is_none_or(|name| *name == rollout.metadata.name)
            });
        let rollout = match (named.next(), named.next(), &args.name) {
            (Some(rollout), None, _) => Rollout {
                status: Default::default(),
                ..rollout.clone()
            },
            (Some(_), Some(_), _) => bail!("the files have several Rollouts; name one"),
            (None, _, Some(name)) => {
                let session = connection.open().await?;
                session.rollout(&session.resolve(name).await).await?
            }
            (None, _, None) => {
                bail!("the files have no Rollout; add one, or name one in the cluster")
            }
        };
        let subject = rollout.spec.workload_ref.clone();
        if let Some(fault) = files.namespace_fault(&rollout) {
            bail!(fault);
        }
        let written = files
            .workload_of(&rollout)
            .map(|(workload, _)| workload.clone());
        if written.is_none() && !files.workloads.is_empty() {
            let found: Vec<_> = files
                .workloads
                .iter()
                .take(5)
                .map(|(workload, object)| {
                    format!(
                        "{} {:?}",
                        object["kind"].as_str().unwrap_or_default(),
                        workload.name
                    )
                })
                .collect();
            bail!(
                "the Rollout names {subject}, but the files have {}",
                found.join(", ")
            );
        }
        let needs_nodes = subject.kind == Kind::DaemonSet && files.nodes.is_empty();
        let mut inputs = Self {
            rollout,
            workload: written.clone().unwrap_or_default(),
            earlier: None,
            revisions: Store::default(),
            pods: Store::default(),
            nodes: files.nodes.into_iter().collect(),
            critical_nodes: BTreeSet::new(),
            upgrade: None,
            warnings: files.warnings.iter().map(ToString::to_string).collect(),
        };
        // A chart may bring its own Rollout. A name asks for the comparison all the same.
        let compares = args.name.is_some() && !files.config.is_empty();
        if written.is_some() && !needs_nodes && !files.rollouts.is_empty() && !compares {
            return Ok(inputs);
        }

        let lacking = if written.is_some() {
            "Nodes".into()
        } else {
            subject.to_string()
        };
        let context =
            || format!("cannot read {lacking} from the cluster (with -f, a file may supply that)");
        let mut session = connection.open().await.with_context(context)?;
        if connection.namespace.is_none() && !inputs.rollout.metadata.namespace.is_empty() {
            session
                .namespace
                .clone_from(&inputs.rollout.metadata.namespace);
        }
        if needs_nodes {
            inputs.nodes = session
                .nodes()
                .list(ListParams::default())
                .await
                .with_context(context)?
                .into_iter()
                .collect();
            inputs.critical_nodes = match critical_nodes(&session).await {
                Err(error) if is_status(&error, 403) => BTreeSet::new(),
                found => found.context("cannot read where Tranche itself runs")?,
            };
        }
        for routing in &inputs.rollout.spec.strategy.canary.traffic_routings {
            let routes = routes::list(&session.client, &session.namespace)
                .await
                .context("cannot list the routes")?;
            inputs.warnings.extend(detours::sentence(
                routing,
                &session.namespace,
                &routes,
                true,
            ));
        }
        let live = match session.family(&subject).await {
            Err(error) if written.is_some() && is_status(error.as_ref(), 404) => return Ok(inputs),
            live => live.with_context(context)?,
        };
        if written.is_some() || !files.config.is_empty() {
            let upgrade = Upgrade::compare(
                &session,
                &inputs.rollout,
                &live.workload,
                written.as_ref(),
                &files.config,
            );
            inputs.upgrade = Some(
                upgrade
                    .await
                    .context("cannot compare the files with the cluster")?,
            );
        }
        let stable = live.revisions.iter().find(|revision| {
            Some(&revision.hash) == inputs.rollout.status.stable_revision.as_ref()
        });
        inputs.earlier = Some(
            stable
                .map_or(&live.workload.template, |stable| &stable.template)
                .clone(),
        );
        inputs.workload = match written {
            Some(written) => Workload {
                uid: live.workload.uid,
                hold: None,
                // A file that was exported during a hold has the hold's `OnDelete`, and not its user's.
                rolls_natively: match written.shape {
                    Shape::DaemonSet => !written.is_replaced_by_hand(),
                    _ => written.rolls_natively,
                },
                ..written
            },
            None => live.workload,
        };
        (inputs.revisions, inputs.pods) = (live.revisions, live.pods);
        Ok(inputs)
    }
}

/// The nodes that the controller takes last. Only a user who may read the whole cluster can tell.
async fn critical_nodes(session: &Session) -> kube::Result<BTreeSet<String>> {
    let mut pods: Vec<SystemPod> = Vec::new();
    for selector in [SystemPod::CONTROLLERS, SystemPod::POLICY_SERVERS] {
        // From the API server's cache, or it may read every pod of the cluster from etcd to find these few.
        let labelled = ListParams::default().labels(selector).match_any();
        let everywhere = session.collection(None, "v1", "Pod");
        pods.extend(everywhere.list_at_once(&labelled).await?);
    }
    let leases = session.leases().await?;
    let holder = leases
        .iter()
        .find_map(|lease| lease["spec"]["holderIdentity"].as_str());
    let (host, _) = holder
        .and_then(|it| it.rsplit_once('_'))
        .unwrap_or_default();
    Ok(objects::critical_nodes(pods.iter(), host))
}
