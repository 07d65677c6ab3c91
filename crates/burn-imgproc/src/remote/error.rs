//! The error of a server or of a connection to it.

use std::fmt::Display;

/// A failure of a server, or of the connection to it. The message names the server.
#[derive(Clone, Debug, thiserror::Error)]
#[error("server {server}: {reason}")]
pub struct ServerError {
    server: String,
    reason: String,
}

impl ServerError {
    pub(super) fn new(server: impl Display, reason: impl Display) -> Self {
        Self { server: server.to_string(), reason: reason.to_string() }
    }
}
