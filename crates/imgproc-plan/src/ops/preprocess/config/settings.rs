use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Error, Result};

/// A JSON object, with accessors that follow Python's conventions and name the key in errors.
#[derive(Clone, Default, Deserialize, Serialize)]
pub(super) struct Settings(Map<String, Value>);

impl Settings {
    pub fn parse(json: &str) -> Result<Self> {
        // Windows editors write a byte order mark.
        let entries: Map<String, Value> = serde_json::from_str(json.trim_start_matches('\u{feff}'))
            .map_err(|error| {
                Error::new("`json`", format_args!("invalid ({error})"), "a JSON object")
            })?;
        Ok(Self(
            entries.into_iter().map(|(key, value)| (key, convert_whole_floats(value))).collect(),
        ))
    }

    pub fn contains_key(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    /// Returns `None` if `key` is absent or `null`.
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let Some(value) = self.0.get(key) else { return Ok(None) };
        Option::deserialize(value).map_err(|error| {
            Error::new(format_args!("`{key}`"), value, format_args!("valid: {error}"))
        })
    }

    /// Rejects a `key` that is absent or `null`.
    pub fn get_required<T: DeserializeOwned>(&self, key: &str) -> Result<T> {
        self.get(key)?.ok_or_else(|| self.create_error(key, "set for this processor"))
    }

    pub fn insert(&mut self, key: &str, value: Value) {
        self.0.insert(key.into(), value);
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value))
    }

    /// Whether `key` is present and true.
    pub fn is_enabled(&self, key: &str) -> Result<bool> {
        self.get_flag(key, false)
    }

    /// Returns `default` if `key` is absent. As in Python, `null` and 0 are false.
    pub fn get_flag(&self, key: &str, default: bool) -> Result<bool> {
        match self.0.get(key) {
            None => Ok(default),
            Some(Value::Null) => Ok(false),
            Some(Value::Bool(flag)) => Ok(*flag),
            Some(Value::Number(number)) => Ok(number.as_f64() != Some(0.0)),
            Some(_) => Err(self.create_error(key, "true or false")),
        }
    }

    /// Reads one number for all channels, or one number for each.
    pub fn get_per_channel(&self, key: &str, default: [f64; 3]) -> Result<[f64; 3]> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "expected one number or three")]
        enum ChannelValues {
            Scalar(f64),
            Broadcast([f64; 1]),
            PerChannel([f64; 3]),
        }
        Ok(match self.get(key)? {
            Some(ChannelValues::Scalar(value) | ChannelValues::Broadcast([value])) => [value; 3],
            Some(ChannelValues::PerChannel(values)) => values,
            None => default,
        })
    }

    /// Rejects the first key that is not `null` and is not in `known_keys`.
    pub fn reject_unknown_keys(&self, known_keys: &[&str]) -> Result<()> {
        let mut entries = self.0.iter();
        match entries.find(|(key, value)| !value.is_null() && !known_keys.contains(&key.as_str())) {
            Some((key, _)) => Err(self.create_error(key, "absent, because it is not supported")),
            None => Ok(()),
        }
    }

    /// Creates an error that names `key` and its value.
    pub fn create_error(&self, key: &str, allowed: &str) -> Error {
        Error::new(format_args!("`{key}`"), self.0.get(key).unwrap_or(&Value::Null), allowed)
    }
}

/// Converts numbers such as `3.0`, which some JSON writers produce for integers, to integers.
fn convert_whole_floats(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(convert_whole_floats).collect(),
        Value::Object(entries) => {
            entries.into_iter().map(|(key, value)| (key, convert_whole_floats(value))).collect()
        }
        other => match other.as_f64() {
            Some(number) if f64::from(number as u32) == number => (number as u32).into(),
            _ => other,
        },
    }
}
