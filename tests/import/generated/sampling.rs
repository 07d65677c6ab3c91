// Generated from ONNX "$OUT_DIR/sampling.onnx" by burn-onnx
extern crate alloc;
use burn::prelude::*;
use burn::nn::Linear;
use burn::nn::LinearConfig;
use burn::tensor::Bytes;
use burn_store::BurnpackStore;
use burn_store::ModuleSnapshot;


#[derive(Module, Debug)]
pub struct Model {
    linear1: Linear,
    #[module(skip)]
    device: Device,
}


impl Model {
    /// Load model weights from in-memory bytes.
    ///
    /// The bytes must be the contents of a `.bpk` file.
    pub fn from_bytes(bytes: Bytes, device: &Device) -> Self {
        let mut model = Self::new(device);
        let mut store = BurnpackStore::from_bytes(Some(bytes));
        model
            .load_from(&mut store)
            .unwrap_or_else(|e| panic!("Failed to load burnpack bytes: {e}"));
        model
    }
}

impl Model {
    #[allow(unused_variables)]
    pub fn new(device: &Device) -> Self {
        let linear1 = LinearConfig::new(7, 3).with_bias(false).init(device);
        Self {
            linear1,
            device: device.clone(),
        }
    }

    #[allow(clippy::let_and_return, clippy::approx_constant)]
    pub fn forward(&self, x: Tensor<4>) -> Tensor<4> {
        let reducemean1_out1 = {
            x.clone().mean_dim(2usize).squeeze_dims::<3usize>(&[2])
        };
        let linear1_out1 = self.linear1.forward(reducemean1_out1);
        let (custom1_out1,) = {
            static GRAPH: std::sync::LazyLock<burn_imgproc_onnx::Graph> = std::sync::LazyLock::new(||
            {
                burn_imgproc_onnx::Graph::from_bytes(
                        b"B\x02\x10\x14:[\n5\n\x05theta\n\x04size\x12\x04grid\"\nAffineGrid*\x14\n\ralign_corners\xA0\x01\x02\x18\x01*\x11\n\x01\x04\x10\x07:\x04\x02\x02\x08\tB\x04sizeZ\x07\n\x05thetab\x06\n\x04grid",
                    )
                    .expect("the build script validated this graph")
            });
            let imgproc_device = linear1_out1.device();
            let mut outputs = GRAPH
                .forward([linear1_out1.into()], &imgproc_device)
                .into_iter();
            (
                outputs
                    .next()
                    .expect("the graph has this output")
                    .into_tensor::<4, burn::tensor::Float>(&imgproc_device)
                    .expect("the build script inferred this type"),
            )
        };
        let (custom2_out1,) = {
            static GRAPH: std::sync::LazyLock<burn_imgproc_onnx::Graph> = std::sync::LazyLock::new(||
            {
                burn_imgproc_onnx::Graph::from_bytes(
                        b"B\x02\x10\x14:g\nN\n\x01x\n\x04grid\x12\x06warped\"\nGridSample*\x10\n\x04mode\xA0\x01\x03\"\x05cubic*\x1D\n\x0Cpadding_mode\xA0\x01\x03\"\nreflectionZ\x03\n\x01xZ\x06\n\x04gridb\x08\n\x06warped",
                    )
                    .expect("the build script validated this graph")
            });
            let imgproc_device = x.device();
            let mut outputs = GRAPH
                .forward([x.into(), custom1_out1.into()], &imgproc_device)
                .into_iter();
            (
                outputs
                    .next()
                    .expect("the graph has this output")
                    .into_tensor::<4, burn::tensor::Float>(&imgproc_device)
                    .expect("the build script inferred this type"),
            )
        };
        let relu1_out1 = burn::tensor::activation::relu(custom2_out1);
        let (custom3_out1,) = {
            static GRAPH: std::sync::LazyLock<burn_imgproc_onnx::Graph> = std::sync::LazyLock::new(||
            {
                burn_imgproc_onnx::Graph::from_bytes(
                        b"B\x02\x10\x14:\xCA\x01\ne\n\x04relu\n\x05boxes\n\x07indices\x12\x01y\"\x08RoiAlign*\x14\n\routput_height\xA0\x01\x02\x18\x03*\x13\n\x0Coutput_width\xA0\x01\x02\x18\x02*\x15\n\x0Esampling_ratio\xA0\x01\x02\x18\x02*?\n\x02\x03\x04\x10\x01\"0\0\0\0?\0\0\x80?\0\0\xC0@\0\0\xF0@\0\0\0@\0\0\0\0\0\0\x10A\0\0\x80@\0\0\x80\xBF\0\0@@\0\0\xA0@\0\0\0AB\x05boxes*\x13\n\x01\x03\x10\x07:\x03\x01\0\x01B\x07indicesZ\x06\n\x04relub\x03\n\x01y",
                    )
                    .expect("the build script validated this graph")
            });
            let imgproc_device = relu1_out1.device();
            let mut outputs = GRAPH
                .forward([relu1_out1.into()], &imgproc_device)
                .into_iter();
            (
                outputs
                    .next()
                    .expect("the graph has this output")
                    .into_tensor::<4, burn::tensor::Float>(&imgproc_device)
                    .expect("the build script inferred this type"),
            )
        };
        custom3_out1
    }
}
