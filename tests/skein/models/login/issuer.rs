//! A mock of the server that issues tokens. It passes requests under `/v1/responses` on to the scripted model.

use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::rsa::{KeyPair, KeySize};
use aws_lc_rs::signature::{KeyPair as _, RSA_PKCS1_SHA256};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use reqwest::Url;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};

type Query = BTreeMap<String, String>;

#[derive(Default)]
pub(super) struct State {
    /// The query of the page that the user approved.
    pub(super) asked: Query,
    /// How many pairs of tokens there have been. Only the last refresh token works.
    pub(super) issued: u32,
    pub(super) lifetime_s: u64,
    pub(super) revoked: Option<String>,
    pub(super) refuses: bool,
    pub(super) withholds_plan: bool,
    pub(super) signs_wrongly: bool,
}

pub(super) struct Issuer {
    pub(super) port: u16,
    model_port: u16,
    key: KeyPair,
    state: Mutex<State>,
}

pub(super) fn query(address: &str) -> Query {
    Url::parse(address).unwrap().query_pairs().into_owned().collect()
}

/// What a browser gets from an address on loopback.
pub(super) fn visit(address: &str) -> String {
    let url = Url::parse(address).unwrap();
    let mut stream = TcpStream::connect(("127.0.0.1", url.port().unwrap())).unwrap();
    write!(stream, "GET {}?{} HTTP/1.1\r\nhost: 127.0.0.1\r\n\r\n", url.path(), url.query().unwrap()).unwrap();
    io::read_to_string(stream).unwrap()
}

impl Issuer {
    pub(super) fn start(model: &testkit::Model) -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let issuer = Arc::new(Self {
            port: listener.local_addr().unwrap().port(),
            model_port: Url::parse(&model.url()).unwrap().port().unwrap(),
            key: KeyPair::generate(KeySize::Rsa2048).unwrap(),
            state: Mutex::new(State { lifetime_s: 3600, ..State::default() }),
        });
        let serving = issuer.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let serving = serving.clone();
                std::thread::spawn(move || serving.serve(stream));
            }
        });
        issuer
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Gives the address that the browser is sent back to.
    pub(super) fn approve(&self, address: &str) -> String {
        let asked = query(address);
        let back = format!("{}?code=c&client_id=issued&state={}", asked["redirect_uri"], asked["state"]);
        self.state().asked = asked;
        back
    }

    pub(super) fn address(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    fn serve(&self, mut stream: TcpStream) -> io::Result<()> {
        let mut reader = BufReader::new(&stream);
        let mut head = String::new();
        while reader.read_line(&mut head)? > "\r\n".len() {}
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let body = io::read_to_string(reader.take(length.unwrap_or(0)))?;
        let form = || query(&format!("http://127.0.0.1/?{body}"));
        let address = self.address();
        let answer = match head.split(' ').nth(1).unwrap_or_default() {
            "/.well-known/openid-configuration" => Some(json!({
                "issuer": address,
                "authorization_endpoint": format!("{address}/authorize"),
                "token_endpoint": format!("{address}/token"),
                "revocation_endpoint": format!("{address}/revoke"),
                "jwks_uri": format!("{address}/keys"),
            })),
            // These are the modulus's bytes in the DER of a key of 2,048 bits.
            "/keys" => {
                Some(json!({ "keys": [{ "n": BASE64.encode(&self.key.public_key().as_ref()[9..265]), "e": "AQAB" }] }))
            }
            "/token" => self.grant(&form()),
            "/revoke" => {
                self.state().revoked = form().remove("token");
                Some(Value::Null)
            }
            "/v1/models" => Some(json!({ "models": [
                { "slug": "gpt-plan", "visibility": "list" },
                { "slug": "gpt-hidden", "visibility": "hide" },
            ] })),
            _ => {
                let mut model = TcpStream::connect(("127.0.0.1", self.model_port))?;
                write!(model, "{head}{body}")?;
                return io::copy(&mut model, &mut stream).map(drop);
            }
        };
        let status = if answer.is_some() { 200 } else { 400 };
        let answer = answer.unwrap_or(json!({ "error": "invalid_grant" }));
        write!(stream, "HTTP/1.1 {status} -\r\nconnection: close\r\n\r\n{answer}")
    }

    fn grant(&self, form: &Query) -> Option<Value> {
        let mut state = self.state();
        let is_valid = match form["grant_type"].as_str() {
            "refresh_token" => form["refresh_token"] == format!("refresh-token-{}", state.issued),
            _ => {
                let challenge = BASE64.encode(digest(&SHA256, form["code_verifier"].as_bytes()));
                challenge == state.asked["code_challenge"] && form["redirect_uri"] == state.asked["redirect_uri"]
            }
        };
        if !is_valid || state.refuses || form["client_id"] != "issued" || form["resource"] != state.asked["resource"] {
            return None;
        }
        state.issued += 1;
        Some(json!({
            "access_token": format!("access-token-{}", state.issued),
            "refresh_token": format!("refresh-token-{}", state.issued),
            "expires_in": state.lifetime_s,
            "scope": if state.withholds_plan { "openid" } else { state.asked["scope"].as_str() },
            "id_token": self.id_token(&state),
        }))
    }

    fn id_token(&self, state: &State) -> String {
        let claims = json!({
            "iss": self.address(),
            "aud": ["issued"],
            "sub": "user-1",
            "email": "me@example.com",
            "exp": host::now_ms() / 1000 + 3600,
            "nonce": state.asked["nonce"],
        });
        let text = format!("{}.{}", BASE64.encode(r#"{"alg":"RS256"}"#), BASE64.encode(claims.to_string()));
        let signed = if state.signs_wrongly { "something else" } else { &text };
        let mut signature = vec![0; self.key.public_modulus_len()];
        let random = aws_lc_rs::rand::SystemRandom::new();
        self.key.sign(&RSA_PKCS1_SHA256, &random, signed.as_bytes(), &mut signature).unwrap();
        format!("{text}.{}", BASE64.encode(signature))
    }
}
