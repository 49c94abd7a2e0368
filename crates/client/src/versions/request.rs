//! Lists only the metadata of objects. The reply is protobuf, which the API server encodes much faster than JSON.

use std::collections::BTreeMap;

use futures::AsyncReadExt;
use http::header::{ACCEPT, HeaderValue};
use kube::Client;
use kube::api::ListParams;
use kube::core::Request;
use prost::Message;
use prost::bytes::Bytes;

use super::error::Error;

const METADATA_ONLY: HeaderValue = HeaderValue::from_static(
    "application/vnd.kubernetes.protobuf;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1",
);
const MAGIC: &[u8] = b"k8s\0";
/// Objects per page. A whole page is held in memory, including each object's `managedFields`.
const PAGE: u32 = 500;

// These structs mirror apimachinery's protobuf messages of the same names, with only the fields that are read here.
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
    #[prost(btree_map = "string, string", tag = "11")]
    labels: BTreeMap<String, String>,
}

/// Calls `note` with each object's name, `resourceVersion` and labels. Returns the list's own `resourceVersion`.
pub(super) async fn list(
    client: &Client,
    path: &str,
    selector: &str,
    mut note: impl FnMut(String, u64, BTreeMap<String, String>),
) -> Result<u64, Error> {
    let requests = Request::new(path);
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
            note(
                metadata.name,
                version(&metadata.resource_version)?,
                metadata.labels,
            );
        }
        if page.metadata.continue_token.is_empty() {
            return version(&page.metadata.resource_version);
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
