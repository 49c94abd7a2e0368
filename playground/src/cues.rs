//! What happens after the change is applied, with its nodes chosen, so that it is the same in both clusters.

use tranche_planner::objects::Node;
use tranche_sim::model::{Event, Second};

use crate::request::{Act, Field, Intervention, Problem};
use crate::script::{Script, join};

const MOST_INTERVENTIONS: usize = 100;
const MOST_BURSTS: usize = 5;
/// How long a kubelet takes to renew a mounted ConfigMap.
const CONFIG_SYNC: Second = 60;
/// How long a replica tolerates a node that is down.
const EVICTION: Second = 300;

pub enum Cue {
    Approve,
    /// Something that the user did, and what to call it.
    Mishap(Vec<Event>, String),
    /// Something that follows by itself.
    Aftermath(Event),
}

/// The cues in order of time. The nodes that they bring are added to `nodes`.
pub fn cues(
    script: &Script,
    interventions: &[Intervention],
    nodes: &mut Vec<Node>,
) -> Result<Vec<(Second, Cue)>, Problem> {
    let bursts = interventions.iter().filter(|it| it.act == Act::Burst);
    if interventions.len() > MOST_INTERVENTIONS || bursts.count() > MOST_BURSTS {
        return Err(Field::Interventions.problem(format!(
            "a rehearsal takes at most {MOST_INTERVENTIONS} actions, of which {MOST_BURSTS} may scale up"
        )));
    }
    let mut interventions = interventions.to_vec();
    interventions.sort_by_key(|intervention| intervention.at);
    let per_node = script.form.kind.has_a_pod_per_node();
    let mut victims: Vec<_> = script.nodes.iter().filter(|node| node.ready).collect();
    // Steps take a DaemonSet's nodes from the front, and the scheduler fills them from there.
    if !per_node {
        victims.reverse();
    }
    let mut replicas = script.form.replicas;
    let reload = (CONFIG_SYNC, Cue::Aftermath(Event::ReloadConfig));
    let mut cues = Vec::from_iter(script.reloads.then_some(reload));
    for Intervention { at, act } in interventions {
        let at = Second::from(at);
        let cue = match act {
            Act::Approve => Cue::Approve,
            Act::KillNode => match victims.pop() {
                None => Cue::Mishap(Vec::new(), "no node is left to kill".into()),
                Some(Node { name, .. }) => {
                    let eviction = Cue::Aftermath(Event::Evict(name.clone()));
                    cues.extend((!per_node).then_some((at + EVICTION, eviction)));
                    let death = Event::NodeReady(name.clone(), false);
                    Cue::Mishap(vec![death], format!("{name} is killed"))
                }
            },
            Act::Burst if per_node => burst(&script.nodes, nodes),
            Act::Burst => {
                replicas += script.form.replicas.div_ceil(10);
                let label = format!("scaled to {replicas} replicas");
                Cue::Mishap(vec![Event::Scale(replicas)], label)
            }
        };
        cues.push((at, cue));
    }
    cues.sort_by_key(|(at, _)| *at);
    Ok(cues)
}

fn burst(first: &[Node], nodes: &mut Vec<Node>) -> Cue {
    let joins = first.iter().take(first.len().div_ceil(10)).map(|like| {
        let node = Node {
            name: format!("scaled-{:04}", nodes.len()),
            cordoned: false,
            ..like.clone()
        };
        nodes.push(node.clone());
        join(node)
    });
    let joins: Vec<_> = joins.collect();
    let label = match joins.len() {
        1 => "a node joins".into(),
        count => format!("{count} nodes join"),
    };
    Cue::Mishap(joins, label)
}
