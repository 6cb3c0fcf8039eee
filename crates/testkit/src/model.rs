//! A Chat Completions server that follows a script.
//!
//! The prompt names the script and the history says which step is due, so a request that is sent again gets the same
//! reply.

use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::{HashMap, VecDeque};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// Each may be as large as a context.
const REQUESTS_KEPT: usize = 64;

/// Holds a reply at one point until the test lets it go on.
#[derive(Clone, Default)]
pub struct Gate(Arc<AtomicBool>);

impl Gate {
    pub fn open(&self) {
        self.0.store(true, SeqCst);
    }
}

#[derive(Clone)]
pub enum Act {
    Text(String),
    Reason(String),
    Call(&'static str, Value),
    /// A word that is never said twice, such as `w17x`, so that a repeated step cannot hide its loss.
    Fresh,
    Wait(Gate),
    /// Paces a stream as a model would.
    Pause(Duration),
    Repeat(usize, Vec<Act>),
    /// As the first act: an HTTP error in place of a stream.
    Refuse(u16, &'static str),
    /// Bytes of the event stream, one write each.
    Trickle(Vec<u8>),
}

impl Act {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text(text.into())
    }

    pub fn bash(command: impl Into<String>) -> Self {
        Self::Call("bash", json!({ "command": command.into() }))
    }

    pub fn wait(gate: &Gate) -> Self {
        Self::Wait(gate.clone())
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Request {
    pub model: String,
    pub messages: Vec<RequestMessage>,
    #[serde(skip)]
    pub authorization: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct RequestMessage {
    pub role: String,
    pub content: Option<String>,
    pub tool_call_id: Option<String>,
    #[serde(default)]
    tool_calls: Vec<RequestCall>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
struct RequestCall {
    id: String,
}

impl Request {
    pub fn texts(&self, role: &str) -> Vec<&str> {
        self.messages.iter().filter(|m| m.role == role).map(|m| m.content.as_deref().unwrap_or_default()).collect()
    }

    /// As real servers insist: each call is followed directly by one result, and no result lacks its call.
    fn is_well_formed(&self) -> bool {
        let mut owed = VecDeque::new();
        self.messages.iter().all(|message| {
            let fits = message.tool_call_id.as_ref() == owed.pop_front();
            owed.extend(message.tool_calls.iter().map(|call| &call.id));
            fits
        }) && owed.is_empty()
    }
}

#[derive(Default)]
struct State {
    scripts: Mutex<HashMap<String, Vec<Vec<Act>>>>,
    requests: Mutex<VecDeque<Request>>,
    words: AtomicU64,
    closed: AtomicBool,
}

pub struct Model {
    port: u16,
    state: Arc<State>,
}

impl Model {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let model = Self { port: listener.local_addr().unwrap().port(), state: Arc::default() };
        let state = model.state.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !state.closed.load(SeqCst)) {
                let state = state.clone();
                std::thread::spawn(move || state.serve(stream));
            }
        });
        model
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/v1", self.port)
    }

    /// The replies to a prompt, one for each step. Any other step says `Done: PROMPT`.
    pub fn script(&self, prompt: &str, steps: impl IntoIterator<Item = Vec<Act>>) {
        self.state.scripts.lock().unwrap().insert(prompt.into(), steps.into_iter().collect());
    }

    /// The latest, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        self.state.requests.lock().unwrap().iter().cloned().collect()
    }

    pub fn last_request(&self) -> Request {
        self.state.requests.lock().unwrap().back().cloned().expect("the model was never asked")
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.state.closed.store(true, SeqCst);
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

fn read_request(stream: &TcpStream) -> io::Result<Request> {
    let (mut reader, mut length, mut authorization) = (BufReader::new(stream), 0, None);
    for line in reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()) {
        match line.split_once(": ") {
            Some(("content-length", value)) => length = value.parse().map_err(io::Error::other)?,
            Some(("authorization", value)) => authorization = Some(value.to_owned()),
            _ => {}
        }
    }
    let mut body = vec![0; length];
    reader.read_exact(&mut body)?;
    Ok(Request { authorization, ..serde_json::from_slice(&body)? })
}

impl State {
    fn acts(&self, request: &Request) -> Vec<Act> {
        if !request.is_well_formed() {
            return vec![Act::Refuse(400, "calls and results do not pair up")];
        }
        let turn = request.messages.iter().rev().take_while(|message| message.role != "user");
        let step = turn.filter(|message| message.role == "assistant").count();
        let prompt = request.texts("user").pop().unwrap_or_default();
        let scripted = self.scripts.lock().unwrap().get(prompt).and_then(|steps| steps.get(step).cloned());
        scripted.unwrap_or_else(|| vec![Act::Text(format!("Done: {}", proto::text::head(prompt, 200)))])
    }

    fn serve(&self, mut stream: TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let request = read_request(&stream)?;
        let acts = self.acts(&request);
        let mut requests = self.requests.lock().unwrap();
        if requests.len() == REQUESTS_KEPT {
            requests.pop_front();
        }
        requests.push_back(request);
        drop(requests);

        if let Some(Act::Refuse(status, message)) = acts.first() {
            let body = json!({ "error": { "message": message } });
            return write!(stream, "HTTP/1.1 {status} No\r\nretry-after: 0\r\nconnection: close\r\n\r\n{body}");
        }
        stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n")?;
        self.play(&acts, &mut stream, &mut 0)?;
        stream.write_all(b"data: {\"choices\":[{\"delta\":{},\"finish_reason\":\"stop\"}]}\n\ndata: [DONE]\n\n")
    }

    fn play(&self, acts: &[Act], stream: &mut TcpStream, calls: &mut usize) -> io::Result<()> {
        let event = |delta: Value| format!("data: {}\n\n", json!({ "choices": [{ "delta": delta }] })).into_bytes();
        for act in acts {
            match act {
                Act::Text(text) => stream.write_all(&event(json!({ "content": text })))?,
                Act::Reason(text) => stream.write_all(&event(json!({ "reasoning_content": text })))?,
                Act::Call(name, arguments) => {
                    let function = json!({ "name": name, "arguments": arguments.to_string() });
                    stream.write_all(&event(json!({ "tool_calls": [{ "index": calls, "function": function }] })))?;
                    *calls += 1;
                }
                Act::Fresh => {
                    let word = format!("w{}x ", self.words.fetch_add(1, SeqCst));
                    stream.write_all(&event(json!({ "content": word })))?;
                }
                Act::Wait(gate) => {
                    while !gate.0.load(SeqCst) && !self.closed.load(SeqCst) {
                        std::thread::sleep(Duration::from_millis(2));
                    }
                }
                Act::Pause(time) => std::thread::sleep(*time),
                Act::Repeat(times, acts) => (0..*times).try_for_each(|_| self.play(acts, stream, calls))?,
                Act::Trickle(bytes) => bytes.chunks(1).try_for_each(|byte| stream.write_all(byte))?,
                Act::Refuse(..) => panic!("a refusal must come first"),
            }
        }
        Ok(())
    }
}
