use std::fmt::Display;

/// An error from loading or running a graph. A load error has one line for each unsupported op,
/// attribute or dtype.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub(crate) String);

/// The result type of this crate.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// Prefixes the message with the file, node or value that caused it.
    pub(crate) fn add_location(self, location: impl Display) -> Self {
        Self(format!("{location}: {self}"))
    }
}

impl From<burn_imgproc::Error> for Error {
    fn from(error: burn_imgproc::Error) -> Self {
        Self(error.to_string())
    }
}

macro_rules! error {
    ($($message:tt)*) => { $crate::error::Error(format!($($message)*)) };
}

macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        match $condition {
            true => {}
            false => return Err(error!($($message)*)),
        }
    };
}
