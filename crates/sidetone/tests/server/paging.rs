use std::collections::BTreeSet;
use std::ops::Bound;
use std::sync::{Arc, Mutex};

use proptest::prelude::*;
use sidetone::model::{Resource, ToolInfo};
use sidetone::{Context, Error, Invocation, Item, Page, PageRequest, Result, Server, ServerBuilder};

use crate::support::*;

fn resource(key: u32) -> Resource {
    Resource::new(format!("n:{key:06}"), key.to_string())
}

pub fn with_resources(builder: ServerBuilder, count: u32) -> Server {
    (0..count).fold(builder, |builder, key| builder.resource(resource(key), ok)).build().unwrap()
}

type Table = Mutex<BTreeSet<u32>>;

async fn rows(cx: Context<Table>, page: PageRequest<u32>) -> Result<Page<Resource, u32>> {
    let after = page.after().map_or(Bound::Unbounded, Bound::Excluded);
    let table = cx.state().lock().unwrap();
    Ok(table.range((after, Bound::Unbounded)).take(page.limit()).map(|key| (*key, resource(*key))).collect())
}

async fn page_sizes(client: &mut Connection, method: &str, list: &str) -> Vec<usize> {
    client.pages(method, list, "name").await.iter().map(Vec::len).collect()
}

#[tokio::test]
async fn resources_come_a_thousand_a_page_and_tools_in_one() {
    let tools = (0..1_500).fold(builder(), |builder, n| builder.tool(tool(&format!("t{n}")), ok));
    let mut client = Connection::stream(&with_resources(tools, 2_000), LEGACY).await;
    assert_eq!(page_sizes(&mut client, "resources/list", "resources").await, [1_000, 1_000]);
    assert_eq!(page_sizes(&mut client, "tools/list", "tools").await, [1_500]);
}

#[tokio::test]
async fn a_page_is_cut_before_it_outgrows_a_message() {
    let server = with_resources(builder().limits(|limits| limits.message_bytes = 2_000), 100);
    let sizes = page_sizes(&mut Connection::stream(&server, MODERN).await, "resources/list", "resources").await;
    assert!(sizes.len() > 1 && sizes.iter().sum::<usize>() == 100, "{sizes:?}");
}

#[tokio::test]
async fn a_long_run_of_hidden_items_gives_a_short_page_with_a_cursor() {
    let server = builder()
        .state(Mutex::new((0..25_000).collect()))
        .resource_list(rows)
        .visibility(|_, item| matches!(item, Item::Resource(uri) if uri == "n:000000" || uri == "n:024999"))
        .build()
        .unwrap();
    let pages = Connection::stream(&server, MODERN).await.pages("resources/list", "resources", "name").await;
    assert_eq!(pages, [&["0"][..], &[], &["24999"]]);
}

#[tokio::test]
async fn a_list_is_public_only_if_it_is_the_same_for_everyone() {
    let scope =
        async |mut client: Connection| client.request("resources/list", json!({})).await.result()["cacheScope"].clone();
    let plain = builder().build().unwrap();
    assert_eq!(scope(Connection::http(&plain, MODERN).await).await, "public");
    assert_eq!(scope(Connection::of_caller(&plain, MODERN, "someone").await).await, "private");
    let filtered = builder().visibility(|_, _| true).build().unwrap();
    assert_eq!(scope(Connection::http(&filtered, MODERN).await).await, "private");
    let from_handler = builder().state(Table::default()).resource_list(rows).build().unwrap();
    assert_eq!(scope(Connection::http(&from_handler, MODERN).await).await, "private");
}

#[tokio::test]
async fn a_handler_that_ignores_its_key_is_an_error_and_not_a_loop() {
    let stuck = async |_: Context, _: PageRequest<u32>| Ok(Page::from_iter([(1, resource(1))]));
    let server = builder().resource_list(stuck).build().unwrap();
    assert_eq!(Connection::stream(&server, MODERN).await.request("resources/list", json!({})).await.error().0, -32603);
}

#[tokio::test]
async fn listed_tools_follow_the_registered_ones_and_can_be_called() {
    let list = async |_: Context, page: PageRequest<u32>| {
        let keys = page.after().map_or(0, |key| key + 1)..3;
        Ok(keys.map(|key| (key, ToolInfo::new(format!("listed{key}"), json!({ "type": "object" })))).collect())
    };
    let call = async |_: Context, call: Invocation| {
        call.name.strip_prefix("listed").map(String::from).ok_or_else(Error::not_found)
    };
    let server = builder().limits(|limits| limits.catalog_page = Some(2)).tool(tool("work"), ok).tool_list(list, call);
    let mut client = Connection::stream(&server.build().unwrap(), MODERN).await;
    assert_eq!(client.pages("tools/list", "tools", "name").await, [["work", "listed0"], ["listed1", "listed2"]]);
    assert_eq!(client.call("listed2", json!({})).await.text(), "2");
    assert_eq!(client.call("other", json!({})).await.error(), (-32602, "Unknown tool: other"));
}

#[tokio::test]
async fn a_walk_that_is_stuck_or_polls_too_much_raises_one_alert() {
    let server = with_resources(builder().limits(|limits| (limits.resource_page, limits.polling_alert) = (1, 5)), 3);
    let mut client = Connection::stream(&server, MODERN).await;
    for _ in 0..15 {
        let cursor = client.request("resources/list", json!({})).await.result()["nextCursor"].clone();
        client.request("resources/list", json!({ "cursor": cursor })).await.result();
    }
    assert_eq!((server.stats().cursor_loops, server.stats().excessive_polling), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn following_many_tasks_politely_raises_no_alert_and_hammering_one_does() {
    let server = builder().tool(tool("work").task(), ok).build().unwrap();
    let mut client = Connection::stream(&server, LEGACY).await;
    for (tasks, polls, alerts) in [(40, 10, 0), (1, 200, 1)] {
        for _ in 0..tasks {
            let created = client.request("tools/call", json!({ "name": "work", "task": {} })).await;
            for _ in 0..polls {
                client.request("tasks/get", json!({ "taskId": created.result()["task"]["taskId"] })).await;
            }
        }
        assert_eq!(server.stats().excessive_polling, alerts);
    }
}

/// Between pages, each key of a step is added or removed, or else hidden or shown.
type Steps = Vec<Vec<(u32, bool)>>;

async fn walk_under_change(from_handler: bool, size: usize, mut present: BTreeSet<u32>, steps: Steps) {
    let hidden = Arc::new(Mutex::new((0..60).step_by(7).map(|key| resource(key).uri).collect::<BTreeSet<_>>()));
    let policy = hidden.clone();
    let server = builder()
        .state(Table::default())
        .resource_list(rows)
        .limits(|limits| limits.resource_page = size)
        .visibility(move |_, item| !matches!(item, Item::Resource(uri) if policy.lock().unwrap().contains(uri)))
        .build()
        .unwrap();
    let set = |key, is_present| match (from_handler, is_present) {
        (true, true) => assert!(server.state().lock().unwrap().insert(key)),
        (true, false) => assert!(server.state().lock().unwrap().remove(&key)),
        (false, true) => server.add_resource(resource(key), ok).unwrap(),
        (false, false) => assert!(server.remove_resource(&resource(key).uri)),
    };
    present.iter().for_each(|key| set(*key, true));
    let visible = |present: &BTreeSet<u32>| -> BTreeSet<u32> {
        present.iter().copied().filter(|key| !hidden.lock().unwrap().contains(&resource(*key).uri)).collect()
    };

    let mut client = Connection::stream(&server, MODERN).await;
    let (mut lasting, mut seen, mut params, mut steps) = (visible(&present), Vec::new(), json!({}), steps.into_iter());
    loop {
        let reply = client.request("resources/list", params).await;
        let page: Vec<u32> = reply.column("resources", "name").iter().map(|name| name.parse().unwrap()).collect();
        assert!(page.iter().all(|key| visible(&present).contains(key)), "{page:?} shows what is hidden or gone");
        seen.extend(&page);
        let Some(cursor) = reply.result().get("nextCursor") else { break };
        assert_eq!(page.len(), size, "a page that is not the last is full");
        params = json!({ "cursor": cursor });
        for (key, is_about_presence) in steps.next().unwrap_or_default() {
            if is_about_presence {
                set(key, !present.remove(&key) && present.insert(key));
            } else {
                let (mut hidden, uri) = (hidden.lock().unwrap(), resource(key).uri);
                if !hidden.remove(&uri) {
                    hidden.insert(uri);
                }
            }
            lasting.remove(&key);
        }
    }
    assert!(seen.is_sorted_by(|a: &u32, b| a < b), "{seen:?} repeats or goes back");
    assert!(lasting.iter().all(|key| seen.contains(key)), "{seen:?} misses some of {lasting:?}");
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn each_lasting_item_appears_once_whatever_changes(
        from_handler: bool,
        size in 1..8_usize,
        present in prop::collection::btree_set(0..60_u32, 0..50),
        steps in prop::collection::vec(prop::collection::vec((0..60_u32, any::<bool>()), 0..5), 0..20),
    ) {
        on_paused_clock(walk_under_change(from_handler, size, present, steps));
    }
}
