use std::path::{Path, PathBuf};

pub(crate) type BoxedError = Box<dyn std::error::Error + Send + Sync>;

/// An error from loading, saving or running a model.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// `model` is neither a directory nor a valid Hugging Face Hub name.
    #[error("`model` {0:?} is neither a directory nor a Hub name such as timm/resnet18.a1_in1k")]
    Name(String),
    /// `model` is not a directory, and the Cargo feature `hub` is disabled.
    #[error(
        "`model` {0:?} is not a directory; enable the Cargo feature `hub` of burn-imgproc-models \
         to load models from the Hugging Face Hub"
    )]
    HubDisabled(String),
    /// A file is not in the Hub cache, and its download failed.
    #[error("{model} is not a directory, and downloading its {file} from the Hub failed")]
    Hub {
        /// The model's name.
        model: String,
        /// The name of the requested file.
        file: &'static str,
        /// The underlying error.
        source: BoxedError,
    },
    /// A file is missing, corrupt or unwritable, or describes an unsupported model.
    #[error("cannot use {}", path.display())]
    File {
        /// The path of the file.
        path: PathBuf,
        /// The underlying error.
        source: BoxedError,
    },
    /// An operator rejected its input.
    #[error(transparent)]
    Input(#[from] burn_imgproc::Error),
    /// The device failed or does not support the dtype, or the network's output is not finite.
    #[error("the device cannot run the model")]
    Device(#[source] BoxedError),
}

impl Error {
    pub(crate) fn file(path: &Path, source: impl Into<BoxedError>) -> Self {
        Self::File { path: path.into(), source: source.into() }
    }
}
