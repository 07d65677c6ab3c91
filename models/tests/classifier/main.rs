//! Loading a `Classifier` from a directory and from a mock of the Hugging Face Hub.

mod directory;
#[cfg(feature = "hub")]
mod hub;
#[cfg(feature = "hub")]
mod mock_hub;
mod support;
