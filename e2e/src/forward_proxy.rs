//! An HTTP and SOCKS5 proxy on loopback, as a company puts before its clusters. It leads to one server.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use tokio::io::{self, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use crate::ports;
use crate::runtime::{Task, block_on};

type Protocols = Arc<Mutex<Vec<&'static str>>>;

pub struct ForwardProxy {
    pub address: SocketAddr,
    protocols: Protocols,
    _accepting: Task,
}

impl ForwardProxy {
    pub fn start(server: SocketAddr) -> Self {
        let (address, protocols) = (ports::free(), Protocols::default());
        let listener = block_on(TcpListener::bind(address)).expect("listen on loopback");
        let shared = protocols.clone();
        let accepting = Task::spawn(async move {
            let mut tunnels = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                tunnels.spawn(tunnel(BufReader::new(client), server, shared.clone()));
            }
        });
        Self {
            address,
            protocols,
            _accepting: accepting,
        }
    }

    /// The protocol of the latest tunnel, if any was asked for since the last call.
    pub fn take_use(&self) -> Option<&'static str> {
        std::mem::take(&mut *self.protocols.lock().unwrap()).pop()
    }
}

async fn tunnel(
    mut client: BufReader<TcpStream>,
    server: SocketAddr,
    protocols: Protocols,
) -> io::Result<()> {
    let (protocol, reply): (_, &[u8]) = if client.read_u8().await? == 5 {
        let methods = client.read_u8().await?;
        client.read_exact(&mut vec![0; methods.into()]).await?;
        client.write_all(&[5, 0]).await?;
        // A request for an IPv4 address.
        client.read_exact(&mut [0; 10]).await?;
        ("socks5", &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])
    } else {
        while client.read_line(&mut String::new()).await? > "\r\n".len() {}
        ("http", b"HTTP/1.1 200 OK\r\n\r\n")
    };
    protocols.lock().unwrap().push(protocol);
    client.write_all(reply).await?;
    let mut server = TcpStream::connect(server).await?;
    io::copy_bidirectional(&mut client, &mut server)
        .await
        .map(drop)
}
