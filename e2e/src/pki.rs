//! A certificate authority, and the certificate that every server presents.

use std::path::PathBuf;

use k8s_openapi::ByteString;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::network::API_SERVER;
use crate::scratch::Scratch;

/// A name that only the cluster's DNS would know.
pub const SERVICE: &str = "metrics.fleet.svc";

#[derive(Clone)]
pub struct Pki {
    /// The authority's certificate, as PEM. It serializes as base64.
    pub authority: ByteString,
    pub certificate: PathBuf,
    pub key: PathBuf,
}

impl Pki {
    pub fn generate(scratch: &Scratch) -> Result<Self, rcgen::Error> {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params
            .distinguished_name
            .push(DnType::CommonName, "local cluster");
        let authority = CertifiedIssuer::self_signed(params, KeyPair::generate()?)?;

        let key = KeyPair::generate()?;
        let certificate =
            CertificateParams::new(["127.0.0.1".into(), API_SERVER.to_string(), SERVICE.into()])?
                .signed_by(&key, &authority)?;
        Ok(Self {
            authority: ByteString(authority.pem().into_bytes()),
            certificate: scratch.write("server.crt", certificate.pem()),
            key: scratch.write("server.key", key.serialize_pem()),
        })
    }
}
