//! Who may connect, and the errors of a connection.

use burn::prelude::*;
use burn::server::RemoteServer;
use burn_imgproc::remote::{Connection, Listener};

use crate::support::{ANY_LOOPBACK_PORT, create_server, start_server};

#[track_caller]
fn assert_open_fails(url: &str, token: Option<&str>, expected_text: &str) {
    let message = Connection::open(url, token).unwrap_err().to_string();
    assert!(message.contains(url) && message.contains(expected_text), "{message}");
    assert!(token.is_none_or(|token| !message.contains(token)), "{message}");
}

#[test]
fn server_with_token_admits_only_that_token() {
    let url = start_server(create_server(&Device::flex()), Some("first-secret"));
    assert_open_fails(&url, None, "rejected the credential");
    assert_open_fails(&url, Some("other-secret"), "rejected the credential");
    let connection = Connection::open(&url, Some("first-secret")).unwrap();
    let sum = Tensor::<1>::ones([3], connection.device()).sum();
    assert_eq!(connection.read(sum).unwrap(), TensorData::from([3f32]));
}

#[test]
fn listener_requires_token_beyond_loopback() {
    for address in ["0.0.0.0:0", "[::]:0"] {
        let error = Listener::bind(address.parse().unwrap(), None).unwrap_err();
        assert!(error.to_string().contains("a token is required"), "{error}");
    }
    assert!(Listener::bind(ANY_LOOPBACK_PORT, Some("")).is_err());
}

#[test]
fn open_names_server_that_is_unreachable_or_lacks_handlers() {
    let closed_url = Listener::bind(ANY_LOOPBACK_PORT, None).unwrap().url();
    assert_open_fails(&closed_url, None, "unreachable");
    assert_open_fails("http://127.0.0.1:1", None, "ws://HOST:PORT");
    assert_open_fails(
        &start_server(RemoteServer::new([Device::flex()]), None),
        None,
        "register_ops",
    );
}
