//! The macro that makes a crate a plugin.

/// Exports hooks, and embeds the crate's `plugin.toml` and the listed files of
/// its `templates/` folder, so that the built `.wasm` is all there is to deploy.
///
/// ```text
/// feedloom_sdk::plugin! {
///     hooks: [normalize, filter],
///     templates: ["web.html", "desktop.html", "mobile.json", "text.txt"],
/// }
/// ```
///
/// Each hook is the function of that name in scope: `normalize`, `filter`,
/// `merge` or `rank`. `templates` may be left out; with it come the shared
/// layouts `_card.html`, `_row.html`, `_card.json` and `_line.txt`.
///
/// It also defines `PLUGIN`, a [`Plugin`](crate::Plugin) for native tests.
#[macro_export]
macro_rules! plugin {
    (hooks: [$($hook:ident),* $(,)?] $(, templates: [$($template:literal),* $(,)?])? $(,)?) => {
        /// This plugin's manifest and hooks.
        pub const PLUGIN: $crate::Plugin = $crate::Plugin {
            $($hook: Some($hook),)*
            ..$crate::Plugin::new($crate::plugin!(@file "plugin.toml"))
        };

        #[cfg(target_arch = "wasm32")]
        const _: () = {
            #[unsafe(no_mangle)]
            extern "C" fn feedloom_alloc(length: u32) -> u32 {
                $crate::guest::alloc(length)
            }
        };
        $($crate::plugin!(@hook $hook $hook);)*
        $crate::plugin!(@section ("abi") "1");
        $crate::plugin!(@section ("manifest") $crate::plugin!(@file "plugin.toml"));
        $(
            $crate::plugin!(@section ("template._card.html") $crate::LAYOUTS[0]);
            $crate::plugin!(@section ("template._row.html") $crate::LAYOUTS[1]);
            $crate::plugin!(@section ("template._card.json") $crate::LAYOUTS[2]);
            $crate::plugin!(@section ("template._line.txt") $crate::LAYOUTS[3]);
            $($crate::plugin!(
                @section ("template.", $template) $crate::plugin!(@file "templates/", $template)
            );)*
        )?
    };
    (@file $($path:literal),+) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/", $($path),+))
    };
    (@section ($($name:literal),+) $text:expr) => {
        #[cfg(target_arch = "wasm32")]
        const _: () = {
            #[unsafe(link_section = concat!("feedloom.", $($name),+))]
            static SECTION: [u8; $text.len()] = $crate::section($text);
        };
    };
    (@hook normalize $hook:ident) => { $crate::plugin!(@export normalize $hook); };
    (@hook filter $hook:ident) => { $crate::plugin!(@export read $hook); };
    (@hook merge $hook:ident) => { $crate::plugin!(@export read $hook); };
    (@hook rank $hook:ident) => { $crate::plugin!(@export rank $hook); };
    (@hook $other:ident $hook:ident) => {
        compile_error!(concat!(
            "`", stringify!($hook), "` is no hook: name the function normalize, filter, merge or rank"
        ));
    };
    (@export $run:ident $hook:ident) => {
        #[cfg(target_arch = "wasm32")]
        const _: () = {
            #[unsafe(export_name = concat!("feedloom_", stringify!($hook)))]
            extern "C" fn export(pointer: u32, length: u32) -> u64 {
                $crate::guest::$run($hook, pointer, length)
            }
        };
    };
    ($($other:tt)*) => {
        compile_error!(r#"write plugin! { hooks: [normalize], templates: ["web.html"] }"#);
    };
}

// The macro stamps the version as a literal.
const _: () = assert!(feedloom_proto::ABI_VERSION == 1);

macro_rules! layout {
    ($file:literal) => {
        concat!(
            include_str!("../layouts/variables.txt"),
            include_str!(concat!("../layouts/", $file))
        )
    };
}

/// The shared layouts, each after the variables that all of them set.
pub const LAYOUTS: [&str; 4] =
    [layout!("card.html"), layout!("row.html"), layout!("card.json"), layout!("line.txt")];

/// Text as the array that a custom section must be.
pub const fn section<const N: usize>(text: &str) -> [u8; N] {
    let mut bytes = [0; N];
    bytes.copy_from_slice(text.as_bytes());
    bytes
}
