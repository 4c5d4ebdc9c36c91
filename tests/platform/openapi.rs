//! The OpenAPI document and its pages. `tests/clients/run` holds the server to it.

use super::*;

#[test]
fn the_document_in_docs_is_the_servers() {
    let served = Server::start().without_key().get("/openapi.json").with_status(200).text();
    let file = repository().join("docs/openapi.json");
    if std::env::var_os("FEEDLOOM_TEST_UPDATE").is_some() {
        std::fs::write(&file, &served).unwrap();
    }
    let kept = std::fs::read_to_string(file).unwrap();
    let difference = similar::TextDiff::from_lines(&kept, &served).unified_diff().to_string();
    assert!(
        difference.is_empty(),
        "{difference}\nIf that is meant, run: FEEDLOOM_TEST_UPDATE=1 cargo test --test api openapi::"
    );
}

#[test]
fn every_reference_resolves_and_every_operation_is_described() {
    let reply = Server::start().get("/openapi.json");
    let document = reply.json();
    for rest in reply.text().split(r##""$ref": "#"##).skip(1) {
        let pointer = rest.split('"').next().unwrap();
        assert!(document.pointer(pointer).is_some(), "{pointer} is missing");
    }
    let tags = strings(&document["tags"], "/name");
    for (path, methods) in document["paths"].as_object().unwrap() {
        for operation in methods.as_object().unwrap().values() {
            assert!(operation["summary"].is_string(), "{path} needs a doc comment");
            assert!(tags.contains(&string(&operation["tags"][0])), "describe the tag of {path}");
        }
    }
}

#[test]
fn a_browser_lists_the_routes_from_this_server_alone() {
    let server = Server::start();
    let browser = Browser::start();
    browser.visit(&format!("{}/docs", server.url()));
    browser.see("#swagger-ui", "Publish an activity");
    let loaded = browser.evaluate("performance.getEntriesByType('resource').map(it => it.name)");
    for url in strings(&loaded, "") {
        assert!(url.starts_with(&server.url()), "{url}");
    }
    browser.assert_no_errors();
}
