//! `abi-1.wasm` was built for ABI version 1 and is never rebuilt: every later
//! Feedloom must run it as it is. Its source is beside it.

use super::*;

#[test]
fn a_plugin_built_for_abi_version_1_still_runs() {
    let server = Server::start();
    server.upload("", include_bytes!("abi-1/abi-1.wasm").to_vec()).expect(201);
    server.put("/v1/plugins/pinned/settings", json!({"word": "set"})).expect(200);
    server.set_profile("ann", json!({"name": "Ann"}));
    let send = |n: u32| {
        let request = server.request("POST", "/v1/ingest/pinned?by=ann").header("X-Pinned", "head");
        request.body("text/plain", n.to_string()).send()
    };
    (1..=5).for_each(|n| drop(send(n).expect(200)));
    send(0).problem(422, "zero is refused");

    // The filter drops 3, the merge groups the even ones, and the rank puts the lightest first.
    let page = server.home("ann").with("view", "pinned").with("template", "text").page();
    assert_eq!(page.0.get("degraded"), None);
    let expected = ["Ann 1 head set x1", "Ann 4 head set x2", "Ann 5 head set x1"];
    assert_eq!(strings(&page.0["items"], "/rendered"), expected);
}
