//! Notes for a team: a server for several users over a database, mounted in an axum app that has its own sign-in.
//!
//! ```sh
//! cargo run --example team_notes --features http,sqlite -- add-user ada    # prints Ada's token
//! cargo run --example team_notes --features http,sqlite -- serve           # http://127.0.0.1:8080/mcp
//! ```
//!
//! Notes, users and tasks are kept in `team_notes.db`, in the current directory.

mod notes;
#[cfg(test)]
mod tests;
mod users;

use anyhow::bail;
use axum::routing::get;
use axum::{Router, middleware};
use sidetone::TaskStore;
use sqlx::SqlitePool;
use tokio::net::TcpListener;

const DATABASE: &str = "sqlite://team_notes.db";

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["add-user", name] => println!("{}", users::add(&open(DATABASE).await?, name).await?),
        ["serve"] => {
            let listener = TcpListener::bind("127.0.0.1:8080").await?;
            sidetone::announce("Serving MCP at http://127.0.0.1:8080/mcp");
            serve(DATABASE, listener, async { _ = tokio::signal::ctrl_c().await }).await?;
        }
        _ => bail!("usage: team_notes add-user NAME | team_notes serve"),
    }
    Ok(())
}

async fn open(url: &str) -> sqlx::Result<SqlitePool> {
    let db = SqlitePool::connect(&format!("{url}?mode=rwc")).await?;
    sqlx::raw_sql(users::SCHEMA).execute(&db).await?;
    sqlx::raw_sql(notes::SCHEMA).execute(&db).await?;
    Ok(db)
}

async fn serve(
    url: &str,
    listener: TcpListener,
    stop: impl Future<Output = ()> + Send + 'static,
) -> anyhow::Result<()> {
    let (tasks, db) = (TaskStore::open(url).await?, open(url).await?);
    let mcp = notes::server(db.clone(), tasks)?.http().into_service();
    let app = Router::new()
        .route_service("/mcp", mcp.clone())
        .layer(middleware::from_fn_with_state(db, users::sign_in))
        .route("/health", get(async || "ok"));
    let shutdown = async move {
        stop.await;
        mcp.shutdown().await;
    };
    Ok(axum::serve(listener, app).with_graceful_shutdown(shutdown).await?)
}
