// Generated from ONNX "$OUT_DIR/static_shape.onnx" by burn-onnx
extern crate alloc;
use burn::prelude::*;
use burn::nn::PaddingConfig2d;
use burn::nn::conv::Conv2d;
use burn::nn::conv::Conv2dConfig;
use burn::nn::conv::ConvTranspose2d;
use burn::nn::conv::ConvTranspose2dConfig;
use burn::tensor::Bytes;
use burn_store::BurnpackStore;
use burn_store::ModuleSnapshot;


#[derive(Module, Debug)]
pub struct Model {
    convtranspose2d1: ConvTranspose2d,
    conv2d1: Conv2d,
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
        let convtranspose2d1 = ConvTranspose2dConfig::new([1, 1], [3, 3])
            .with_stride([2, 2])
            .with_padding([0, 0])
            .with_padding_out([0, 0])
            .with_dilation([1, 1])
            .with_groups(1)
            .with_bias(false)
            .init(device);
        let conv2d1 = Conv2dConfig::new([1, 1], [3, 3])
            .with_stride([2, 2])
            .with_padding(PaddingConfig2d::Explicit(1, 1, 0, 1))
            .with_dilation([1, 1])
            .with_groups(1)
            .with_bias(false)
            .init(device);
        Self {
            convtranspose2d1,
            conv2d1,
            device: device.clone(),
        }
    }

    #[allow(clippy::let_and_return, clippy::approx_constant)]
    pub fn forward(&self, x: Tensor<4>) -> Tensor<4> {
        let (custom1_out1,) = {
            static GRAPH: std::sync::LazyLock<burn_imgproc_onnx::Graph> = std::sync::LazyLock::new(||
            {
                burn_imgproc_onnx::Graph::from_bytes(
                        b"B\x02\x10\x12:f\n2\n\x01x\n\0\n\x06scales\x12\x08enlarged\"\x06Resize*\x11\n\x04mode\xA0\x01\x03\"\x06linear*\x1F\n\x01\x04\x10\x01\"\x10\0\0\x80?\0\0\x80?\0\0\0@\0\0\xC0?B\x06scalesZ\x03\n\x01xb\n\n\x08enlarged",
                    )
                    .expect("the build script validated this graph")
            });
            let imgproc_device = x.device();
            let mut outputs = GRAPH.forward([x.into()], &imgproc_device).into_iter();
            (
                outputs
                    .next()
                    .expect("the graph has this output")
                    .into_tensor::<4, burn::tensor::Float>(&imgproc_device)
                    .expect("the build script inferred this type"),
            )
        };
        let convtranspose2d1_out1 = self
            .convtranspose2d1
            .forward(custom1_out1)
            .slice(s![.., .., 0..20, 0..18]);
        let (custom2_out1,) = {
            static GRAPH: std::sync::LazyLock<burn_imgproc_onnx::Graph> = std::sync::LazyLock::new(||
            {
                burn_imgproc_onnx::Graph::from_bytes(
                        b"B\x02\x10\x12:\x97\x01\n'\x12\x04size\"\x08Constant*\x15\n\x05value\xA0\x01\x04*\t\n\x01\x02\x10\x07:\x02\x0E\x11\nW\n\x07doubled\n\0\n\0\n\x04size\x12\x06shrunk\"\x06Resize*\x11\n\x04mode\xA0\x01\x03\"\x06linear*\x10\n\tantialias\xA0\x01\x02\x18\x01*\r\n\x04axes\xA0\x01\x07B\x02\x02\x03Z\t\n\x07doubledb\x08\n\x06shrunk",
                    )
                    .expect("the build script validated this graph")
            });
            let imgproc_device = convtranspose2d1_out1.device();
            let mut outputs = GRAPH
                .forward([convtranspose2d1_out1.into()], &imgproc_device)
                .into_iter();
            (
                outputs
                    .next()
                    .expect("the graph has this output")
                    .into_tensor::<4, burn::tensor::Float>(&imgproc_device)
                    .expect("the build script inferred this type"),
            )
        };
        let conv2d1_out1 = self.conv2d1.forward(custom2_out1);
        conv2d1_out1
    }
}
