//! Finding a thing by its name, and saying which names are near one that is wrong.

use anyhow::Result;
use futures_util::{Stream, StreamExt, TryStreamExt};
use sidetone::client::{ClientError, Items};
use sidetone::model::ErrorCode;

use crate::exit::Exit;

const SUGGESTIONS: usize = 3;
/// With no name near enough, up to this many are listed.
const LISTED: usize = 12;
const NEAR: f64 = 0.75;

/// A server that lacks a list's method has nothing of that kind.
pub fn or_empty<T>(items: Items<T>) -> impl Stream<Item = Result<T, ClientError>> {
    items.filter(|item| std::future::ready(!item.as_ref().is_err_and(is_unknown_method)))
}

pub fn is_unknown_method(error: &ClientError) -> bool {
    matches!(error, ClientError::Rpc(error) if error.code == ErrorCode::METHOD_NOT_FOUND)
}

/// Walks a list only as far as the item.
pub async fn find<T>(kind: &str, wanted: &str, items: Items<T>, name: impl Fn(&T) -> &str) -> Result<T> {
    let (mut items, mut others) = (or_empty(items), Vec::new());
    while let Some(item) = items.try_next().await? {
        if name(&item) == wanted {
            return Ok(item);
        }
        others.push(name(&item).to_owned());
    }
    Err(unknown(kind, wanted, &others))
}

/// The usage error for a name that is not among the known ones.
pub fn unknown(kind: &str, wanted: &str, known: &[impl AsRef<str>]) -> anyhow::Error {
    let known: Vec<&str> = known.iter().map(AsRef::as_ref).collect();
    let near = nearest(wanted, &known);
    let hint = match known.len() {
        0 => "there are none".to_owned(),
        _ if !near.is_empty() => format!("did you mean {}?", quoted(&near, " or ")),
        count if count <= LISTED => format!("the choices are {}", quoted(&known, ", ")),
        count => format!("the choices are {} and {} more", quoted(&known[..LISTED], ", "), count - LISTED),
    };
    Exit::Usage.error(format!("there is no {kind} `{wanted}`; {hint}"))
}

fn nearest<'a>(wanted: &str, known: &[&'a str]) -> Vec<&'a str> {
    let wanted = wanted.to_lowercase();
    let score = |name: &str| {
        let name = name.to_lowercase();
        // Jaro-Winkler alone misses a swap in a very short name.
        if strsim::osa_distance(&wanted, &name) <= 1 { 1.0 } else { strsim::jaro_winkler(&wanted, &name) }
    };
    let mut scored: Vec<_> =
        known.iter().map(|name| (score(name), *name)).filter(|(score, _)| *score >= NEAR).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored.into_iter().take(SUGGESTIONS).map(|(_, name)| name).collect()
}

pub fn quoted(names: &[&str], separator: &str) -> String {
    names.iter().map(|name| format!("`{}`", crate::text::line(name))).collect::<Vec<_>>().join(separator)
}
