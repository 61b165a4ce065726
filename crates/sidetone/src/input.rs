//! The questions that a handler has asked and the answers that it has had, which survive its being run again.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::model::Object;
use crate::util::{base64url, canonical};

/// What the user did with a question.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Answer<T> {
    /// Answered it.
    Accepted(T),
    /// Refused it.
    Declined,
    /// Dismissed it without choosing.
    Cancelled,
}

impl<T> Answer<T> {
    /// The answer, if one was given.
    pub fn accepted(self) -> Option<T> {
        match self {
            Self::Accepted(answer) => Some(answer),
            Self::Declined | Self::Cancelled => None,
        }
    }
}

/// Stored with tasks, so its JSON form is part of the store's format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Question {
    pub method: String,
    pub params: Object,
    digest: String,
}

impl Question {
    pub fn new(method: &str, params: Object) -> Self {
        // A legacy client is given a new random id each time, which does not make it another question.
        let text =
            params.iter().filter(|(key, _)| *key != "elicitationId").map(|(key, value)| (key.clone(), value.clone()));
        let digest = base64url(&Sha256::digest(canonical(json!([method, text.collect::<Object>()])))[..16]);
        Self { method: method.into(), params, digest }
    }

    pub fn answered(&self, value: Value) -> Reply {
        Reply { question: Some(self.digest.clone()), value }
    }
}

pub(crate) fn input_requests(questions: &BTreeMap<String, Question>) -> Object {
    questions
        .iter()
        .map(|(key, question)| (key.clone(), json!({ "method": question.method, "params": question.params })))
        .collect()
}

/// Sealed in request state and stored with tasks, so its JSON form is part of both formats.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Reply {
    /// The digest of the question that it answers. An answer that came without request state has none until it is used.
    question: Option<String>,
    value: Value,
}

/// What a modern client carries from one round to the next.
#[derive(Serialize, Deserialize)]
pub(crate) struct RequestState {
    round: u32,
    replies: BTreeMap<String, Reply>,
    /// The digests of this round's questions.
    asked: BTreeMap<String, String>,
}

#[derive(Default)]
pub(crate) struct Dialogue {
    pub round: u32,
    pub replies: BTreeMap<String, Reply>,
    pub pending: BTreeMap<String, Question>,
    /// The handler has asked to go on as a task.
    pub wants_task: bool,
    uses: BTreeMap<String, u32>,
}

impl Dialogue {
    /// Picks up a modern call where its last round left it. Answers to questions that were not asked are ignored.
    pub fn resume(state: Option<RequestState>, responses: Object) -> Self {
        let Some(RequestState { round, mut replies, mut asked }) = state else {
            let replies = responses.into_iter().map(|(key, value)| (key, Reply { question: None, value })).collect();
            return Self { replies, ..Self::default() };
        };
        for (key, value) in responses {
            if let Some(digest) = asked.remove(&key) {
                replies.insert(key, Reply { question: Some(digest), value });
            }
        }
        Self { round, replies, ..Self::default() }
    }

    pub fn suspend(&self) -> RequestState {
        let asked = self.pending.iter().map(|(key, question)| (key.clone(), question.digest.clone())).collect();
        RequestState { round: self.round + 1, replies: self.used_replies(), asked }
    }

    pub fn used_replies(&self) -> BTreeMap<String, Reply> {
        self.replies
            .iter()
            .filter(|(_, reply)| reply.question.is_some())
            .map(|(key, reply)| (key.clone(), reply.clone()))
            .collect()
    }

    /// The key on the wire. A key that is used again, as in a loop, names a new question. With `never_reuse`, so does
    /// one whose text has changed since an earlier run.
    pub fn key_for(&mut self, key: &str, question: &Question, never_reuse: bool) -> String {
        let uses = self.uses.entry(key.into()).or_default();
        *uses += 1;
        let key = if *uses == 1 { key.into() } else { format!("{key}#{uses}") };
        let changed = self.replies.get(&key).is_some_and(|reply| reply.question.as_ref() != Some(&question.digest));
        if never_reuse && changed { format!("{key}#{}", question.digest) } else { key }
    }

    /// The answer to this question, unless it was given to another text.
    pub fn reply(&mut self, key: &str, question: &Question) -> Option<Value> {
        let reply = self.replies.get_mut(key)?;
        (*reply.question.get_or_insert_with(|| question.digest.clone()) == question.digest).then(|| reply.value.clone())
    }
}
