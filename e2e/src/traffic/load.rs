//! A steady stream of requests, with every answer kept.

use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::Response;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::route::HOST;
use crate::network::GATEWAY;
use crate::runtime::{Task, block_on};
use crate::server::Server;
use crate::wait;

/// The body of a 200, or whatever came in its place.
type Answer = Result<String, String>;

pub struct Load {
    address: SocketAddr,
    path: &'static str,
    answers: Arc<Mutex<Vec<Answer>>>,
    _task: Task,
}

async fn get(address: SocketAddr, path: &str, headers: &str) -> Answer {
    let exchange = async {
        let (mut stream, mut reply) = (TcpStream::connect(address).await?, String::new());
        stream
            .write_all(format!("GET {path} HTTP/1.0\r\nHost: {HOST}\r\n{headers}\r\n").as_bytes())
            .await?;
        stream.read_to_string(&mut reply).await.map(|_| reply)
    };
    let reply = exchange.await.map_err(|error| error.to_string())?;
    match reply.split_once("\r\n\r\n") {
        Some((head, body)) if head.starts_with("HTTP/1.0 200") => Ok(body.into()),
        _ => Err(reply),
    }
}

impl Load {
    /// Where pods on real nodes can reach the harness.
    pub const VERDICT: SocketAddr = SocketAddr::new(IpAddr::V4(GATEWAY), 8099);

    /// Begins once the proxy has answered. It sends up to 50 requests a second, one at a time.
    pub fn start(address: SocketAddr, path: &'static str) -> Self {
        wait::until("the proxy to reach a pod", || {
            block_on(get(address, path, "")).is_ok()
        });
        let answers = Arc::<Mutex<Vec<Answer>>>::default();
        let kept = answers.clone();
        let _task = Task::spawn(async move {
            loop {
                let answer = get(address, path, "").await;
                let answer = answer.map_err(|error| format!("{}: {error}", jiff::Timestamp::now()));
                kept.lock().unwrap().push(answer);
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        });
        Self {
            address,
            path,
            answers,
            _task,
        }
    }

    /// Serves an HTTP check at [`Self::VERDICT`], which fails once an answer has had `word`.
    pub fn judge_against(&self, word: &'static str) -> impl Drop + use<> {
        let answers = self.answers.clone();
        let verdict = move |_| {
            let pass = !answers
                .lock()
                .unwrap()
                .iter()
                .flatten()
                .any(|body| body.contains(word));
            async move { Ok(Response::new(json!({"pass": pass}).to_string())) }
        };
        Server::start(Self::VERDICT, None, verdict).expect("serve the check")
    }

    /// One more request, with this header.
    pub fn ask_with(&self, header: &str) -> Answer {
        block_on(get(self.address, self.path, &format!("{header}\r\n")))
    }

    /// How many answers there have been, and how many of them had `word`.
    pub fn count(&self, word: &str) -> (usize, usize) {
        let answers = self.answers.lock().unwrap();
        (
            answers.len(),
            answers
                .iter()
                .flatten()
                .filter(|body| body.contains(word))
                .count(),
        )
    }

    /// The percentage of the next 200 or more answers that have `word`.
    pub fn share(&self, word: &str) -> f64 {
        let (before, with_before) = self.count(word);
        let (after, with) = wait::value("200 answers", || {
            Some(self.count(word)).filter(|(all, _)| *all >= before + 200)
        });
        100.0 * (with - with_before) as f64 / (after - before) as f64
    }

    /// What each request got that failed.
    pub fn failures(&self) -> Vec<String> {
        self.answers
            .lock()
            .unwrap()
            .iter()
            .filter_map(|it| it.clone().err())
            .collect()
    }
}
