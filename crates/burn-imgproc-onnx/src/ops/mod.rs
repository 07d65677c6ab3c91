//! The ONNX ops. A builder reads a node's attributes once, at load time, and returns the closure
//! that runs the node.

mod common;
mod elementwise;
mod gather;
mod indexing;
mod indices;
mod matmul;
mod nms;
mod pool;
mod reduce;
mod reduction;
mod registry;
mod resize;
mod resize_geometry;
mod scan;
mod scatter;
mod shapes;
mod sort;
mod warp;

pub use self::common::{Inputs, Op};
pub use self::registry::{OpClass, build_op, classify_op};
#[cfg(feature = "import")]
pub use self::{
    resize_geometry::ResizeNode, shapes::read_constant, sort::TopKNode, warp::read_roi_options,
};
