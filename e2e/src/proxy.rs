//! A TCP proxy on loopback whose connections can go silent, as they do when a NAT forgets them.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use tokio::io::{self, AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use crate::ports;
use crate::runtime::{Task, block_on};

/// Forwards until it is dropped.
pub struct Proxy {
    address: SocketAddr,
    connections: Arc<Mutex<Connections>>,
    _accepting: Task,
}

/// Connections are numbered in the order that they were accepted.
#[derive(Default)]
struct Connections {
    silent: Vec<bool>,
    last_used: usize,
}

impl Proxy {
    pub(crate) fn start(server: SocketAddr) -> Self {
        let address = ports::free();
        let listener = block_on(TcpListener::bind(address)).expect("listen on loopback");
        let connections = Arc::<Mutex<Connections>>::default();
        let shared = connections.clone();
        let accepting = Task::spawn(async move {
            let mut relays = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                let mut connections = shared.lock().unwrap();
                relays.spawn(relay(
                    client,
                    server,
                    connections.silent.len(),
                    shared.clone(),
                ));
                connections.silent.push(false);
            }
        });
        Self {
            address,
            connections,
            _accepting: accepting,
        }
    }

    pub(crate) fn address(&self) -> SocketAddr {
        self.address
    }

    /// How many connections were ever made.
    pub fn accepted(&self) -> usize {
        self.connections.lock().unwrap().silent.len()
    }

    /// Silences every open connection but the one that carried the latest request. They stay open,
    /// and pass nothing more in either direction. New connections work.
    pub fn silence_idle_connections(&self) {
        let Connections { silent, last_used } = &mut *self.connections.lock().unwrap();
        for (number, silent) in silent.iter_mut().enumerate() {
            *silent |= number != *last_used;
        }
    }
}

async fn relay(
    mut client: TcpStream,
    server: SocketAddr,
    number: usize,
    connections: Arc<Mutex<Connections>>,
) -> io::Result<()> {
    let mut server = TcpStream::connect(server).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (mut request, mut response) = (vec![0; 16 * 1024], vec![0; 16 * 1024]);
    loop {
        let (read, from_client) = tokio::select! {
            read = client.read(&mut request) => (read, true),
            read = server.read(&mut response) => (read, false),
        };
        if connections.lock().unwrap().silent[number] {
            // Not even the other side's closing gets through.
            return std::future::pending().await;
        }
        match read? {
            0 => return Ok(()),
            length if from_client => {
                connections.lock().unwrap().last_used = number;
                server.write_all(&request[..length]).await?;
            }
            length => client.write_all(&response[..length]).await?,
        }
    }
}
