//! Reading config files.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// A config with the labels of ImageNet-21k takes about 2 MB.
const MAX_TEXT_BYTES: u64 = 64 << 20;

/// Reads a config file as UTF-8, or in the encoding that its byte order mark specifies.
///
/// # Errors
///
/// The file cannot be read or is larger than 64 MiB.
pub fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_TEXT_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_TEXT_BYTES {
        return Err(io::Error::other("the file exceeds the limit of 64 MiB for a config"));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
