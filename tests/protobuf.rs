//! `application/x-protobuf` on publishing and pages.

use feedloom_proto as proto;
use prost::Message;

use crate::harness::*;

const PROTOBUF: &str = "application/x-protobuf";

fn send(server: &Server, path: &str, message: &impl Message) -> Reply {
    let request = server.request("POST", path).header("Accept", PROTOBUF);
    request.body(PROTOBUF, message.encode_to_vec()).send()
}

#[track_caller]
fn decode<M: Message + Default>(reply: Reply, status: u16) -> M {
    let reply = reply.with_status(status);
    assert_eq!(reply.header("Content-Type"), Some(PROTOBUF));
    M::decode(reply.body.as_slice()).unwrap()
}

fn post() -> proto::Activity {
    proto::Activity { actor: "b".into(), kind: "post".into(), ..Default::default() }
}

#[test]
fn an_activity_is_the_same_in_both_encodings() {
    let server = Server::start();
    let sent = proto::Activity {
        time: Some(1_577_836_800_123),
        foreign_id: Some("post-1".into()),
        audience: Some(proto::Audience {
            to: vec!["friends".into()],
            except: vec!["user:x".into()],
        }),
        merge: Some(proto::Merge { key: "k".into(), mode: proto::merge::Mode::Replace.into() }),
        weight: Some(2.5),
        topics: vec!["jazz".into()],
        expires: Some(4_102_444_800_001),
        data: Some(r#"{"text":"hello"}"#.into()),
        ..post()
    };
    let created: proto::Activity = decode(send(&server, "/v1/activities", &sent), 201);
    assert_eq!(created, proto::Activity { id: created.id.clone(), ..sent });

    let in_json = json!({
        "id": created.id, "actor": "b", "kind": "post", "time": "2020-01-01T00:00:00.123Z",
        "foreign_id": "post-1", "audience": {"to": ["friends"], "except": ["user:x"]},
        "merge": {"key": "k", "mode": "replace"}, "weight": 2.5, "topics": ["jazz"],
        "expires": "2100-01-01T00:00:00.001Z", "data": {"text": "hello"},
    });
    assert_eq!(server.read(&created.id, Some("b")), Some(in_json));

    let update = proto::Activity { foreign_id: Some("post-1".into()), ..post() };
    assert_eq!(decode::<proto::Activity>(send(&server, "/v1/activities", &update), 200), created);
}

#[test]
fn each_direction_has_its_own_header() {
    let server = Server::start();
    let request = server.request("POST", "/v1/activities").body(PROTOBUF, post().encode_to_vec());
    assert_eq!(request.header("Accept", "application/json").send().expect(201)["actor"], "b");
    let request = server.request("POST", "/v1/activities").header("Accept", PROTOBUF);
    let reply = request.json(json!({"actor": "b", "kind": "post"})).send();
    assert_eq!(decode::<proto::Activity>(reply, 201).actor, "b");
}

#[test]
fn a_page_is_the_same_in_both_encodings() {
    let server = Server::start();
    let batch = proto::Activities { items: vec![post(); 3] };
    let batch: proto::Activities = decode(send(&server, "/v1/activities/batch", &batch), 200);
    let original = &batch.items[2].id;
    server.follow("a", "b");
    server.set_profile("b", json!({"name": "Bea"}));
    let share = server.share("a", original);
    server.react("a", "like", &batch.items[1].id);

    let home = server.home("a").with("template", "text").with("limit", 2);
    let in_json = home.page();
    let page: proto::Page = decode(home.request().header("Accept", PROTOBUF).send(), 200);
    let [shared, liked] = &page.items[..] else { panic!("{page:?}") };
    assert_eq!(shared.activity.as_ref().unwrap().id, share);
    assert_eq!(&shared.original.as_ref().unwrap().id, original);
    assert_eq!(shared.group.as_ref().unwrap().ids, member_ids(&in_json.items()[0]));
    assert_eq!(shared.rendered.as_deref(), in_json.items()[0]["rendered"].as_str());
    assert_eq!((liked.counts["like"], &liked.reactions), (1, &vec!["like".to_owned()]));
    assert_eq!(serde_json::from_str::<Value>(&page.users["b"]).unwrap(), in_json.0["users"]["b"]);
    assert_eq!(home.at(&page.next.unwrap()).ids(), [batch.items[0].id.as_str()]);
    assert_eq!(home.at(&page.newer).ids(), NOTHING);
}

#[test]
fn protobuf_is_validated_as_strictly_as_json() {
    let server = Server::start();
    let with_data = |data: &str| proto::Activity { data: Some(data.into()), ..post() };
    let deep = format!("{}1{}", r#"{"a":"#.repeat(100), "}".repeat(100));
    for (field, activity) in [
        ("actor", proto::Activity { actor: String::new(), ..post() }),
        ("weight", proto::Activity { weight: Some(f64::NAN), ..post() }),
        ("time", proto::Activity { time: Some(i64::MIN), ..post() }),
        ("expires", proto::Activity { expires: Some(i64::MAX), ..post() }),
        (
            "mode",
            proto::Activity { merge: Some(proto::Merge { key: "k".into(), mode: 7 }), ..post() },
        ),
        ("data", with_data("[]")),
        ("data", with_data(r#"{}, "actor": "forged""#)),
        ("64", with_data(&deep)),
    ] {
        send(&server, "/v1/activities", &activity).problem(422, field);
    }
    let garbage = server.request("POST", "/v1/activities").body(PROTOBUF, [0xff; 9]);
    garbage.send().problem(400, "protobuf");
    assert_eq!(server.home("b").ids(), NOTHING);
}
