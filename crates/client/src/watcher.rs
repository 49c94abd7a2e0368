//! Lists some objects and then watches them, each read as the slim type that the planner needs.
//!
//! `kube`'s own watcher holds a whole page of a list in memory, and a page of ConfigMaps can reach 100 MB. Its watches
//! also keep a buffer as large as their largest event. This watcher holds one object's JSON at a time.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::{AsyncBufRead, AsyncBufReadExt, Stream, TryStreamExt, stream};
use http::Version;
use http::uri::InvalidUri;
use http_body_util::BodyExt;
use kube::api::{DynamicObject, ListParams, WatchEvent, WatchParams};
use kube::core::{ListMeta, Request, Status};
use kube::runtime::watcher::Config;
use kube::{Api, Client, Error, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::time::timeout;
use tranche_planner::objects::Object;
use tranche_planner::worker::Change;

use crate::list_reader::ListReader;

/// Says whether nothing urgent hangs on a watch for now. Over HTTP/2, where pings find a dead connection, a watch that has
/// one lasts for as long as the API server lets it, and may be silent while it is at rest.
pub type AtRest = Arc<dyn Fn() -> bool + Send + Sync>;

/// Any other watch is renewed this often.
const WATCH_SECONDS: u32 = 30;
/// A watch that sends no event for this long, and is not at rest, is dropped, and reopened from the last `resourceVersion` seen.
const LONGEST_QUIET: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 5);
/// Objects per page of a list.
const PAGE: u32 = 100;

type Body = Pin<Box<dyn AsyncBufRead + Send>>;

enum Stage {
    New,
    /// The next request lists a page. `token` is the `continue` token, or `None` for the first page.
    ToList {
        token: Option<String>,
    },
    Listing(Body, ListReader),
    ToWatch,
    Watching(Body, Instant),
}

struct Watcher {
    client: Client,
    requests: Request,
    list: ListParams,
    watch: WatchParams,
    /// The `resourceVersion` from which the next watch starts.
    version: String,
    stage: Stage,
    at_rest: Option<AtRest>,
}

/// Streams the changes to the objects that `config` selects, starting with [`Change::Init`]. The stream
/// ends at its first error.
pub(crate) fn list_and_watch<T: Object + DeserializeOwned + Send>(
    api: &Api<DynamicObject>,
    config: &Config,
    at_rest: Option<AtRest>,
) -> impl Stream<Item = Result<Change<T>>> + Send + use<T> {
    let (labels, fields) = (&config.label_selector, &config.field_selector);
    // Boxed, or each future that it moves through would keep room for it.
    let watcher = Box::new(Watcher {
        client: api.clone().into_client(),
        requests: Request::new(api.resource_url()),
        list: ListParams {
            label_selector: labels.clone(),
            field_selector: fields.clone(),
            limit: Some(PAGE),
            ..ListParams::default()
        },
        watch: WatchParams {
            label_selector: labels.clone(),
            field_selector: fields.clone(),
            timeout: Some(WATCH_SECONDS),
            ..WatchParams::default()
        },
        version: String::new(),
        stage: Stage::New,
        at_rest,
    });
    stream::try_unfold(watcher, |mut watcher| async {
        loop {
            if let Some(change) = watcher.step().await? {
                return Ok(Some((change, watcher)));
            }
        }
    })
}

impl Watcher {
    async fn step<T: Object + DeserializeOwned>(&mut self) -> Result<Option<Change<T>>> {
        // A request's future is boxed, so that its memory is freed once the answer has begun.
        match &mut self.stage {
            Stage::New => {
                self.stage = Stage::ToList { token: None };
                Ok(Some(Change::Init))
            }
            Stage::ToList { token } => {
                self.list.continue_token = token.take();
                let body =
                    Box::pin(async { self.open(self.requests.list(&self.list)).await }).await?;
                self.stage = Stage::Listing(body, ListReader::default());
                Ok(None)
            }
            Stage::Listing(body, reader) => match next_item(body, reader).await? {
                Some(item) => Ok(Some(Change::InitApply(parse(&item)?))),
                None => {
                    let Page { metadata } = parse(&std::mem::take(reader).into_rest())?;
                    Ok(self.end_page(metadata)?.then_some(Change::InitDone))
                }
            },
            Stage::ToWatch => {
                let body = Box::pin(self.open_watch()).await?;
                self.stage = Stage::Watching(body, Instant::now());
                Ok(None)
            }
            Stage::Watching(body, opened) => match next_line(body, self.at_rest.as_ref()).await {
                Ok(Some(line)) => self.take_event(parse(&line)?),
                // A proxy may cut a long watch short. Resuming it is a renewal like any other.
                Err(error) if opened.elapsed() < LONGEST_QUIET => Err(error),
                Ok(None) | Err(_) => {
                    self.stage = Stage::ToWatch;
                    Ok(None)
                }
            },
        }
    }

    async fn open_watch(&mut self) -> Result<Body> {
        let mut request = self.requests.watch(&self.watch, &self.version);
        if let Some(request) = request.as_mut().ok().filter(|_| self.at_rest.is_some()) {
            // `kube` allows no timeout over five minutes. With none, the API server picks 30 to 60.
            let uri = request
                .uri()
                .to_string()
                .replace(&format!("&timeoutSeconds={WATCH_SECONDS}"), "");
            *request.uri_mut() = uri
                .parse()
                .map_err(|it: InvalidUri| Error::HttpError(it.into()))?;
        }
        self.open(request).await
    }

    async fn open(
        &mut self,
        request: Result<http::Request<Vec<u8>>, kube::core::request::Error>,
    ) -> Result<Body> {
        let request = request
            .map_err(Error::BuildRequest)?
            .map(kube::client::Body::from);
        let (head, body) = self.client.send(request).await?.into_parts();
        if !head.status.is_success() {
            let text = body.collect_bytes().await?;
            let plain = |_| {
                Status::failure(&String::from_utf8_lossy(&text), "").with_code(head.status.as_u16())
            };
            return Err(Error::Api(
                serde_json::from_slice(&text).unwrap_or_else(plain).boxed(),
            ));
        }
        self.at_rest.take_if(|_| head.version != Version::HTTP_2);
        Ok(Box::pin(
            body.into_data_stream()
                .map_err(io::Error::other)
                .into_async_read(),
        ))
    }

    /// Moves on to the next page, or to the watch. Returns `true` if the page that ended was the last.
    fn end_page(&mut self, metadata: ListMeta) -> Result<bool> {
        if let Some(token) = metadata.continue_.filter(|token| !token.is_empty()) {
            self.stage = Stage::ToList { token: Some(token) };
            return Ok(false);
        }
        let version = metadata.resource_version.filter(|it| !it.is_empty());
        let missing = || Error::SerdeError(serde::de::Error::missing_field("resourceVersion"));
        (self.version, self.stage) = (version.ok_or_else(missing)?, Stage::ToWatch);
        Ok(true)
    }

    fn take_event<T: Object>(&mut self, event: WatchEvent<T>) -> Result<Option<Change<T>>> {
        let (version, change) = match event {
            WatchEvent::Added(object) | WatchEvent::Modified(object) => {
                (object.version().to_string(), Some(Change::Apply(object)))
            }
            WatchEvent::Deleted(object) => (
                object.version().to_string(),
                Some(Change::Delete(object.name().into())),
            ),
            WatchEvent::Bookmark(bookmark) => (bookmark.metadata.resource_version, None),
            WatchEvent::Error(status) => return Err(Error::Api(status.boxed())),
        };
        self.version = version;
        Ok(change)
    }
}

#[derive(Deserialize)]
struct Page {
    metadata: ListMeta,
}

/// The JSON of the page's next item, or `None` at the end of the page.
async fn next_item(body: &mut Body, reader: &mut ListReader) -> Result<Option<Vec<u8>>> {
    loop {
        let bytes = body.fill_buf().await.map_err(Error::ReadEvents)?;
        if bytes.is_empty() {
            return Ok(None);
        }
        let (read, item) = reader.read(bytes);
        body.consume_unpin(read);
        if item.is_some() {
            return Ok(item);
        }
    }
}

/// The JSON of the next event, or `None` once the watch has ended or gone silent. An event that was cut
/// short is dropped, because the next watch delivers it again.
async fn next_line(body: &mut Body, at_rest: Option<&AtRest>) -> Result<Option<Vec<u8>>> {
    let mut line = Vec::new();
    loop {
        match timeout(LONGEST_QUIET, body.read_until(b'\n', &mut line)).await {
            Ok(Err(error)) => return Err(Error::ReadEvents(error)),
            Err(_) if at_rest.is_some_and(|it| it()) => {}
            _ => break,
        }
    }
    Ok(line.ends_with(b"\n").then_some(line))
}

fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    serde_json::from_slice(json).map_err(Error::SerdeError)
}
