//! Runs the ops on a device of another machine, through Burn's remote backend.
//!
//! A server passes its `RemoteServer` through [`register_ops`]. A client then uses the ops on any
//! remote device of that server. [`Listener`] and [`Connection`] add safe defaults for WebSocket.

mod connection;
mod error;
mod listener;
#[cfg_attr(
    not(any(feature = "gpu", feature = "flex")),
    allow(
        unreachable_code,
        unused_variables,
        dead_code,
        reason = "there is no local device to serve"
    )
)]
mod registration;

pub use connection::Connection;
pub use error::ServerError;
pub use listener::Listener;
pub use registration::register_ops;
