use anyhow::Result;
use clap::Args;

use crate::settings::Settings;

#[derive(Args)]
pub struct Arguments {
    /// The address to listen on. Port 0 selects a free port. An address other than loopback requires a
    /// token in the environment variable IMGPROC_TOKEN
    #[arg(long, value_name = "ADDRESS:PORT", default_value = "127.0.0.1:3000")]
    listen: String,
}

impl Arguments {
    #[cfg(not(feature = "remote"))]
    pub fn run(self, _: &Settings) -> Result<()> {
        anyhow::bail!("cannot listen on {}: {}", self.listen, crate::remote::MISSING_FEATURE)
    }

    #[cfg(feature = "remote")]
    pub fn run(self, settings: &Settings) -> Result<()> {
        use std::net::ToSocketAddrs;

        use anyhow::Context;
        use burn::server::RemoteServer;
        use burn_imgproc::remote::{Listener, register_ops};

        let describe_error = || format!("cannot listen on {}", self.listen);
        let address = self.listen.to_socket_addrs().with_context(describe_error)?.next();
        let address = address.with_context(describe_error)?;
        let token = crate::remote::get_token()?;
        let listener = Listener::bind(address, token.as_deref()).with_context(|| match token {
            None if !address.ip().is_loopback() => describe_error() + " without IMGPROC_TOKEN",
            _ => describe_error(),
        })?;
        let device = settings.open_device()?;
        let server = register_ops(RemoteServer::new([device.clone()]), &device)?;
        #[cfg(feature = "surf")]
        let server = burn_imgproc_surf::register_handlers(server, &device);
        crate::console::print_output(&format!("listening on {}\n", listener.url()))?;
        Ok(listener.serve(server)?)
    }
}
