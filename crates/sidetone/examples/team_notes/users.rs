//! The app's own sign-in. All that Sidetone needs from it is a `Caller` in the request's extensions.

use anyhow::{Context, ensure};
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::AUTHORIZATION;
use axum::middleware::Next;
use axum::response::Response;
use sha2::{Digest, Sha256};
use sidetone::Caller;
use sqlx::SqlitePool;

use crate::notes::TEAM;

pub const SCHEMA: &str = "CREATE TABLE IF NOT EXISTS users (name TEXT PRIMARY KEY, token_hash BLOB NOT NULL UNIQUE)";

/// Returns the user's token. Only its hash is stored.
pub async fn add(db: &SqlitePool, name: &str) -> anyhow::Result<String> {
    let is_word = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_lowercase());
    ensure!(is_word && name != TEAM, "a name is lowercase letters, and is not `{TEAM}`");
    let token: String = sqlx::query_scalar("SELECT hex(randomblob(24))").fetch_one(db).await?;
    let insert = sqlx::query("INSERT INTO users VALUES (?, ?)").bind(name).bind(hash(&token));
    insert.execute(db).await.with_context(|| format!("cannot add {name}"))?;
    Ok(token)
}

pub async fn sign_in(State(db): State<SqlitePool>, mut request: Request, next: Next) -> Result<Response, StatusCode> {
    let header = request.headers().get(AUTHORIZATION).and_then(|header| header.to_str().ok());
    let token = header.and_then(|header| header.strip_prefix("Bearer ")).ok_or(StatusCode::UNAUTHORIZED)?;
    let query = sqlx::query_scalar("SELECT name FROM users WHERE token_hash = ?").bind(hash(token));
    let name: Option<String> = query.fetch_optional(&db).await.map_err(|_| StatusCode::SERVICE_UNAVAILABLE)?;
    request.extensions_mut().insert(Caller::new(name.ok_or(StatusCode::UNAUTHORIZED)?));
    Ok(next.run(request).await)
}

fn hash(token: &str) -> Vec<u8> {
    Sha256::digest(token).to_vec()
}
