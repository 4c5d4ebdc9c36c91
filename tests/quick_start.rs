//! The README's quick start, followed literally but for the port.

use std::process::Command;

use crate::harness::*;

#[test]
fn the_quick_start_ends_with_bobs_post_in_anns_home() {
    let readme = std::fs::read_to_string(repository().join("README.md")).unwrap();
    let mut blocks = readme.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let start = blocks.find(|block| block.contains("feedloom serve")).unwrap();
    let key = start.split_once("FEEDLOOM_ADMIN_KEY=").unwrap().1.lines().next().unwrap();

    let folder = tempfile::tempdir().unwrap();
    let serve = feedloom(&["serve"]).current_dir(&folder).env("FEEDLOOM_ADMIN_KEY", key);
    let serve = serve.env("FEEDLOOM_LISTEN", "127.0.0.1:0");
    let mut server = serve.env("FEEDLOOM_CODE_CACHE", code_cache()).spawn();
    let url = server.wait_for_line("Feedloom is listening on ");

    let script = blocks.next().unwrap().replace("http://127.0.0.1:8080", &url);
    let shell =
        Command::new("bash").args(["-euc", &script]).env("FEEDLOOM_ADMIN_KEY", key).output();
    let output = String::from_utf8(shell.unwrap().stdout).unwrap();
    let page: Value =
        serde_json::from_str(&output[output.find(r#"{"items":"#).unwrap()..]).unwrap();
    assert!(string(&page["items"][0]["rendered"]).contains("Hello, Ann"), "{page}");
    assert!(folder.path().join("feedloom-data").is_dir());
}
