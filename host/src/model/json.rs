//! Callers' JSON objects, kept as text so that key order and numbers stay as given.

use indexmap::IndexMap;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Deserializer;
use serde_json::value::RawValue;

use super::{Code, Error, Result, limits};

/// Reads a caller's JSON. An error names the field at fault.
pub fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    // Tracking the path costs time, so it is done only to explain a failure.
    serde_json::from_slice(bytes).map_err(|cause| {
        if !cause.is_data() {
            return Error::new(Code::Malformed, format!("the body is not valid JSON: {cause}"));
        }
        let traced = serde_path_to_error::deserialize::<_, T>(&mut Deserializer::from_slice(bytes));
        match traced.err().filter(|traced| traced.path().iter().len() > 0) {
            Some(traced) => Error::invalid(format!("{:.600}", traced.to_string())),
            None => Error::invalid(format!("{:.600}", cause.to_string())),
        }
    })
}

/// An object without its insignificant white space, so that it fits one line.
pub fn compact_object(value: &RawValue) -> Result<String> {
    let text = value.get();
    if !text.starts_with('{') {
        return Err(Error::invalid("must be a JSON object"));
    }
    let mut compact = String::with_capacity(text.len());
    // The object is itself a field, so it starts one level down.
    let (mut depth, mut copied, mut in_string, mut escaped) = (1, 0, false, false);
    for (offset, byte) in text.bytes().enumerate() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            _ if in_string => {}
            b'{' | b'[' if depth == limits::JSON_DEPTH_LEVELS => {
                return Err(Error::over_limit("levels of JSON nesting", depth + 1, depth));
            }
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth -= 1,
            b' ' | b'\t' | b'\n' | b'\r' => {
                compact.push_str(&text[copied..offset]);
                copied = offset + 1;
            }
            _ => {}
        }
    }
    compact.push_str(&text[copied..]);
    Ok(compact)
}

/// [`compact_object`] for text that may not be JSON at all.
pub fn parse_object(text: &str) -> Result<String> {
    let value = serde_json::from_str(text);
    compact_object(value.map_err(|cause| Error::invalid(format!("is not JSON: {cause}")))?)
}

/// Applies an RFC 7386 merge patch. Both must be compact and within the depth limit.
pub fn merge_patch(target: &str, patch: &str) -> Result<String> {
    if !patch.starts_with('{') {
        return Ok(patch.to_owned());
    }
    let unreadable = |cause| Error::invalid(format!("cannot be patched: {cause}"));
    let members = |text| serde_json::from_str::<IndexMap<String, Box<RawValue>>>(text);
    let target = if target.starts_with('{') { target } else { "{}" };
    let mut merged = members(target).map_err(unreadable)?;
    let patch = members(patch).map_err(unreadable)?;
    for (name, value) in patch.iter().filter(|(_, value)| value.get() != "null") {
        let value = merge_patch(merged.get(name).map_or("", |old| old.get()), value.get())?;
        merged.insert(name.clone(), RawValue::from_string(value).map_err(unreadable)?);
    }
    merged.retain(|name, _| patch.get(name).is_none_or(|value| value.get() != "null"));
    serde_json::to_string(&merged).map_err(unreadable)
}

/// Appends `value` as JSON.
pub fn write(out: &mut Vec<u8>, value: &(impl Serialize + ?Sized)) {
    // Writing to memory fails only for maps whose keys are not strings, which we never write.
    let written = serde_json::to_writer(out, value);
    debug_assert!(written.is_ok());
}

/// Appends `,"name":value`. The name must need no escaping.
pub fn write_field(out: &mut Vec<u8>, name: &str, value: &(impl Serialize + ?Sized)) {
    out.extend_from_slice(b",\"");
    out.extend_from_slice(name.as_bytes());
    out.extend_from_slice(b"\":");
    write(out, value);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn compacting_keeps_strings_and_numbers_as_given() {
        let text = "{ \"a b\" : \"\\\" {\\\\\",\n \"n\": [ 123456789012345678901234567890, 1.0 ] }";
        let compact = r#"{"a b":"\" {\\","n":[123456789012345678901234567890,1.0]}"#;
        assert_eq!(parse_object(text).unwrap(), compact);
    }

    #[test]
    fn nesting_stops_at_the_limit() {
        let nested = |arrays| format!("{{\"a\":{}{}}}", "[".repeat(arrays), "]".repeat(arrays));
        assert!(parse_object(&nested(62)).is_ok());
        assert!(parse_object(&nested(63)).is_err());
    }

    #[test]
    fn a_patch_merges_objects_and_removes_nulls() {
        let target = r#"{"z":18446744073709551617,"a":{"b":1,"c":2},"d":3,"k":null}"#;
        let patched = merge_patch(target, r#"{"a":{"b":null},"d":{"e":null,"f":[null]}}"#);
        let expected = r#"{"z":18446744073709551617,"a":{"c":2},"d":{"f":[null]},"k":null}"#;
        assert_eq!(patched.unwrap(), expected);
    }
}
