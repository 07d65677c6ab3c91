//! The ops on remote devices, with servers on loopback in this process.
//!
//! A server changes how the whole process reads tensors and handles signals, so these tests have their
//! own program. The tests of `imgproc` cover servers that stop.

mod connection;
#[path = "../ops/support/op_calls.rs"]
mod op_calls;
mod ops;
mod requests;
mod support;
