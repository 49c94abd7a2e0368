//! A list of names and versions alone. It is read as protobuf, which the API server writes in a small
//! part of the time that JSON takes.

use std::time::Duration;

use futures::AsyncReadExt;
use http::header::{ACCEPT, HeaderValue};
use kube::Client;
use kube::api::{DynamicObject, ListParams};
use kube::core::{Request, Resource};
use prost::Message;
use prost::bytes::Bytes;
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tranche_rollout::worker::Versions;

use crate::lean::resource;
use crate::pacing::turn;

const METADATA_ONLY: HeaderValue = HeaderValue::from_static(
    "application/vnd.kubernetes.protobuf;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1",
);
const MAGIC: &[u8] = b"k8s\0";
/// A page is in memory whole, with each object's `managedFields`.
const PAGE: u32 = 500;
/// These lists mostly wait for the API server's cache to be known as current, so many run at once.
static LISTS: Semaphore = Semaphore::const_new(32);
const LONGEST_TURN: Duration = Duration::from_secs(5);
/// With the wait for a turn. Its worker can do nothing else meanwhile.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Request(#[from] kube::Error),
    #[error(transparent)]
    Read(#[from] std::io::Error),
    #[error(transparent)]
    Decode(#[from] prost::DecodeError),
    #[error("the answer is no list of metadata")]
    Unexpected,
    #[error("it took too long")]
    Late,
}

// The fields that are read of apimachinery's messages of the same names.
#[derive(Message)]
struct Unknown {
    #[prost(bytes = "bytes", tag = "2")]
    raw: Bytes,
}

#[derive(Message)]
struct PartialObjectMetadataList {
    #[prost(message, required, tag = "1")]
    metadata: ListMeta,
    #[prost(message, repeated, tag = "2")]
    items: Vec<PartialObjectMetadata>,
}

#[derive(Message)]
struct ListMeta {
    #[prost(string, tag = "2")]
    resource_version: String,
    #[prost(string, tag = "3")]
    continue_token: String,
}

#[derive(Message)]
struct PartialObjectMetadata {
    #[prost(message, required, tag = "1")]
    metadata: ObjectMeta,
}

#[derive(Message)]
struct ObjectMeta {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "6")]
    resource_version: String,
}

/// Lists the objects of a built-in kind that match `selector`, as they are now.
pub async fn list(
    client: &Client,
    namespace: &str,
    kind: (&str, &str),
    selector: &str,
) -> Result<Versions, Error> {
    let listed = timeout(PATIENCE, list_in_turn(client, namespace, kind, selector));
    listed.await.map_err(|_| Error::Late)?
}

async fn list_in_turn(
    client: &Client,
    namespace: &str,
    (api_version, kind): (&str, &str),
    selector: &str,
) -> Result<Versions, Error> {
    let _turn = turn(&LISTS, LONGEST_TURN).await;
    let path = DynamicObject::url_path(&resource(api_version, kind), Some(namespace));
    let (requests, mut objects) = (Request::new(path), Vec::new());
    let mut params = ListParams::default().labels(selector).limit(PAGE);
    loop {
        let mut request = requests.list(&params).map_err(kube::Error::BuildRequest)?;
        request.headers_mut().insert(ACCEPT, METADATA_ONLY);
        let mut body = Vec::new();
        std::pin::pin!(client.request_stream(request).await?)
            .read_to_end(&mut body)
            .await?;
        let page = decode(body.into())?;
        for PartialObjectMetadata { metadata } in page.items {
            objects.push((metadata.name, version(&metadata.resource_version)?));
        }
        if page.metadata.continue_token.is_empty() {
            return Ok(Versions::new(
                version(&page.metadata.resource_version)?,
                objects,
            ));
        }
        params.continue_token = Some(page.metadata.continue_token);
    }
}

fn decode(body: Bytes) -> Result<PartialObjectMetadataList, Error> {
    let envelope = body.strip_prefix(MAGIC).ok_or(Error::Unexpected)?;
    let Unknown { raw } = Unknown::decode(body.slice_ref(envelope))?;
    Ok(PartialObjectMetadataList::decode(raw)?)
}

fn version(text: &str) -> Result<u64, Error> {
    text.parse().map_err(|_| Error::Unexpected)
}
