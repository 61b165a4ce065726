//! Files as resources: listing them, reading one, and completing a path.

use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;
use sidetone::model::{Resource, ResourceContents};
use sidetone::{CompletionRequest, Error, Level, Page, PageRequest, Result};

use super::tree::Tree;
use super::{Context, uri, walk};

/// In Base64, a file of this size still fits in a message of 16 MiB.
const MAX_FILE_BYTES: u64 = 11 << 20;
/// How many paths are ranked and counted for one completion.
const MAX_CANDIDATES: usize = 100_000;

pub async fn list(cx: Context, page: PageRequest<PathBuf>) -> Result<Page<Resource, PathBuf>> {
    cx.blocking(move |cx| {
        let after = page.after().map_or(Path::new(""), PathBuf::as_path);
        let paths = walk::files(cx, after, |_| true).filter(|path| path != after && has_uri(cx, path));
        Ok(paths.take(page.limit()).map(|path| (path.clone(), describe(&cx.state().tree, &path))).collect())
    })
    .await
}

/// A template's variables are text, so a file whose name is not could be listed but never read.
fn has_uri(cx: &Context, path: &Path) -> bool {
    let is_text = path.to_str().is_some();
    if !is_text {
        cx.log(Level::Notice, format_args!("left out {:?}, whose name is not UTF-8", uri::display(path)));
    }
    is_text
}

fn describe(tree: &Tree, path: &Path) -> Resource {
    let mut resource = Resource::new(tree.uris.of(path), uri::display(path));
    resource.mime_type = media_type(path).map(String::from);
    resource.size = tree.root().join(path).symlink_metadata().ok().map(|metadata| metadata.len());
    resource
}

fn media_type(path: &Path) -> Option<&'static str> {
    match path.extension()?.to_str()? {
        // The registered meaning of these is video.
        "ts" | "mts" => Some("text/x-typescript"),
        extension => mime_guess::from_ext(extension).first_raw(),
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct File {
    path: String,
}

pub async fn read(cx: Context, file: File) -> Result<ResourceContents> {
    cx.blocking(move |cx| {
        let (tree, path) = (&cx.state().tree, PathBuf::from_iter(file.path.split('/')));
        let contents = |fallback| ResourceContents::new("").mime_type(media_type(&path).unwrap_or(fallback));
        let bytes = read_whole(tree, &path)?;
        Ok(match str::from_utf8(&bytes) {
            Ok(text) if !text.contains('\0') => contents("text/plain").text(text),
            _ => contents("application/octet-stream").bytes(bytes),
        })
    })
    .await
}

fn read_whole(tree: &Tree, path: &Path) -> Result<Vec<u8>> {
    if !tree.has(path) || !tree.root().join(path).is_file() {
        return Err(Error::not_found());
    }
    let name = uri::display(path);
    let file = tree.open(path).map_err(|error| match error.kind() {
        ErrorKind::NotFound => Error::not_found(),
        _ => Error::tool(format!("Cannot read {name:?}: {error}")),
    })?;
    let size = file.metadata()?.len();
    if size > MAX_FILE_BYTES {
        return Err(Error::tool(format!(
            "{name:?} is too large for one message: it has {size} bytes, and the limit is {MAX_FILE_BYTES}. \
             The tool `search` can find lines in it."
        )));
    }
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Suggests the files whose paths start with the typed text, in any case. The shallowest come first.
pub async fn complete(cx: Context, request: CompletionRequest) -> Result<Vec<String>> {
    let typed = request.value().trim_start_matches("./").to_lowercase();
    cx.blocking(move |cx| {
        let may_hold_some = |directory: &Path| {
            let directory = uri::display(directory).to_lowercase();
            directory.starts_with(&typed) || typed.starts_with(&directory)
        };
        let mut paths: Vec<String> = walk::files(cx, Path::new(""), may_hold_some)
            .filter(|path| has_uri(cx, path))
            .map(|path| uri::display(&path))
            .filter(|path| path.to_lowercase().starts_with(&typed))
            .take(MAX_CANDIDATES)
            .collect();
        paths.sort_by_cached_key(|path| path.matches('/').count());
        Ok(paths)
    })
    .await
}
