//! ONNX graphs, compared with the results that the scripts in `tests/fixtures` recorded.

mod detection;
mod errors;
mod fixtures;
mod loading;
mod memory;
mod nodes;
mod samples;
