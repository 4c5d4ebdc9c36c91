//! What `photo` takes and refuses.

use feedloom_plugin_photo::PLUGIN;
use feedloom_sdk::json;
use feedloom_sdk::testing::data;

const URL: &str = "https://photos.example/9.jpg";

#[test]
fn each_photo_is_an_activity() {
    let photos = PLUGIN.submit(include_str!("../fixtures/album.json")).activities();
    assert_eq!(photos.len(), 2);
    assert_eq!(photos[0].topics, ["travel"]);
    assert_eq!(photos[1].foreign_id.as_deref(), Some("photo:2"));
    let expected = json!({
        "title": "Lisbon",
        "url": "https://photos.example/2.jpg",
        "image": "https://photos.example/2-small.jpg",
    });
    assert_eq!(data(&photos[1]), expected);
}

#[test]
fn only_one_actors_uploads_to_one_album_group() {
    let merge = |actor: &str, album: &str| {
        PLUGIN
            .submit(json!({"actor": actor, "album": album, "url": URL}).to_string())
            .activity()
            .merge
    };
    let earlier = PLUGIN.submit(include_str!("../fixtures/album.json")).activities();
    assert!(earlier.iter().all(|photo| photo.merge == merge("dev", "Lisbon")));
    assert_ne!(merge("dev", "Lisbon"), merge("dev", "Porto"));
    assert_ne!(merge("dev", "Lisbon"), merge("ann", "Lisbon"));
}

#[test]
fn a_rejection_names_the_field() {
    let photo = json!({"url": URL, "id": 1});
    for (body, named) in [
        (json!({"actor": "a"}), "`url`"),
        (json!({"actor": "a", "photos": []}), "`photos` has 0"),
        (json!({"actor": "a", "photos": vec![json!({"url": URL}); 101]}), "1 to 100"),
        (json!({"actor": "a", "photos": [photo], "caption": "x"}), "in each photo"),
        (json!({"actor": "a", "photos": [photo, photo]}), "`photos[1].id` repeats"),
        (json!({"actor": "a", "photos": [photo, {"url": "9.jpg"}]}), "`photos[1].url`"),
        (
            json!({"actor": "a", "photos": [{"url": URL, "audience": {}}]}),
            "unknown field `audience`",
        ),
    ] {
        let reason = PLUGIN.submit(body.to_string()).rejection();
        assert!(reason.contains(named), "{reason}");
    }
}
