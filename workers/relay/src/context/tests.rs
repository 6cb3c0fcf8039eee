//! A journal that is cut at any point gives a valid request for each API, and the same one on a head as afresh.

use super::*;
use domain::*;
use journal::Journal;
use proptest::prelude::*;
use proto::relay::{Fit, Goal, ReplyKey};

/// Makes the events of a session, one commit each, and checks the requests after every one.
struct Writer {
    journal: Journal,
    directory: tempfile::TempDir,
    session: SessionInfo,
    budget: usize,
    /// These keep a head of every request, however short.
    heads: Heads,
    api_of_heads: Api,
}

const TEXTS: [&str; 7] = ["", " \n", "words", "{}", r#"{"path":"a"}"#, r#"{"path":"a"#, "[1]"];
const IDS: [&str; 4] = ["", "call_1", "functions.read:0", "call_1"];
const IMAGE: &str = "data:image/png;base64,AAAA";
const MODELS: [&str; 2] = ["p/ours", "p/theirs"];

/// The heads here end so late that they take in messages which would have had a cache marker.
fn unmarked(request: Option<(String, Shape)>) -> Option<(String, Shape)> {
    request.map(|(body, shape)| (body.replace(r#","cache_control":{"type":"ephemeral"}"#, ""), shape))
}

impl Writer {
    fn commit(&mut self, text: &str, event: impl FnOnce(TextRef) -> Event) {
        let mut batch = self.journal.batch();
        let text = batch.text(text);
        batch.push(event(text));
        batch.commit(&mut self.session).unwrap();
        let apis = [
            (Api::Chat, "/chat/completions"),
            (Api::Responses, "/responses"),
            (Api::Anthropic, "/messages"),
            (Api::Ollama, "/api/chat"),
        ];
        for (api, path) in apis {
            for goal in
                [Goal::Step { may_compact: false }, Goal::Step { may_compact: true }, Goal::Compact { focus: None }]
            {
                let afresh = self.request(api, goal, &Heads::new());
                if api == self.api_of_heads {
                    assert_eq!(unmarked(self.request(api, goal, &self.heads)), unmarked(afresh.clone()));
                }
                let Some((body, _)) = afresh else { continue };
                let body = serde_json::from_str(&body).unwrap();
                let request = testkit::Request::new(path, Default::default(), body, std::time::Instant::now());
                assert_eq!(request.fault(), None, "{:#}", request.body);
                assert!(request.body.to_string().len() < 2 * self.budget + 8000, "{:#}", request.body);
            }
        }
    }

    fn request(&self, api: Api, goal: Goal, heads: &Heads) -> Option<(String, Shape)> {
        let order = RequestOrder {
            retries: 0,
            key: ReplyKey { session: self.session.id.clone(), message: self.session.messages },
            family: self.session.id.clone(),
            model: Model { provider: "p".into(), id: "ours".into(), api, ..Model::default() },
            places: None,
            preamble: Preamble { system: "system".into(), tools: Vec::new() },
            context: self.session.context.clone(),
            room_bytes: self.budget,
        };
        // A session asks for nothing while a step, or one of its calls, is unfinished. A head relies on that.
        let heads = if self.is_at_rest() { heads } else { &Heads::new() };
        let context = Context::new(&self.journal, heads, &order).unwrap();
        let Fit::Ask(purpose) = context.fit(goal).unwrap() else { return None };
        let built = context.build(purpose, self.directory.path()).unwrap();
        Some((std::io::read_to_string(built.body).unwrap(), built.shape))
    }

    fn is_at_rest(&self) -> bool {
        let latest = self.journal.message(&self.session.id, self.session.messages - 1).unwrap();
        latest.state != MessageState::Streaming && latest.tools().all(|(_, tool)| tool.state.is_finished())
    }

    fn step(&mut self, parts: &[(u8, usize, usize)], ending: u8, model: &str) {
        let message = self.session.messages;
        self.commit("", |_| Event::StepStarted { message, model: model.into() });
        for (part, (kind, text, other)) in (0..).zip(parts.iter().copied()) {
            let long = "long words ".repeat(900);
            let text = TEXTS.get(text).copied().unwrap_or(&long);
            let text_id = TextId(0);
            match kind {
                0 => {
                    self.commit("", |_| Event::TextStarted { message, part, text_id });
                    self.commit(text, |text| Event::TextEnded { message, part, text });
                }
                1 => {
                    self.commit("", |_| Event::ReasoningStarted { message, part, text_id });
                    self.commit(text, |text| Event::ReasoningEnded { message, part, text });
                    let seals = [
                        Seal::Echo,
                        Seal::Signature("s".into()),
                        Seal::Encrypted("e".into()),
                        Seal::Details("[]".into()),
                    ];
                    self.commit(&serde_json::to_string(&seals[other]).unwrap(), |seal| Event::Sealed {
                        message,
                        part,
                        seal,
                    });
                }
                _ => {
                    let call = IDS[other].into();
                    let tool = IDS[3 - other].into();
                    self.commit("", |_| Event::ToolInputStarted { message, part, text_id, call, tool });
                    self.commit(text, |input| Event::ToolInputEnded { message, part, input, summary: String::new() });
                }
            }
        }
        self.commit("", |_| match ending {
            0 => Event::StepInterrupted { message, by: Interruption::User },
            1 => Event::StepRecovered { message },
            2 => Event::StepEnded { message, finish: Finish::Length, usage: Usage::default() },
            _ => Event::StepEnded { message, finish: Finish::Stop, usage: Usage::default() },
        });
        for (part, (_, text, other)) in (0..).zip(parts).filter(|(_, (kind, ..))| *kind > 1) {
            let output = TEXTS.get(*text).map_or_else(|| "output ".repeat(2000), |text| (*text).into());
            let has_image = *other == 0;
            self.commit(if has_image { IMAGE } else { &output }, |output| Event::ToolSucceeded {
                message,
                part,
                output,
                diff: None,
                image: has_image.then_some(output),
                has_failed_check: false,
            });
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), cases: 40, failure_persistence: None, ..Default::default() })]
    #[test]
    fn a_journal_cut_at_any_point_gives_a_valid_request_for_each_api(
        moves in prop::collection::vec((0..9u8, prop::collection::vec((0..4u8, 0..8usize, 0..4usize), 0..4), 0..6u8, 0..2usize), 1..10),
        budget in prop::sample::select(vec![1500, 6000, 100_000]),
        api_of_heads in prop::sample::select(vec![Api::Chat, Api::Responses, Api::Anthropic]),
    ) {
        let directory = tempfile::tempdir().unwrap();
        let mut heads = Heads::new();
        heads.messages_min = 0;
        heads.tail_messages = 2;
        let mut writer = Writer { journal: Journal::open(directory.path()).unwrap(), session: SessionInfo::new("s".into()), budget, directory, heads, api_of_heads };
        for (index, (kind, parts, ending, model)) in moves.into_iter().enumerate() {
            let message = writer.session.messages;
            let prompt = PromptId(index.to_string());
            let reason = CompactionReason::Auto;
            match kind {
                _ if index == 0 || kind == 0 => writer.commit("prompt", |text| Event::Prompted { prompt, message, text }),
                1 => writer.commit("{}", |input| Event::ShellStarted { prompt, message, input, summary: "ls".into() }),
                2 => {
                    let recent = message.saturating_sub(ending.into()).max(writer.session.context.scope.kept_from);
                    writer.commit("", |_| Event::CompactionStarted { message, reason, model: MODELS[0].into(), prompt: None });
                    writer.commit("notes", |text| Event::CompactionEnded { message, reason, text, recent, usage: Usage::default() });
                }
                3 => writer.commit("", |_| Event::Pruned { before: message }),
                4 if ending < 3 => {
                    let message = writer.journal.prompt_before(&writer.session.id, message).unwrap().unwrap();
                    writer.commit("", |_| Event::RevertCommitted { message });
                }
                _ => writer.step(&parts, ending, MODELS[model]),
            }
        }
    }
}
