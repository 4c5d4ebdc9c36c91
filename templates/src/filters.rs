//! What templates may use beyond Tera's built-ins.

use std::io::{self, Write};

use jiff::{Timestamp, fmt::strtime};
use tera::{Error, Kwargs, State, TeraResult, Value};

/// `time | date(format="%b %-d, %Y")`: RFC 3339 text, shown in UTC.
pub fn date(time: &str, arguments: Kwargs, _: &State) -> TeraResult<String> {
    let format = arguments.get::<&str>("format")?.unwrap_or("%b %-d, %Y");
    let time: Timestamp = time.parse().map_err(Error::message)?;
    strtime::format(format, time).map_err(Error::message)
}

/// `value | json` outside a JSON template: text, escaped like any other.
pub fn json_text(value: &Value, _: Kwargs, _: &State) -> TeraResult<String> {
    serde_json::to_string(value).map_err(Error::message)
}

/// `value | json` in a JSON template: a whole value, written as it is.
pub fn json_value(value: &Value, arguments: Kwargs, state: &State) -> TeraResult<Value> {
    json_text(value, arguments, state).map(|json| Value::safe_string(&json))
}

/// Writes text as the inside of a JSON string.
pub fn escape_json(text: &str, output: &mut dyn Write) -> io::Result<()> {
    let quoted = serde_json::to_vec(text)?;
    output.write_all(&quoted[1..quoted.len() - 1])
}
