//! The socket of a WebSocket server.

use std::net::{SocketAddr, TcpListener};

use burn::server::{RemoteServer, TokenAuthorizer, WebSocketTransport};
use socket2::SockRef;
use tracing_subscriber::filter::{EnvFilter, LevelFilter};

use super::error::ServerError;

/// A bound socket that accepts only local clients, or only those that have a token.
///
/// Burn's own `WebSocketTransport::new` listens on every interface, and accepts anyone.
#[derive(Debug)]
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    authorizer: Option<TokenAuthorizer>,
}

impl Listener {
    /// Binds to `address`. With port 0, the system selects a free port. If there is a `token`,
    /// every client needs it.
    ///
    /// # Errors
    ///
    /// - `address` is not a loopback address, and there is no `token`.
    /// - `token` is empty, or the socket cannot be bound.
    pub fn bind(address: SocketAddr, token: Option<&str>) -> Result<Self, ServerError> {
        if token.is_none() && !address.ip().to_canonical().is_loopback() {
            let reason = "a token is required on an address that other machines can reach";
            return Err(ServerError::new(address, reason));
        }
        let authorizer = token.map(TokenAuthorizer::new).transpose();
        let authorizer = authorizer.map_err(|cause| ServerError::new(address, cause))?;
        let bind_socket = || {
            let socket = TcpListener::bind(address)?;
            // Accepted sockets inherit this. Burn leaves Nagle's algorithm on, which delays the second
            // of two small replies until the client acknowledges the first.
            SockRef::from(&socket).set_tcp_nodelay(true)?;
            std::io::Result::Ok(Self { address: socket.local_addr()?, socket, authorizer })
        };
        bind_socket().map_err(|cause| ServerError::new(address, cause))
    }

    /// The URL for [`Connection::open`](super::Connection::open).
    pub fn url(&self) -> String {
        format!("ws://{}", self.address)
    }

    /// Runs `server` until the process receives Ctrl+C or `SIGTERM`.
    ///
    /// Unless the process has a `tracing` subscriber, this logs to standard error: warnings and errors,
    /// or what `RUST_LOG` selects.
    ///
    /// # Errors
    ///
    /// If Burn cannot serve the devices of `server`.
    pub fn serve(self, server: RemoteServer) -> Result<(), ServerError> {
        // With Burn's own default, a GPU server logs megabytes while it compiles kernels.
        let filter =
            EnvFilter::builder().with_default_directive(LevelFilter::WARN.into()).from_env_lossy();
        let _ = tracing_subscriber::fmt()
            .with_env_filter(filter)
            .with_writer(std::io::stderr)
            .try_init();
        let server = match self.authorizer {
            Some(authorizer) => server.with_authorizer(authorizer),
            None => server,
        };
        let result = server.serve(WebSocketTransport::from_listener(self.socket));
        result.map_err(|cause| ServerError::new(self.address, cause))
    }
}
