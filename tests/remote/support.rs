use std::net::{Ipv4Addr, SocketAddr};

use burn::server::RemoteServer;
use burn::tensor::Device;
use burn_imgproc::remote::{Listener, register_ops};

pub const ANY_LOOPBACK_PORT: SocketAddr =
    SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 0);

/// Runs `server` until the process ends, and returns its URL.
pub fn start_server(server: RemoteServer, token: Option<&str>) -> String {
    let listener = Listener::bind(ANY_LOOPBACK_PORT, token).unwrap();
    let url = listener.url();
    std::thread::spawn(|| listener.serve(server).unwrap());
    url
}

pub fn create_server(device: &Device) -> RemoteServer {
    let server = register_ops(RemoteServer::new([device.clone()]), device).unwrap();
    burn_imgproc_surf::register_handlers(server, device)
}
