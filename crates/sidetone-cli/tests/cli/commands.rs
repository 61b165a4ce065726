//! What each command prints when all goes well.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::json;

use crate::harness::*;

#[test]
fn the_result_goes_to_stdout_once_and_progress_and_logs_to_stderr_in_order() {
    let served = Served::open();
    for era in ERAS {
        let ran = served.run(&["call", "echo", "text=a=b", "--protocol", era]);
        assert_eq!(ran.stderr, "progress 1/4 (25%): starting\n[warning] echo: a warning\nprogress 2\n");
        assert_eq!(ran.ok(), "a=b\n");
    }
}

#[test]
fn the_log_level_and_quiet_choose_what_is_shown() {
    let served = Served::open();
    let stderr = |flag| served.run(&["call", "echo", "text=a", flag]).stderr;
    assert!(stderr("--log-level=DEBUG").contains("[debug] a detail"));
    assert!(!stderr("--log-level=error").contains("a warning"));
    assert_eq!(stderr("--quiet"), "");
}

#[test]
fn arguments_are_typed_by_the_tools_schema() {
    let served = Served::open();
    let pairs = served.run(&["call", "typed", "text=007", "count=007", "loud=yes", "sizes=1,2.5", "sizes=3"]);
    assert_eq!(pairs.json(), json!({ "text": "007", "count": 7, "loud": true, "sizes": [1.0, 2.5, 3.0] }));
    let mixed = served.run(&["call", "typed", "--args", r#"{"text": "a", "count": 1}"#, "count=2"]);
    assert_eq!(mixed.json(), json!({ "text": "a", "count": 2, "loud": null, "sizes": null }));
}

#[test]
fn json_output_is_the_protocols_own_object() {
    let served = Served::open();
    assert_eq!(
        served.run(&["call", "echo", "text=a", "--json"]).json()["content"],
        json!([{ "type": "text", "text": "a" }])
    );
    assert_eq!(served.run(&["read", "note://a", "--json"]).json()["contents"][0]["text"], "one\r\ntwo");
    assert_eq!(served.run(&["prompt", "say", "text=1", "--json"]).json()["messages"][0]["role"], "user");
    assert_eq!(served.run(&["complete", "say", "text", "--json"]).json()["total"], 150);
    assert_eq!(served.run(&["list", "resources", "--json"]).json()[3]["uri"], "note://c");
}

#[test]
fn a_list_has_a_line_for_each_item_of_every_page() {
    let served = Served::open();
    for era in ERAS {
        let list = |kind| served.run(&["list", kind, "--protocol", era]).ok();
        assert_eq!(list("tools").lines().count(), 6);
        assert!(list("tools").ends_with("typed\tSends its arguments back\n"));
        assert_eq!(list("resources"), "data://blob\tblob\nnote://a\ta\nnote://b\tb\nnote://c\tc\n");
        assert_eq!(list("prompts"), "say\tSays a text\n");
        assert_eq!(list("templates"), "say://{text}\tsaying\n");
    }
}

#[test]
fn a_resource_that_is_redirected_keeps_its_exact_bytes() {
    let served = Served::open();
    assert_eq!(served.run(&["read", "note://a"]).ok(), "one\r\ntwo");
    assert_eq!(served.command(&["read", "data://blob"]).output().unwrap().stdout, BLOB);
}

#[test]
fn a_prompt_is_filled_in_and_its_arguments_complete_as_a_templates_do() {
    let served = Served::open();
    assert_eq!(served.run(&["prompt", "say", "text=true"]).ok(), "user: Say true\n");
    for target in ["say", "saying", "say://{text}"] {
        assert_eq!(served.run(&["complete", target, "text=w149"]).ok(), "w149\n");
    }
    let cut = served.run(&["complete", "say", "text=w"]);
    assert_eq!(cut.stderr, "these are the first 100; there are 150 in all\n");
    assert_eq!(cut.ok().lines().count(), 100);
}

#[test]
fn ping_prints_each_round_trip_and_a_summary() {
    let served = Served::open();
    for era in ERAS {
        let report = served.run(&["ping", "-c", "2", "-i", "1ms", "--protocol", era]).ok();
        let lines: Vec<_> = report.lines().collect();
        assert!(
            lines[1].starts_with(&format!("reply 2 from served ({era}): ")) && lines[1].ends_with(" ms"),
            "{report}"
        );
        assert!(lines[2].starts_with("2 sent, 2 received; min/avg/max "), "{report}");
    }
    let summary = served.run(&["ping", "-c", "1", "--json"]).json();
    assert_eq!((&summary["received"], &summary["timesMs"][0]), (&json!(1), &summary["meanMs"]));
}

#[test]
fn watch_prints_each_change_as_it_comes() {
    for era in ERAS {
        let served = Served::open();
        let mut command = served.command(&["watch", "note://a", "--count", "2", "--protocol", era]);
        let mut watch = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut notes = BufReader::new(watch.stderr.take().unwrap()).lines();
        let mut notices = BufReader::new(watch.stdout.take().unwrap()).lines();
        assert_eq!(notes.next().unwrap().unwrap(), "watching tools, prompts, resources, note://a");
        served.server.resource_updated("note://a");
        assert_eq!(notices.next().unwrap().unwrap(), "updated note://a");
        served.server.remove_tool("echo");
        assert_eq!(notices.next().unwrap().unwrap(), "tools changed");
        assert!(watch.wait().unwrap().success());
    }
}

#[test]
fn a_form_is_declined_with_a_message_where_there_is_no_terminal() {
    let served = Served::open();
    for era in ERAS {
        let ran = served.run(&["call", "ask", "--protocol", era]);
        assert!(ran.stderr.contains("declined") && ran.stderr.contains("Who are you?"), "{}", ran.stderr);
        assert!(!ran.stderr.contains('\x1b'));
        assert_eq!(ran.ok(), "null\n");
    }
}

#[test]
fn the_token_comes_from_the_environment_or_a_header_and_the_wire_hides_it() {
    let served = Served::locked();
    let text = format!("text={TOKEN} password=hunter2");
    let ran = run(served.command(&["call", "echo", &text, "--wire"]).env("SIDETONE_TOKEN", format!("{TOKEN}\n")));
    assert!(ran.stderr.contains("--> {") && ran.stderr.contains("<-- {") && ran.stderr.contains("tools/call"));
    assert!(!ran.stderr.contains(TOKEN) && !ran.stderr.contains("hunter2"), "{}", ran.stderr);
    assert_eq!(ran.ok(), format!("{TOKEN} password=hunter2\n"));

    let header = format!("authorization:Bearer {TOKEN}");
    run(served.command(&["list", "tools", "--header", &header]).env("SIDETONE_TOKEN", "stale")).ok();
    served.run(&["list", "tools"]).assert_fails(3, "HTTP 401");
}

#[test]
fn a_command_is_started_and_called() {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("notes.txt"), "one\nTODO two\n").unwrap();
    let mut command = sidetone(&["call", "search", "pattern=TODO", "--", PROGRAM, "files", "."]);
    assert_eq!(run(command.current_dir(&directory)).ok(), "notes.txt:2:TODO two\n");
}

#[test]
fn a_closed_pipe_is_quiet() {
    let served = Served::open();
    for args in [&["list", "tools"][..], &["ping"], &["call", "typed", "text=a"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ran = run(served.command(args).stdout(writer));
        assert_eq!((ran.code, ran.stderr.as_str()), (0, ""));
    }
}

#[test]
fn each_shell_gets_a_completion_script() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert!(run(&mut sidetone(&["completions", shell])).ok().contains("log-level"));
    }
}
