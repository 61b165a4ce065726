//! The result of a review, with every credential masked. Its JSON form is promised to stay; docs/check.md defines it.

mod calls;
mod evidence;
mod finding;
mod page;
mod question;
mod terminal;

use serde::{Serialize, Serializer};
use sidetone::Revision;

pub use page::page;
pub use terminal::for_terminal;

use self::calls::CallReport;
use self::evidence::Evidence;
use self::finding::Finding;
use self::question::Question;
use super::ledger::Status;
use super::review::{Era, Review};
use super::rules::{self, Basis, Rule, Topic};
use super::words::{clip, count};
use crate::exit::Exit;
use crate::target::Target;

const FORMAT: u32 = 1;

#[derive(Serialize)]
pub struct Report {
    format: u32,
    verdict: Verdict,
    #[serde(rename = "exit_code", serialize_with = "exit_code")]
    pub exit: Exit,
    target: String,
    transport: &'static str,
    server: Option<ServerName>,
    eras: Vec<EraReport>,
    questions: Vec<Question>,
    findings: Vec<Finding>,
    checks: Vec<Check>,
    pub calls: Vec<CallReport>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Verdict {
    Clean,
    Advice,
    Failed,
    Unreached,
}

#[derive(Serialize)]
struct ServerName {
    name: String,
    version: String,
}

#[derive(Serialize)]
struct EraReport {
    era: &'static str,
    revision: &'static str,
    reviewed: bool,
    reason: Option<String>,
}

#[derive(Serialize)]
pub struct Check {
    rule: &'static str,
    topic: Topic,
    statement: &'static str,
    revision: &'static str,
    status: Status,
    detail: String,
}

impl Report {
    pub fn new(review: &Review, eras: &[Era], is_strict: bool) -> Self {
        let evidence = Evidence(&review.secrets);
        let (mut findings, mut checks, mut calls, mut server) = (Vec::new(), Vec::new(), Vec::new(), None);
        for era in eras.iter().rev() {
            let Ok(reviewed) = &era.outcome else { continue };
            let text = |member: &str| reviewed.server[member].as_str().map(|text| clip(&evidence.text(text), 100));
            server =
                server.or(text("name").map(|name| ServerName { name, version: text("version").unwrap_or_default() }));
            for (rule, entry) in rules::ALL.iter().filter_map(|rule| Some((rule, reviewed.watch.ledger.get(rule)?))) {
                let notes: Vec<String> = entry.notes.iter().map(|note| evidence.text(note)).collect();
                checks.push(Check::new(rule, era.revision, entry.status, notes.join("; ")));
                if entry.status == Status::Failed {
                    Finding::new(rule, era, entry, notes, &evidence).add_to(&mut findings);
                }
            }
            calls.extend(reviewed.watch.calls.iter().map(|call| CallReport::new(call, era.revision, &evidence)));
        }
        findings.sort_by_key(|finding| finding.basis);
        let (verdict, exit) = match findings.first().map(|worst| worst.basis) {
            _ if checks.is_empty() => (Verdict::Unreached, Exit::Connection),
            Some(Basis::Must) => (Verdict::Failed, Exit::Failed),
            Some(_) => (Verdict::Advice, if is_strict { Exit::Failed } else { Exit::Success }),
            None => (Verdict::Clean, Exit::Success),
        };
        let question = |&(topic, question, decisive)| Question::new(topic, question, decisive, &checks, &findings);
        Self {
            format: FORMAT,
            verdict,
            exit,
            target: evidence.text(&describe(&review.target)),
            transport: if matches!(review.target, Target::Url { .. }) { "http" } else { "stdio" },
            server,
            eras: eras.iter().rev().map(|era| EraReport::new(era, &evidence)).collect(),
            questions: rules::QUESTIONS.iter().map(question).collect(),
            findings,
            checks,
            calls,
        }
    }

    pub fn why_unreached(&self) -> String {
        let mut reasons: Vec<&str> = self.eras.iter().rev().filter_map(|era| era.reason.as_deref()).collect();
        // Both openings mostly fail for one cause, and then differ only in the method that they name.
        reasons.dedup_by_key(|reason| reason.split_once(" got ").map_or(*reason, |(_, cause)| cause));
        if reasons.iter().any(|reason| reason.contains(" got HTTP 401")) {
            reasons.push("Give a credential that it accepts, in SIDETONE_TOKEN or with --header.");
        }
        format!("the server was not reached, so nothing was checked\n{}", reasons.join("\n"))
    }

    fn title(&self) -> String {
        let name = |server: &ServerName| format!("{} {}", server.name, server.version).trim().to_owned();
        self.server.as_ref().map_or_else(|| "An unnamed server".into(), name)
    }

    fn headline(&self) -> String {
        let musts = self.findings.iter().filter(|finding| finding.basis == Basis::Must).count();
        let lesser = count(self.findings.len() - musts, "lesser finding");
        match self.verdict {
            Verdict::Unreached => "The server was not reached".into(),
            Verdict::Clean => "No findings".into(),
            Verdict::Advice => format!("No MUST is broken; {lesser}"),
            Verdict::Failed if musts == self.findings.len() => format!("{} broken", count(musts, "MUST")),
            Verdict::Failed => format!("{} broken; {lesser}", count(musts, "MUST")),
        }
    }

    fn tally(&self) -> String {
        let with = |status| self.checks.iter().filter(|check| check.status == status).count();
        let [passed, failed, untested, inapplicable] =
            [Status::Passed, Status::Failed, Status::Untested, Status::Inapplicable].map(with);
        format!(
            "{} passed, {failed} failed, {untested} not tested, {inapplicable} not applicable",
            count(passed, "check")
        )
    }
}

impl EraReport {
    fn new(era: &Era, evidence: &Evidence) -> Self {
        let reason = era.outcome.as_ref().err().map(|why| evidence.lines(why));
        Self { era: era_name(era.revision), revision: era.revision.as_str(), reviewed: reason.is_none(), reason }
    }

    fn short_reason(&self) -> &str {
        self.reason.as_deref().and_then(|reason| reason.lines().next()).unwrap_or_default()
    }
}

impl Check {
    fn new(rule: &Rule, revision: Revision, status: Status, detail: String) -> Self {
        Self {
            rule: rule.id,
            topic: rule.topic,
            statement: rule.statement,
            revision: revision.as_str(),
            status,
            detail,
        }
    }
}

/// The colour that something gets, in a terminal and on the page.
#[derive(Clone, Copy)]
pub enum Tone {
    Good,
    Warn,
    Bad,
    Quiet,
}

impl Tone {
    fn of_verdict(verdict: &Verdict) -> Self {
        match verdict {
            Verdict::Clean => Self::Good,
            Verdict::Advice => Self::Warn,
            Verdict::Failed | Verdict::Unreached => Self::Bad,
        }
    }

    fn of_basis(basis: &Basis) -> Self {
        if *basis == Basis::Must { Self::Bad } else { Self::Warn }
    }
}

pub fn era_name(revision: Revision) -> &'static str {
    if revision.is_modern() { "modern" } else { "legacy" }
}

/// The URL or the command line, not masked.
pub fn describe(target: &Target) -> String {
    match target {
        Target::Url { url, .. } => url.clone(),
        Target::Command(program) => {
            let words = [&program.path].into_iter().chain(&program.args).map(|word| word.to_string_lossy());
            words.collect::<Vec<_>>().join(" ")
        }
    }
}

fn exit_code<S: Serializer>(exit: &Exit, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_u8(*exit as u8)
}
