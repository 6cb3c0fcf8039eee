//! HTTPS in front of a scripted model, under an authority of its own.

use crate::Model;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

/// Returns the base URL, and the authority's certificate as PEM.
pub fn behind_tls(model: &Model) -> (String, String) {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, "test authority");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let certificate = CertificateParams::new(["127.0.0.1".into()]).unwrap().signed_by(&key, &authority).unwrap();
    let key = rustls::pki_types::PrivatePkcs8KeyDer::from(key.serialize_der());
    let config = rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate.der().clone()], key.into());

    let (config, listener) = (Arc::new(config.unwrap()), TcpListener::bind("127.0.0.1:0").unwrap());
    let (url, behind) =
        (format!("https://{}/v1", listener.local_addr().unwrap()), model.url().split('/').nth(2).unwrap().to_owned());
    let relay = move |socket: TcpStream| -> io::Result<()> {
        let mut client = rustls::StreamOwned::new(rustls::ServerConnection::new(config.clone()).unwrap(), socket);
        let (mut request, mut buffer) = (Vec::new(), [0; 4096]);
        while !(request.ends_with(b"]}") || request.starts_with(b"GET") && request.ends_with(b"\r\n\r\n")) {
            let bytes @ 1.. = client.read(&mut buffer)? else { return Ok(()) };
            request.extend(&buffer[..bytes]);
        }
        let mut server = TcpStream::connect(&behind)?;
        server.write_all(&request)?;
        io::copy(&mut server, &mut client)?;
        client.conn.send_close_notify();
        client.flush()
    };
    std::thread::spawn(move || listener.incoming().flatten().for_each(|socket| drop(relay(socket))));
    (url, authority.pem())
}
