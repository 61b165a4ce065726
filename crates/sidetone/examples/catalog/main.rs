//! A list over a SQLite table, paged by key, for two users who each see their own rows.
//!
//!     cargo run --example catalog --features http,sqlite,client
//!     SIDETONE_TOKEN=north-token sidetone list resources --url http://127.0.0.1:8080/mcp

#[cfg(test)]
mod tests;

use sidetone::auth::{Auth, Rejection};
use sidetone::http::Http;
use sidetone::model::Resource;
use sidetone::{Caller, Error, Page, PageRequest, Result, Server, Template};
use sqlx::SqlitePool;
use sqlx::sqlite::SqliteConnectOptions;

type Context = sidetone::Context<SqlitePool>;

const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS parts (id INTEGER PRIMARY KEY, owner TEXT NOT NULL, name TEXT NOT NULL);
    CREATE INDEX IF NOT EXISTS parts_by_owner ON parts (owner, id);
    INSERT OR IGNORE INTO parts VALUES (1, 'north', 'bolt'), (2, 'south', 'washer'), (3, 'north', 'nut');
";

/// The handler sees a key and a limit. The library seals the key into a cursor that only this caller can use.
async fn list(cx: Context, page: PageRequest<i64>) -> Result<Page<Resource, i64>> {
    let rows: Vec<(i64, String)> =
        sqlx::query_as("SELECT id, name FROM parts WHERE owner = ? AND id > ? ORDER BY id LIMIT ?")
            .bind(cx.caller().subject())
            .bind(page.after().unwrap_or(&0))
            .bind(page.limit() as i64)
            .fetch_all(cx.state())
            .await?;
    Ok(rows.into_iter().map(|(id, name)| (id, Resource::new(format!("part://{id}"), name))).collect())
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Part {
    id: i64,
}

async fn read(cx: Context, part: Part) -> Result<String> {
    let query = sqlx::query_scalar("SELECT name FROM parts WHERE owner = ? AND id = ?");
    query.bind(cx.caller().subject()).bind(part.id).fetch_optional(cx.state()).await?.ok_or_else(Error::not_found)
}

/// A real server would use `JwtVerifier`, or ask its identity provider.
async fn verify(token: String) -> Result<Caller, Rejection> {
    match token.as_str() {
        "north-token" => Ok(Caller::new("north")),
        "south-token" => Ok(Caller::new("south")),
        _ => Err(Rejection::invalid("it is unknown")),
    }
}

async fn open(file: impl AsRef<std::path::Path>) -> sqlx::Result<SqlitePool> {
    let database = SqlitePool::connect_with(SqliteConnectOptions::new().filename(file).create_if_missing(true)).await?;
    sqlx::raw_sql(SCHEMA).execute(&database).await?;
    Ok(database)
}

fn catalog(database: SqlitePool, url: &str) -> anyhow::Result<Http> {
    let server = Server::builder("catalog", "1.0.0")
        .state(database)
        .limits(|limits| limits.resource_page = 50)
        .resource_list(list)
        .template(Template::new("part://{id}", "part"), read)
        .build()?;
    Ok(server.http().auth(Auth::new(url, "https://id.example.com", verify)?))
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let http = catalog(open("catalog.db").await?, "http://127.0.0.1:8080/mcp")?;
    Ok(http.serve(sidetone::http::bind(8080)?).await?)
}
