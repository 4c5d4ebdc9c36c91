//! Small tools for building inputs and comparing results.

use serde_json::Value;

/// An empty list of ids or texts, to compare with.
pub const NOTHING: [&str; 0] = [];

/// `object` with `fields` set, one level deep.
pub fn merged(mut object: Value, fields: Value) -> Value {
    let Value::Object(fields) = fields else { panic!("{fields} is not an object") };
    object.as_object_mut().unwrap().extend(fields);
    object
}

pub fn sorted(texts: impl IntoIterator<Item: ToString>) -> Vec<String> {
    let mut texts: Vec<_> = texts.into_iter().map(|text| text.to_string()).collect();
    texts.sort();
    texts
}

pub fn reversed<T: Clone>(items: impl AsRef<[T]>) -> Vec<T> {
    items.as_ref().iter().rev().cloned().collect()
}
