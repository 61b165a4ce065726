//! `call --detach` and `task`.

use crate::harness::*;

#[test]
fn a_detached_call_is_waited_for_or_cancelled_by_later_runs() {
    let served = Served::locked();
    for era in ERAS {
        let sidetone = |args: &[&str]| run(served.command(args).args(["--protocol", era]).env("SIDETONE_TOKEN", TOKEN));
        let short = sidetone(&["call", "job", "ms=50", "--detach"]).ok();
        assert_eq!(sidetone(&["task", "wait", &short]).ok(), "finished\n");
        assert_eq!(sidetone(&["task", "get", &short]).ok(), "completed\n");

        let long = sidetone(&["call", "job", "ms=600000", "--detach", "--json"]).json();
        let long = long["taskId"].as_str().unwrap();
        assert_eq!(sidetone(&["task", "get", long, "--json"]).json()["status"], "working");
        sidetone(&["task", "cancel", long]).ok();
        sidetone(&["task", "wait", long]).assert_fails(1, "the task was cancelled");
        sidetone(&["task", "get", "unknown"]).assert_fails(1, "-32602");
    }
}

#[test]
fn a_call_follows_its_task_unless_it_is_detached() {
    assert_eq!(Served::open().run(&["call", "job", "ms=50"]).ok(), "finished\n");
}

#[test]
fn detaching_gives_the_result_of_a_tool_that_is_no_task_and_refuses_a_command() {
    let ran = Served::open().run(&["call", "echo", "text=now", "--detach"]);
    assert!(ran.stderr.contains("made no task"), "{}", ran.stderr);
    assert_eq!(ran.ok(), "now\n");
    run(&mut sidetone(&["call", "job", "--detach", "--", "server"])).assert_fails(2, "needs an HTTP server");
}
