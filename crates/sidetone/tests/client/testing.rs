//! The `testing` feature, used as a server's author would.

use std::sync::atomic::{AtomicBool, Ordering};

use sidetone::client::Client;
use sidetone::testing::TestClient;
use sidetone::{Context, Level, Progress, Server, Tool};
use tokio::time::{sleep, timeout};

use crate::script::{ERAS, seconds};

fn worker() -> Server<AtomicBool> {
    async fn work(cx: Context<AtomicBool>, _: ()) -> sidetone::Result<&'static str> {
        cx.progress(Progress::new(1).total(2));
        cx.log(Level::Debug, "half way");
        sleep(seconds(30)).await;
        cx.state().store(true, Ordering::SeqCst);
        Ok("done")
    }
    Server::builder("worker", "1").state(AtomicBool::new(false)).tool(Tool::new("work", "Works"), work).build().unwrap()
}

async fn assert_was_stopped(worker: &Server<AtomicBool>) {
    sleep(seconds(60)).await;
    assert!(!worker.state().load(Ordering::SeqCst));
    assert_eq!((worker.stats().cancelled_and_stopped, worker.stats().in_flight), (1, 0));
}

#[tokio::test(start_paused = true)]
async fn it_records_progress_and_logs_in_wire_order() {
    for revision in ERAS {
        let client = TestClient::connect(&worker(), revision).await.unwrap();
        assert_eq!(client.call_tool("work", ()).await.unwrap().text(), "done");
        assert_eq!(client.revision(), revision);
        assert_eq!(client.progress()[0].fraction(), Some(0.5));
        assert_eq!(client.logs()[0].to_string(), "[debug] half way");
        let methods: Vec<_> = client.notifications().iter().map(|message| message["method"].clone()).collect();
        assert_eq!(methods, ["notifications/progress", "notifications/message"]);
    }
}

#[tokio::test(start_paused = true)]
async fn dropping_a_call_stops_the_handler() {
    for revision in ERAS {
        let server = worker();
        let client = TestClient::connect(&server, revision).await.unwrap();
        timeout(seconds(1), client.call_tool("work", ())).await.unwrap_err();
        assert_was_stopped(&server).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_made_inside_a_handler_ends_with_that_handler() {
    async fn relay(cx: Context<Client>, _: ()) -> sidetone::Result<String> {
        Ok(cx.state().call_tool("work", ()).await?.text())
    }
    for revision in ERAS {
        let back = worker();
        let upstream = Client::clone(&TestClient::connect(&back, revision).await.unwrap());
        let front = Server::builder("front", "1").state(upstream).tool(Tool::new("relay", "Relays"), relay);
        let front = front.build().unwrap();
        let client = TestClient::connect(&front, revision).await.unwrap();
        timeout(seconds(1), client.call_tool("relay", ())).await.unwrap_err();
        assert_was_stopped(&back).await;
    }
}
