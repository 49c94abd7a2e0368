//! Prints Mozilla's certificate authorities, for the image. The build machine's own would differ
//! from one machine to the next, and may include a proxy's.

fn main() {
    for certificate in webpki_root_certs::TLS_SERVER_ROOT_CERTS {
        print!("{}", pem::Pem::new("CERTIFICATE", certificate.to_vec()));
    }
}
