//! The connection to a server, which needs the Cargo feature `remote`.

use anyhow::Result;
use burn::tensor::Device;

use crate::error::catch_panic;

#[cfg(not(feature = "remote"))]
pub const MISSING_FEATURE: &str =
    "this build does not include remote devices; build with `--features remote`";

/// The token of `serve` and of its clients. An empty variable is the same as none.
#[cfg(feature = "remote")]
pub fn get_token() -> Result<Option<String>> {
    match std::env::var("IMGPROC_TOKEN") {
        Err(std::env::VarError::NotUnicode(_)) => anyhow::bail!("IMGPROC_TOKEN is not UTF-8"),
        token => Ok(token.ok().filter(|token| !token.is_empty())),
    }
}

cfg_select! {
    feature = "remote" => {
        pub struct Server(burn_imgproc::remote::Connection);

        impl Server {
            pub fn connect(url: &str) -> Result<Self> {
                Ok(Self(burn_imgproc::remote::Connection::open(url, get_token()?.as_deref())?))
            }

            pub fn device(&self) -> &Device {
                self.0.device()
            }

            /// Runs `work`. The outer error is that of a lost server, and the inner one is any other.
            pub fn supervise(&self, work: impl FnOnce() -> Result<()> + Send + 'static) -> Result<Result<()>> {
                let result = self.0.run(|| catch_panic(work))?;
                if result.is_err() {
                    self.0.check()?;
                }
                Ok(result)
            }
        }
    }
    _ => {
        pub struct Server(Device);

        impl Server {
            pub fn connect(url: &str) -> Result<Self> {
                anyhow::bail!("cannot use {url}: {MISSING_FEATURE}")
            }

            pub fn device(&self) -> &Device {
                &self.0
            }

            pub fn supervise(&self, work: impl FnOnce() -> Result<()>) -> Result<Result<()>> {
                Ok(catch_panic(work))
            }
        }
    }
}
