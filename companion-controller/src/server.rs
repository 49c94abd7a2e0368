//! The HTTP endpoints.

use std::convert::Infallible;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use http::header::CONTENT_TYPE;
use http::{HeaderValue, Request, Response, StatusCode};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use socket2::{Domain, Socket, Type};
use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};
use tracing::warn;

use crate::leader::Election;
use crate::metrics::METRICS;

/// `[::]` stands for every address of both families, or of IPv4 on a kernel that has no IPv6.
pub fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = match Socket::new(Domain::for_address(address), Type::STREAM, None) {
        Err(_) if address.ip() == Ipv6Addr::UNSPECIFIED => {
            return listen((Ipv4Addr::UNSPECIFIED, address.port()).into());
        }
        socket => socket?,
    };
    if address.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    socket.set_reuse_address(true)?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(128)?;
    TcpListener::from_std(socket.into())
}

pub async fn serve(listener: TcpListener, election: Arc<Election>) {
    loop {
        let stream = match listener.accept().await {
            Ok((stream, _)) => stream,
            Err(error) => {
                warn!(%error, "cannot accept a connection");
                sleep(Duration::from_secs(1)).await;
                continue;
            }
        };
        let election = election.clone();
        let service = service_fn(move |request| {
            std::future::ready(Ok::<_, Infallible>(answer(&request, &election)))
        });
        let connection = http1::Builder::new()
            .keep_alive(false)
            .serve_connection(TokioIo::new(stream), service);
        tokio::spawn(timeout(Duration::from_secs(10), connection));
    }
}

fn answer<B>(request: &Request<B>, election: &Election) -> Response<String> {
    if request.uri().path() == "/metrics"
        && let Ok(text) = METRICS.render(election.leads())
    {
        let mut response = Response::new(text);
        response.headers_mut().insert(
            CONTENT_TYPE,
            HeaderValue::from_static("application/openmetrics-text; version=1.0.0; charset=utf-8"),
        );
        return response;
    }
    let (status, body) = match request.uri().path() {
        "/healthz" if !election.is_alive() => (
            StatusCode::SERVICE_UNAVAILABLE,
            "the election loop has stopped\n",
        ),
        "/readyz" if !election.is_ready() => {
            (StatusCode::SERVICE_UNAVAILABLE, "cannot read the Lease\n")
        }
        "/healthz" | "/readyz" => (StatusCode::OK, "ok\n"),
        _ => (StatusCode::NOT_FOUND, "not found\n"),
    };
    let mut response = Response::new(body.to_owned());
    *response.status_mut() = status;
    response
}
