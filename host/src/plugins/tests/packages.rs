use super::*;

async fn refusal(guest: Guest) -> String {
    let error = match install(&registry(), &guest) {
        Ok(plugin) => plugin.prepare().await.unwrap_err(),
        Err(error) => error,
    };
    error.to_string()
}

#[tokio::test]
async fn a_bad_package_is_refused_with_its_cause_and_the_fix() {
    let probe = || Guest::new("probe");
    plugin(probe()).prepare().await.unwrap();
    let cases = [
        (probe().import("wasi_snapshot_preview1", "fd_write"), "wasi_snapshot_preview1.fd_write"),
        (probe().import("__wbindgen_placeholder__", "describe"), "-i wasm-bindgen"),
        (probe().abi("2"), "ABI version 2, and this server runs version 1; rebuild"),
        (Guest::new("Probe"), "name `Probe` must start with a-z"),
        (probe().manifest("kind = ['x']"), "unknown field `kind`"),
        (probe().manifest("headers = ['Authorization']"), "holds credentials"),
        (probe().manifest("memory_mib = 257"), "`memory_mib` must be 1 to 256"),
        (probe().manifest("[views.wide]\nwindow = 1001"), "must be 1 to 1000"),
        (probe().manifest("[business]\nfilter = true"), "does not export `feedloom_filter`"),
        (probe().item(r#"(func (export "feedloom_rank"))"#), "`feedloom_rank` must be a function"),
        (probe().item("(func (result i32))"), "type mismatch"),
        (probe().item("(table 1000000 funcref)"), "table"),
        (probe().template("web.txt", ""), "rename `web.txt` to `web.html`"),
        (probe().template("mail.eml", ""), "must end in .html, .json or .txt"),
        (probe().template("web.html", "{% if %}"), "web.html:1"),
    ];
    for (guest, expected) in cases {
        let message = refusal(guest).await;
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_file_that_is_not_a_module_is_refused() {
    let whole = Guest::new("probe").wasm();
    for bytes in [&b""[..], b"name = 'probe'", &whole[..whole.len() - 1]] {
        let package = Package::read(bytes.to_vec().into(), registry().code_cache());
        assert!(matches!(package, Err(PackageError::Malformed(_))));
    }
}

#[tokio::test]
async fn a_damaged_code_cache_is_rebuilt() {
    let folder = tempfile::tempdir().unwrap();
    let prepare = async || {
        let plugins = Plugins::new(folder.path()).unwrap();
        install(&plugins, &Guest::new("probe")).unwrap().prepare().await.unwrap();
    };
    prepare().await;
    let files = std::fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().path());
    let compiled: Vec<_> = files.filter(|path| path.extension().unwrap() == "cwasm").collect();
    let [compiled] = &compiled[..] else { panic!("{compiled:?}") };
    std::fs::remove_file(compiled).unwrap();
    std::fs::write(compiled, "damaged").unwrap();
    prepare().await;
    assert!(std::fs::metadata(compiled).unwrap().len() > 1000);
}

#[test]
fn a_canary_serves_a_stable_share_that_only_grows() {
    let plugins = registry();
    let live = install(&plugins, &Guest::new("probe").manifest("settings.new = false")).unwrap();
    let changed = Settings::from_iter([("new".to_owned(), true.into())]);
    let canary = plugins.plugin(live.package().clone(), 2, &changed);
    let chosen = |percent| {
        let canary = Some((canary.clone(), percent));
        plugins.activate(&[Deployment { live: live.clone(), canary }]);
        let on_canary = |user: &u32| {
            let active = plugins.active(format!("user-{user}"));
            let on_canary = active.plugin("probe").unwrap().version() == 2;
            assert_eq!(on_canary, active.revision() != plugins.live().revision());
            on_canary
        };
        (0..2000).filter(on_canary).collect::<std::collections::BTreeSet<_>>()
    };
    let (tenth, half) = (chosen(10), chosen(50));
    assert!((150..250).contains(&tenth.len()) && (900..1100).contains(&half.len()));
    assert!(tenth.is_subset(&half));
    assert_eq!(chosen(100).len(), 2000);
}
