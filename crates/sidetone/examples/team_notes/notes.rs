//! The MCP server. A note is `notes://SPACE/ID`, where the space is `team` or its author's name.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sidetone::model::Resource;
use sidetone::{Caller, ConfigError, Error, Item, Json, Page, PageRequest, Result, Server, TaskStore, Template, Tool};
use sqlx::SqlitePool;

type Context = sidetone::Context<SqlitePool>;

pub const TEAM: &str = "team";
pub const SCHEMA: &str = "CREATE TABLE IF NOT EXISTS notes (
    id INTEGER PRIMARY KEY AUTOINCREMENT, space TEXT NOT NULL, author TEXT NOT NULL, title TEXT NOT NULL, body TEXT NOT NULL
)";

pub fn server(db: SqlitePool, tasks: TaskStore) -> Result<Server<SqlitePool>, ConfigError> {
    Server::builder("team-notes", "1.0.0")
        .state(db)
        .task_store(tasks)
        .visibility(may_see)
        .resource_list(list)
        .template(Template::new("notes://{space}/{id}", "note").mime_type("text/markdown"), read)
        .tool(Tool::new("add_note", "Writes a note"), add)
        .tool(Tool::new("delete_note", "Deletes one of the user's own notes, after asking"), delete)
        .tool(Tool::new("count_tags", "Counts the #tags in all notes that the user can read").task_rerunnable(), tags)
        .build()
}

/// Governs lists, reads and change notices alike. It needs only the URI, so it also works for a note that is gone.
fn may_see(caller: &Caller, item: &Item) -> bool {
    let Item::Resource(uri) = item else { return true };
    let space = uri.strip_prefix("notes://").and_then(|path| path.split('/').next());
    space.is_some_and(|space| space == TEAM || Some(space) == caller.subject())
}

fn user(cx: &Context) -> Result<&str> {
    Ok(cx.caller().subject().ok_or("a request came without signing in")?)
}

fn uri(space: &str, id: i64) -> String {
    format!("notes://{space}/{id}")
}

async fn list(cx: Context, page: PageRequest<i64>) -> Result<Page<Resource, i64>> {
    let query =
        sqlx::query_as("SELECT id, space, title FROM notes WHERE space IN (?, ?) AND id > ? ORDER BY id LIMIT ?");
    let query = query.bind(TEAM).bind(user(&cx)?).bind(page.after().unwrap_or(&0)).bind(page.limit() as i64);
    let rows: Vec<(i64, String, String)> = query.fetch_all(cx.state()).await?;
    Ok(rows.into_iter().map(|(id, space, title)| (id, Resource::new(uri(&space, id), title))).collect())
}

#[derive(Deserialize, JsonSchema)]
struct Address {
    space: String,
    id: i64,
}

async fn read(cx: Context, note: Address) -> Result<String> {
    let query = sqlx::query_scalar("SELECT body FROM notes WHERE space = ? AND id = ?").bind(note.space).bind(note.id);
    query.fetch_optional(cx.state()).await?.ok_or_else(Error::not_found)
}

#[derive(Deserialize, JsonSchema)]
struct NewNote {
    title: String,
    /// The note, in Markdown.
    body: String,
    /// Whether the whole team may read it.
    #[serde(default)]
    shared: bool,
}

async fn add(cx: Context, note: NewNote) -> Result<String> {
    let author = user(&cx)?;
    let space = if note.shared { TEAM } else { author }.to_owned();
    let insert = sqlx::query_scalar("INSERT INTO notes (space, author, title, body) VALUES (?, ?, ?, ?) RETURNING id");
    let insert = insert.bind(space.clone()).bind(author.to_owned()).bind(note.title).bind(note.body);
    let server = cx.server();
    // A cancellation must not come between the write and its notice.
    cx.protect(async move {
        let uri = uri(&space, insert.fetch_one(server.state()).await?);
        server.list_changed(Item::Resource(uri.clone()));
        Ok::<_, Error>(uri)
    })
    .await
}

#[derive(Deserialize, JsonSchema)]
struct Delete {
    /// The number at the end of the note's URI.
    id: i64,
}

#[derive(Deserialize, JsonSchema)]
struct Confirm {
    /// Delete it for good.
    confirm: bool,
}

async fn delete(cx: Context, Delete { id }: Delete) -> Result<String> {
    // What comes before a question may run twice, so it only reads.
    let query = sqlx::query_as("SELECT space, title FROM notes WHERE id = ? AND author = ?").bind(id).bind(user(&cx)?);
    let note: Option<(String, String)> = query.fetch_optional(cx.state()).await?;
    let (space, title) = note.ok_or_else(|| Error::tool(format!("You have no note with the id {id}")))?;

    let answer = cx.elicit::<Confirm>("confirm", format!("Delete {title:?}?")).await?;
    if !answer.accepted().is_some_and(|form| form.confirm) {
        return Ok(format!("Kept {title:?}"));
    }
    let server = cx.server();
    cx.protect(async move {
        sqlx::query("DELETE FROM notes WHERE id = ?").bind(id).execute(server.state()).await?;
        server.list_changed(Item::Resource(uri(&space, id)));
        server.resource_updated(&uri(&space, id));
        Ok::<_, Error>(format!("Deleted {title:?}"))
    })
    .await
}

#[derive(Default, Serialize, JsonSchema)]
struct Tags {
    /// How often each tag is used.
    tags: BTreeMap<String, u64>,
}

/// It only reads, so it is safe to run again after a crash. Its progress becomes the task's status message.
async fn tags(cx: Context, _: ()) -> Result<Json<Tags>> {
    let query = sqlx::query_scalar("SELECT id FROM notes WHERE space IN (?, ?)").bind(TEAM).bind(user(&cx)?);
    let ids: Vec<i64> = query.fetch_all(cx.state()).await?;
    let (done, mut found) = (cx.counter(ids.len()), Tags::default());
    for id in ids {
        let query = sqlx::query_scalar("SELECT body FROM notes WHERE id = ?").bind(id);
        let body: String = query.fetch_optional(cx.state()).await?.unwrap_or_default();
        for tag in body.split_whitespace().filter_map(|word| word.strip_prefix('#')) {
            let tag = tag.trim_end_matches(|c: char| c.is_ascii_punctuation()).to_lowercase();
            if !tag.is_empty() {
                *found.tags.entry(tag).or_default() += 1;
            }
        }
        done.inc(1);
    }
    Ok(Json(found))
}
