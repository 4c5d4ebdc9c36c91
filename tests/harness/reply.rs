//! A response, and the assertions that tests make on one.

use std::fmt;

use serde_json::Value;
use ureq::http::HeaderMap;

#[must_use = "check at least the status"]
pub struct Reply {
    pub(super) request: String,
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    /// `Value::Null` for an empty body.
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_slice(&self.body) {
            Ok(value) => value,
            Err(_) if self.body.is_empty() => Value::Null,
            Err(error) => panic!("not JSON ({error}): {self:?}"),
        }
    }

    #[track_caller]
    pub fn position(&self) -> u64 {
        let Some(position) = self.header("Feedloom-Position") else {
            panic!("no Feedloom-Position: {self:?}")
        };
        position.parse().unwrap()
    }

    /// Asserts the status.
    #[track_caller]
    pub fn with_status(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{self:?}");
        self
    }

    /// Asserts the status, and returns the JSON body.
    #[track_caller]
    pub fn expect(self, status: u16) -> Value {
        self.with_status(status).json()
    }

    /// Asserts a complete RFC 9457 problem document whose `detail` holds `cause`, in any case.
    #[track_caller]
    pub fn problem(self, status: u16, cause: &str) -> Value {
        let reply = self.with_status(status);
        assert_eq!(reply.header("Content-Type"), Some("application/problem+json"), "{reply:?}");
        let problem = reply.json();
        assert_eq!(problem["status"], status, "{reply:?}");
        for field in ["type", "title", "code", "detail"] {
            let present = problem[field].as_str().is_some_and(|text| !text.is_empty());
            assert!(present, "no `{field}`: {reply:?}");
        }
        let named = string(&problem["detail"]).to_lowercase().contains(&cause.to_lowercase());
        assert!(named, "the detail does not name {cause:?}: {reply:?}");
        problem
    }

    /// The same, where the contract allows several statuses.
    #[track_caller]
    pub fn problem_among(self, statuses: &[u16], cause: &str) -> Value {
        let status = self.status;
        assert!(statuses.contains(&status), "expected one of {statuses:?}: {self:?}");
        self.problem(status, cause)
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:.300} answered {} {:.2000}", self.request, self.status, self.text())
    }
}

/// A value that must be a JSON string.
#[track_caller]
pub fn string(value: &Value) -> String {
    let Some(text) = value.as_str() else { panic!("{value} is not a string") };
    text.to_owned()
}

/// What the JSON pointer finds in each element of an array; `""` is the element itself.
#[track_caller]
pub fn strings(array: &Value, pointer: &str) -> Vec<String> {
    let Some(elements) = array.as_array() else { panic!("{array} is not an array") };
    let find = |element: &Value| match element.pointer(pointer) {
        Some(value) => string(value),
        None => panic!("{element} has no {pointer}"),
    };
    elements.iter().map(find).collect()
}
