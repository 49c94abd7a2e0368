//! Records series from real agents. `crates/sim/recordings/README.md` has the method and the format.

mod load;
mod program;

use std::path::Path;
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use self::load::Load;
use self::program::Agent;
pub use self::program::Program;

const NODES: u64 = 12;
const SECONDS: u64 = 75 * 60;
/// As often as metrics-server reads a node, with its makers' manifest.
const RESOLUTION: u64 = 15;
/// When each node's first fresh agent starts, and how long each one runs.
const FIRST_START: u64 = 10 * 60;
const LIFE: u64 = 21 * 60 + 30;

pub fn record(program: Program, path: &Path, seed: u64) {
    println!("second,node,age,errors,lines,cpu_ms,memory_kib");
    let start = Instant::now();
    scope(|threads| {
        for node in 0..NODES {
            let load = Load::new(seed, node);
            threads.spawn(move || run_node(program, path, node, load, start));
        }
    });
}

/// One agent runs throughout. Beside it, fresh ones take the same load, as the node's next pod would.
fn run_node(program: Program, path: &Path, node: u64, mut load: Load, start: Instant) {
    let mut agents = vec![(0, Agent::start(program, path))];
    for second in 1..=SECONDS {
        sleep(Duration::from_secs(second).saturating_sub(start.elapsed()));
        for (born, agent) in &agents {
            let requests = load.requests(second, program.rates());
            requests.into_iter().for_each(|fails| agent.request(fails));
            if second.is_multiple_of(RESOLUTION) {
                println!("{second},{node},{},{}", second - born, agent.figures());
            }
        }
        load.advance();
        if second >= FIRST_START && (second - FIRST_START).is_multiple_of(LIFE) {
            agents.truncate(1);
            agents.push((second, Agent::start(program, path)));
        }
    }
}
