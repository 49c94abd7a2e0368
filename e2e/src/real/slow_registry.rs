//! The real nodes' registry by another name, behind a link so narrow that an agent's image takes a set time to pull.

use std::time::Duration;

use tokio::io::{self, AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::images;
use super::sandbox::Sandbox;
use crate::control_plane::ControlPlane;
use crate::network::{GATEWAY, REGISTRIES, SLOW_PORT};
use crate::runtime::{Task, block_on};

pub struct SlowRegistry {
    /// The size of the latest image, in bytes.
    size: watch::Sender<u64>,
    pushed: usize,
    _accepting: Task,
}

impl SlowRegistry {
    pub fn start(_: &Sandbox, pull: Duration) -> Self {
        let listener =
            block_on(TcpListener::bind((GATEWAY, SLOW_PORT))).expect("listen on the bridge");
        let (size, latest) = watch::channel(1);
        let accepting = Task::spawn(async move {
            let mut relays = JoinSet::new();
            while let Ok((node, _)) = listener.accept().await {
                relays.spawn(relay(node, pull.as_secs_f64() / *latest.borrow() as f64));
            }
        });
        Self {
            size,
            pushed: 0,
            _accepting: accepting,
        }
    }

    /// Gives the name of a working agent's image, no layer of which is on any node.
    pub(crate) fn push_agent(&mut self, plane: &ControlPlane) -> String {
        self.pushed += 1;
        let (host, repository) = (REGISTRIES[0], format!("agent:slow-{}", self.pushed));
        self.size.send_replace(images::push_new_agent(
            plane,
            &format!("{host}/{repository}"),
        ));
        format!("{host}:{SLOW_PORT}/{repository}")
    }
}

/// Each connection has the link to itself.
async fn relay(mut node: TcpStream, seconds_per_byte: f64) -> io::Result<()> {
    let mut registry = TcpStream::connect((GATEWAY, 80)).await?;
    let ((mut requests, mut to_node), (mut answers, mut to_registry)) =
        (node.split(), registry.split());
    let narrow = async {
        let mut chunk = vec![0; 64 * 1024];
        loop {
            let length = answers.read(&mut chunk).await?;
            if length == 0 {
                return Ok(());
            }
            sleep(Duration::from_secs_f64(seconds_per_byte * length as f64)).await;
            to_node.write_all(&chunk[..length]).await?;
        }
    };
    tokio::select! {
        ended = io::copy(&mut requests, &mut to_registry) => ended.map(drop),
        ended = narrow => ended,
    }
}
