//! The `key=value` lines that ImageJ stores in a TIFF's `ImageDescription`.

use std::fmt::Display;
use std::str::FromStr;

/// The axes of a hyperstack, slowest first, and the keys of their lengths.
pub const AXIS_KEYS: [(char, &str); 3] = [('T', "frames"), ('Z', "slices"), ('C', "channels")];

/// Lines are bytes, since their encoding is not specified.
#[derive(Clone)]
pub struct ImagejDescription {
    lines: Vec<Vec<u8>>,
}

impl ImagejDescription {
    pub fn new() -> Self {
        Self { lines: vec![b"ImageJ=1.11a".into()] }
    }

    /// Returns `None` if `text` is not from ImageJ.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let lines = text.split(|byte| b"\n\0".contains(byte)).filter(|line| !line.is_empty());
        text.starts_with(b"ImageJ=").then(|| Self { lines: lines.map(Into::into).collect() })
    }

    fn find_line(&self, key: &str) -> Option<usize> {
        let prefix = format!("{key}=");
        self.lines.iter().position(|line| line.starts_with(prefix.as_bytes()))
    }

    pub fn get_value<T: FromStr>(&self, key: &str) -> Option<T> {
        let value = &self.lines[self.find_line(key)?][key.len() + 1..];
        String::from_utf8_lossy(value).trim().parse().ok()
    }

    pub fn set_value(&mut self, key: &str, value: impl Display) {
        let line = format!("{key}={value}").into_bytes();
        match self.find_line(key) {
            Some(index) => self.lines[index] = line,
            None => self.lines.push(line),
        }
    }

    /// Returns the letter and the length of each axis, slowest first.
    pub fn get_axes(&self) -> Vec<(char, usize)> {
        let get_axis = |&(name, key): &(char, &str)| Some((name, self.get_value(key)?));
        let axes: Vec<_> = AXIS_KEYS.iter().filter_map(get_axis).collect();
        if axes.is_empty() { vec![('Z', self.get_value("images").unwrap_or(1))] } else { axes }
    }

    pub fn set_axes(&mut self, axes: &[(char, usize)]) {
        self.set_value("images", axes.iter().map(|&(_, len)| len).product::<usize>());
        for (name, key) in AXIS_KEYS {
            if let Some((_, len)) = axes.iter().find(|axis| axis.0 == name) {
                self.set_value(key, len);
            }
        }
    }

    /// The value of the TIFF tag.
    pub fn to_bytes(&self) -> Vec<u8> {
        [&self.lines.join(&b'\n')[..], b"\n\0"].concat()
    }
}
