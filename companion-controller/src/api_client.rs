//! The client of the API server. It speaks HTTP/2, which `kube`'s own does not, so that a watch costs
//! a stream and no connection, and one that is begun again needs no handshake.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::future::join_all;
use futures::{StreamExt, stream};
use http::{Request, Response};
use http_body_util::{BodyExt, BodyStream, StreamBody};
use hyper::body::{Bytes, Frame, Incoming};
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_timeout::TimeoutConnector;
use hyper_util::client::legacy::connect::{HttpConnector, capture_connection};
use hyper_util::client::legacy::{self, Builder};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::{Body, ConfigExt};
use kube::{Client, Config};
use tokio::sync::{Semaphore, watch};
use tokio::time::{sleep, timeout};
use tower::{BoxError, ServiceBuilder, service_fn};
use tower_http::timeout::TimeoutBody;
use tranche_client::reflector::LONGEST_SILENCE;

/// A server takes at least 100 streams on a connection. One more would wait for a watch to end.
const STREAMS: usize = 90;
/// What a stream may hold unread. A connection has room for that of all its streams, so a worker that
/// is not reading holds up no other.
const WINDOW: u32 = 256 * 1024;
/// A connection that has said nothing for this long is pinged, and has as long again to answer.
const PING_AFTER: Duration = Duration::from_secs(10);
/// How long a request waits for a transport's first connection before it makes one of its own.
const HANDSHAKE: Duration = Duration::from_secs(1);
/// The API server ends a watch after an hour at most, unless its `--min-request-timeout` is raised.
const LONGEST_WATCH: Duration = Duration::from_secs(3660);

/// How often each connection that carries watches is sent a request. A server can answer pings and nothing else,
/// and a watch at rest would never notice.
const CHECK_EVERY: Duration = Duration::from_secs(60);

type Connector = TimeoutConnector<HttpsConnector<HttpConnector>>;

/// Through a proxy, it is `kube`'s own client.
pub fn connect(config: Config) -> anyhow::Result<Client> {
    if config.proxy_url.is_some() {
        return Ok(config.try_into()?);
    }
    let connector = connector(&config)?;
    // Apart, so that no write queues behind a flood of events.
    let (watches, others) = (Pool::new(connector.clone()), Pool::new(connector));
    let client = client(config, watches.clone(), others)?;
    let checker = client.clone();
    tokio::spawn(async move {
        loop {
            sleep(CHECK_EVERY).await;
            watches.check(&checker).await;
        }
    });
    Ok(client)
}

fn client(config: Config, watches: Pool, others: Pool) -> anyhow::Result<Client> {
    let send = move |request: Request<Body>| {
        let query = request.uri().query().unwrap_or_default();
        let is_watch = query.split('&').any(|it| it == "watch=true");
        let is_check = request.extensions().get::<Arc<Transport>>().is_some();
        let pool = if is_watch || is_check {
            &watches
        } else {
            &others
        };
        pool.clone().send(request)
    };
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .service(service_fn(send));
    Ok(Client::new(service, config.default_namespace))
}

fn connector(config: &Config) -> anyhow::Result<Connector> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let mut tls = HttpsConnectorBuilder::new()
        .with_tls_config(config.rustls_client_config()?)
        .https_or_http();
    if let Some(name) = &config.tls_server_name {
        tls = tls.with_server_name_resolver(FixedServerNameResolver::new(name.clone().try_into()?));
    }
    let mut connector = TimeoutConnector::new(tls.enable_all_versions().wrap_connector(tcp));
    connector.set_connect_timeout(config.connect_timeout);
    connector.set_read_timeout(config.read_timeout);
    connector.set_write_timeout(config.write_timeout);
    Ok(connector)
}

/// Follows each frame with an empty one. `kube` keeps the last frame of a watch until the next comes,
/// and a frame keeps the whole buffer that it was read into. A change of `end` ends the body.
fn releasing<B: hyper::body::Body<Data = Bytes>>(
    body: B,
    end: Option<watch::Receiver<()>>,
) -> impl hyper::body::Body<Data = Bytes, Error = B::Error> {
    let and_empty = |frame| stream::iter([frame, Ok(Frame::data(Bytes::new()))]);
    let ended = async {
        match end {
            Some(mut end) => _ = end.changed().await,
            None => std::future::pending().await,
        }
    };
    StreamBody::new(BodyStream::new(body).flat_map(and_empty).take_until(ended))
}

/// Each open stream holds a reference to its transport, which so counts them.
#[derive(Clone)]
struct Pool {
    connector: Connector,
    transports: Arc<Mutex<Vec<Arc<Transport>>>>,
}

impl Pool {
    fn new(connector: Connector) -> Self {
        Self {
            connector,
            transports: Arc::default(),
        }
    }

    /// Sends a request over each transport that has an open stream, so that one which no longer answers is retired.
    async fn check(&self, client: &Client) {
        let check = |transport: &Arc<Transport>| {
            let request = Request::get("/version").extension(transport.clone());
            Some(client.request_text(request.body(Vec::new()).ok()?))
        };
        let checks: Vec<_> = (self.transports().iter())
            .filter(|it| Arc::strong_count(it) > 1)
            .filter_map(check)
            .collect();
        join_all(checks).await;
    }

    /// Each request has a timeout of its own. It may name its transport in an extension.
    async fn send(
        self,
        mut request: Request<Body>,
    ) -> Result<Response<impl hyper::body::Body<Data = Bytes, Error = BoxError>>, BoxError> {
        let query = request.uri().query().unwrap_or_default();
        // A watch with no timeout may be at rest. Its reader decides how long it may be silent.
        let is_endless = query.contains("watch=true") && !query.contains("timeoutSeconds=");
        let silence = if is_endless {
            LONGEST_WATCH
        } else {
            LONGEST_SILENCE
        };
        let transport = (request.extensions_mut().remove()).unwrap_or_else(|| self.with_room());
        let answer = timeout(LONGEST_SILENCE, transport.request(request)).await;
        // A new connection may lead to another server. The streams that are open run to their ends, except for those that
        // have no end. Their readers resume them.
        let end = is_endless.then(|| transport.retired.subscribe());
        let retire = move |error: BoxError| {
            transport.retired.send_replace(());
            self.transports().retain(|it| !Arc::ptr_eq(it, &transport));
            error
        };
        let response = answer
            .map_err(|late| retire(late.into()))?
            .map_err(|error| retire(error.into()))?;
        Ok(response.map(|body| releasing(TimeoutBody::new(silence, body), end).map_err(retire)))
    }

    fn transports(&self) -> MutexGuard<'_, Vec<Arc<Transport>>> {
        self.transports
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    fn with_room(&self) -> Arc<Transport> {
        let mut transports = self.transports();
        if let Some(transport) = transports
            .iter()
            .find(|it| Arc::strong_count(it) <= STREAMS)
        {
            return transport.clone();
        }
        let transport = Arc::new(Transport::new(self.connector.clone()));
        transports.push(transport.clone());
        transport
    }
}

/// It keeps one connection, and makes another when that is lost.
struct Transport {
    client: legacy::Client<Connector, Body>,
    /// Closed once there has been a connection. Until then, each request would make its own.
    connecting: Semaphore,
    retired: watch::Sender<()>,
}

impl Transport {
    fn new(connector: Connector) -> Self {
        // Not `http2_only`, under which a handshake that hangs or is given up fails all who wait.
        let client = Builder::new(TokioExecutor::new())
            .timer(TokioTimer::new())
            // If it expired, each request of the next burst would connect. Pings find a dead one.
            .pool_idle_timeout(None)
            .http2_keep_alive_interval(PING_AFTER)
            .http2_keep_alive_timeout(PING_AFTER)
            .http2_keep_alive_while_idle(true)
            .http2_initial_stream_window_size(WINDOW)
            .http2_initial_connection_window_size(WINDOW * (STREAMS as u32 + 1))
            .build(connector);
        Self {
            client,
            connecting: Semaphore::new(1),
            retired: watch::Sender::default(),
        }
    }

    async fn request(
        &self,
        mut request: Request<Body>,
    ) -> Result<Response<Incoming>, legacy::Error> {
        if self.connecting.is_closed() {
            return self.client.request(request).await;
        }
        let _turn = timeout(HANDSHAKE, self.connecting.acquire()).await;
        let mut connection = capture_connection(&mut request);
        let connected = async {
            connection.wait_for_connection_metadata().await;
            self.connecting.close();
            std::future::pending().await
        };
        tokio::select! {
            biased;
            never = connected => never,
            answer = self.client.request(request) => answer,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use futures::FutureExt;
    use serde_json::Value;
    use tokio::net::TcpListener;

    use super::*;

    #[tokio::test]
    async fn a_quiet_watch_keeps_nothing_of_the_connections_buffer() {
        let buffer = Bytes::from(b"{\"type\":\"ADDED\",\"object\":{}}\n".to_vec());
        let mut frame = Some(Ok::<_, Infallible>(Frame::data(buffer.clone())));
        let server = service_fn(move |_: Request<Body>| {
            let frames = stream::iter(frame.take()).chain(stream::pending());
            async { Ok::<_, Infallible>(Response::new(releasing(StreamBody::new(frames), None))) }
        });
        let client = Client::new(server, "default");
        let events = client.request_events::<Value>(Request::new(Vec::new()));
        let mut events = events.await.unwrap().boxed();

        assert!(matches!(events.next().await, Some(Ok(_))));
        assert!(events.next().now_or_never().is_none());

        assert!(buffer.is_unique());
    }

    #[tokio::test]
    async fn a_check_retires_each_transport_that_has_watches_and_gives_no_answer() {
        let server = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", server.local_addr().unwrap());
        tokio::spawn(async move { while server.accept().await.is_ok() {} });
        let config = Config::new(url.parse().unwrap());
        let connector = connector(&config).unwrap();
        let watches = Pool::new(connector.clone());
        let client = client(config, watches.clone(), Pool::new(connector)).unwrap();
        let mut streams = Vec::from_iter((0..=2 * STREAMS).map(|_| watches.with_room()));
        // The third transport's only watch ends.
        streams.pop();
        let ends = Vec::from_iter(watches.transports().iter().map(|it| it.retired.subscribe()));

        watches.check(&client).await;

        let ended = Vec::from_iter(ends.iter().map(|it| it.has_changed().unwrap()));
        assert_eq!(ended, [true, true, false]);
        assert_eq!(watches.transports().len(), 1);
    }

    #[tokio::test]
    async fn an_endless_watch_ends_when_its_transport_is_retired() {
        let retired = watch::Sender::default();
        let silence = StreamBody::new(stream::pending::<Result<_, Infallible>>());
        let mut body = Box::pin(releasing(silence, Some(retired.subscribe())));
        assert!(body.frame().now_or_never().is_none());

        retired.send_replace(());

        assert!(body.frame().await.is_none());
    }
}
