//! One explanation of a result: its evidence in figures, and one thing to do.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::finding_code::FindingCode;
use crate::text::{Message, Millis, json};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub code: FindingCode,
    pub candidate: String,
    /// The evidence, then the advice.
    pub message: String,
    pub evidence: String,
    pub advice: Message,
    /// The wall time that its cure would save: in the program, or else in one that starts once and makes a thousand
    /// calls. It is null where that is not known, or something else than time is at stake.
    pub at_stake_ms: Option<Millis>,
    /// It is the reason for the recommendation.
    pub decides: bool,
    /// Its evidence does not say whom it is about.
    #[serde(skip)]
    pub needs_name: bool,
}

impl Finding {
    pub fn new(
        code: FindingCode,
        about: &str,
        at_stake_ms: Option<Millis>,
        evidence: String,
        advice: impl Into<Message>,
    ) -> Self {
        let candidate = about.to_owned();
        let advice = advice.into();
        let message = format!("{evidence} {advice}");
        Self { code, candidate, message, evidence, advice, at_stake_ms, decides: false, needs_name: true }
    }

    pub fn is_doubt(&self) -> bool {
        self.at_stake_ms.is_none()
    }

    pub fn named_evidence(&self) -> String {
        if self.needs_name { format!("{}: {}", self.candidate, self.evidence) } else { self.evidence.clone() }
    }

    /// The manual knows it by that code.
    pub fn with_code(&self) -> Message {
        Message::from(format!("[{}]", json::name(self.code))).then(self.in_full())
    }

    pub fn in_full(&self) -> Message {
        Message::from(self.named_evidence()).then(self.advice.clone())
    }
}
