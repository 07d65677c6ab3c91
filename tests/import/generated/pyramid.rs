// Generated from ONNX "$OUT_DIR/pyramid.onnx" by burn-onnx
extern crate alloc;
use burn::prelude::*;
use burn::nn::PaddingConfig2d;
use burn::nn::conv::Conv2d;
use burn::nn::conv::Conv2dConfig;
use burn::tensor::Bytes;
use burn_store::BurnpackStore;
use burn_store::ModuleSnapshot;


#[derive(Module, Debug)]
pub struct Model {
    constant10: burn::module::Param<Tensor<1, Int>>,
    conv2d1: Conv2d,
    conv2d2: Conv2d,
    conv2d3: Conv2d,
    conv2d4: Conv2d,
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
        let constant10: burn::module::Param<Tensor<1, Int>> = burn::module::Param::uninitialized(
            burn::module::ParamId::new(),
            move |device, _require_grad| Tensor::<
                1,
                Int,
            >::zeros([2], (device, burn::tensor::DType::I64)),
            device.clone(),
            false,
            [2].into(),
        );
        let conv2d1 = Conv2dConfig::new([3, 4], [3, 3])
            .with_stride([2, 2])
            .with_padding(PaddingConfig2d::Explicit(1, 1, 1, 1))
            .with_dilation([1, 1])
            .with_groups(1)
            .with_bias(true)
            .init(device);
        let conv2d2 = Conv2dConfig::new([4, 4], [3, 3])
            .with_stride([2, 2])
            .with_padding(PaddingConfig2d::Explicit(1, 1, 1, 1))
            .with_dilation([1, 1])
            .with_groups(1)
            .with_bias(true)
            .init(device);
        let conv2d3 = Conv2dConfig::new([4, 4], [3, 3])
            .with_stride([2, 2])
            .with_padding(PaddingConfig2d::Explicit(1, 1, 1, 1))
            .with_dilation([1, 1])
            .with_groups(1)
            .with_bias(true)
            .init(device);
        let conv2d4 = Conv2dConfig::new([4, 2], [3, 3])
            .with_stride([1, 1])
            .with_padding(PaddingConfig2d::Explicit(1, 1, 1, 1))
            .with_dilation([1, 1])
            .with_groups(1)
            .with_bias(true)
            .init(device);
        Self {
            constant10,
            conv2d1,
            conv2d2,
            conv2d3,
            conv2d4,
            device: device.clone(),
        }
    }

    #[allow(clippy::let_and_return, clippy::approx_constant)]
    pub fn forward(&self, images: Tensor<4>) -> Tensor<4> {
        let constant9_out1 = 0.5f32;
        let constant10_out1 = self.constant10.val();
        let constant12_out1: [i64; 2] = [1i64, 4i64];
        let shape1_out1: [i64; 1] = {
            let axes = &images.clone().dims()[2..3];
            let mut output = [0i64; 1];
            for i in 0..1 {
                output[i] = axes[i] as i64;
            }
            output
        };
        let squeeze1_out1 = shape1_out1[0] as i64;
        let shape2_out1: [i64; 1] = {
            let axes = &images.clone().dims()[3..4];
            let mut output = [0i64; 1];
            for i in 0..1 {
                output[i] = axes[i] as i64;
            }
            output
        };
        let squeeze2_out1 = shape2_out1[0] as i64;
        let cast1_out1 = squeeze1_out1 as f32;
        let mul1_out1 = cast1_out1 * constant9_out1;
        let cast2_out1 = mul1_out1 as i64;
        let cast3_out1 = squeeze2_out1 as f32;
        let mul2_out1 = cast3_out1 * constant9_out1;
        let cast4_out1 = mul2_out1 as i64;
        let concat1_out1: Tensor<1, Int> = Tensor::from_data(
            burn::tensor::TensorData::from([cast2_out1, cast4_out1]),
            (&self.device, burn::tensor::DType::I64),
        );
        let concat2_out1 = burn::tensor::Tensor::cat(
            [constant10_out1, concat1_out1].into(),
            0,
        );
        let (custom1_out1,) = {
            static GRAPH: std::sync::LazyLock<burn_imgproc_onnx::Graph> = std::sync::LazyLock::new(||
            {
                burn_imgproc_onnx::Graph::from_bytes(
                        b"B\x02\x10\x14:\xE8\x02\n\xB6\x02\n\x06images\n\0\n\0\n\x06val_10\x12\x17_upsample_bilinear2d_aa\x1A\x1Cnode__upsample_bilinear2d_aa\"\x06Resize*&\n\x18keep_aspect_ratio_policy\xA0\x01\x03\"\x07stretch*\x10\n\tantialias\xA0\x01\x02\x18\x01*\x18\n\x13extrapolation_value\xA0\x01\x01*\x16\n\x0Fexclude_outside\xA0\x01\x02\x18\x01*\x18\n\x0Cnearest_mode\xA0\x01\x03\"\x05floor*/\n\x1Ecoordinate_transformation_mode\xA0\x01\x03\"\nhalf_pixel*\x17\n\rcubic_coeff_a\xA0\x01\x01\x15\0\0@\xBF*\x11\n\x04mode\xA0\x01\x03\"\x06linearZ\x08\n\x06imagesZ\x08\n\x06val_10b\x19\n\x17_upsample_bilinear2d_aa",
                    )
                    .expect("the build script validated this graph")
            });
            let imgproc_device = images.device();
            let mut outputs = GRAPH
                .forward([images.into(), concat2_out1.into()], &imgproc_device)
                .into_iter();
            (
                outputs
                    .next()
                    .expect("the graph has this output")
                    .into_tensor::<4, burn::tensor::Float>(&imgproc_device)
                    .expect("the build script inferred this type"),
            )
        };
        let conv2d1_out1 = self.conv2d1.forward(custom1_out1);
        let relu1_out1 = burn::tensor::activation::relu(conv2d1_out1.clone());
        let conv2d2_out1 = self.conv2d2.forward(relu1_out1);
        let relu2_out1 = burn::tensor::activation::relu(conv2d2_out1.clone());
        let conv2d3_out1 = self.conv2d3.forward(relu2_out1);
        let shape3_out1: [i64; 1] = {
            let axes = &conv2d2_out1.clone().dims()[2..3];
            let mut output = [0i64; 1];
            for i in 0..1 {
                output[i] = axes[i] as i64;
            }
            output
        };
        let shape4_out1: [i64; 1] = {
            let axes = &conv2d2_out1.clone().dims()[3..4];
            let mut output = [0i64; 1];
            for i in 0..1 {
                output[i] = axes[i] as i64;
            }
            output
        };
        let concat3_out1: [i64; 2usize] = [&shape3_out1[..], &shape4_out1[..]]
            .concat()
            .try_into()
            .unwrap();
        let concat4_out1: [i64; 4usize] = [&constant12_out1[..], &concat3_out1[..]]
            .concat()
            .try_into()
            .unwrap();
        let (custom2_out1,) = {
            static GRAPH: std::sync::LazyLock<burn_imgproc_onnx::Graph> = std::sync::LazyLock::new(||
            {
                burn_imgproc_onnx::Graph::from_bytes(
                        b"B\x02\x10\x14:\xDA\x02\n\xAB\x02\n\x08conv2d_2\n\0\n\0\n\x06val_20\x12\x12upsample_nearest2d\x1A\x17node_upsample_nearest2d\"\x06Resize*&\n\x18keep_aspect_ratio_policy\xA0\x01\x03\"\x07stretch*\x0E\n\tantialias\xA0\x01\x02*\x18\n\x13extrapolation_value\xA0\x01\x01*\x14\n\x0Fexclude_outside\xA0\x01\x02*\x18\n\x0Cnearest_mode\xA0\x01\x03\"\x05floor*/\n\x1Ecoordinate_transformation_mode\xA0\x01\x03\"\nasymmetric*\x17\n\rcubic_coeff_a\xA0\x01\x01\x15\0\0@\xBF*\x12\n\x04mode\xA0\x01\x03\"\x07nearestZ\n\n\x08conv2d_2Z\x08\n\x06val_20b\x14\n\x12upsample_nearest2d",
                    )
                    .expect("the build script validated this graph")
            });
            let imgproc_device = conv2d3_out1.device();
            let mut outputs = GRAPH
                .forward(
                    [
                        conv2d3_out1.into(),
                        burn::tensor::TensorData::from(concat4_out1).into(),
                    ],
                    &imgproc_device,
                )
                .into_iter();
            (
                outputs
                    .next()
                    .expect("the graph has this output")
                    .into_tensor::<4, burn::tensor::Float>(&imgproc_device)
                    .expect("the build script inferred this type"),
            )
        };
        let add1_out1 = conv2d2_out1.add(custom2_out1);
        let shape5_out1: [i64; 1] = {
            let axes = &conv2d1_out1.clone().dims()[2..3];
            let mut output = [0i64; 1];
            for i in 0..1 {
                output[i] = axes[i] as i64;
            }
            output
        };
        let shape6_out1: [i64; 1] = {
            let axes = &conv2d1_out1.clone().dims()[3..4];
            let mut output = [0i64; 1];
            for i in 0..1 {
                output[i] = axes[i] as i64;
            }
            output
        };
        let concat5_out1: [i64; 2usize] = [&shape5_out1[..], &shape6_out1[..]]
            .concat()
            .try_into()
            .unwrap();
        let concat6_out1: [i64; 4usize] = [&constant12_out1[..], &concat5_out1[..]]
            .concat()
            .try_into()
            .unwrap();
        let (custom3_out1,) = {
            static GRAPH: std::sync::LazyLock<burn_imgproc_onnx::Graph> = std::sync::LazyLock::new(||
            {
                burn_imgproc_onnx::Graph::from_bytes(
                        b"B\x02\x10\x14:\xCE\x02\n\xA4\x02\n\x03add\n\0\n\0\n\x06val_30\x12\x12upsample_bicubic2d\x1A\x17node_upsample_bicubic2d\"\x06Resize*&\n\x18keep_aspect_ratio_policy\xA0\x01\x03\"\x07stretch*\x0E\n\tantialias\xA0\x01\x02*\x18\n\x13extrapolation_value\xA0\x01\x01*\x14\n\x0Fexclude_outside\xA0\x01\x02*\x18\n\x0Cnearest_mode\xA0\x01\x03\"\x05floor*/\n\x1Ecoordinate_transformation_mode\xA0\x01\x03\"\nhalf_pixel*\x17\n\rcubic_coeff_a\xA0\x01\x01\x15\0\0@\xBF*\x10\n\x04mode\xA0\x01\x03\"\x05cubicZ\x05\n\x03addZ\x08\n\x06val_30b\x14\n\x12upsample_bicubic2d",
                    )
                    .expect("the build script validated this graph")
            });
            let imgproc_device = add1_out1.device();
            let mut outputs = GRAPH
                .forward(
                    [
                        add1_out1.into(),
                        burn::tensor::TensorData::from(concat6_out1).into(),
                    ],
                    &imgproc_device,
                )
                .into_iter();
            (
                outputs
                    .next()
                    .expect("the graph has this output")
                    .into_tensor::<4, burn::tensor::Float>(&imgproc_device)
                    .expect("the build script inferred this type"),
            )
        };
        let add2_out1 = conv2d1_out1.add(custom3_out1);
        let conv2d4_out1 = self.conv2d4.forward(add2_out1);
        let (custom4_out1,) = {
            static GRAPH: std::sync::LazyLock<burn_imgproc_onnx::Graph> = std::sync::LazyLock::new(||
            {
                burn_imgproc_onnx::Graph::from_bytes(
                        b"B\x02\x10\x14:\xF4\x02\n\xAD\x02\n\x08conv2d_3\n\0\n\x06val_31\x12\x13upsample_bilinear2d\x1A\x18node_upsample_bilinear2d\"\x06Resize*&\n\x18keep_aspect_ratio_policy\xA0\x01\x03\"\x07stretch*\x0E\n\tantialias\xA0\x01\x02*\x18\n\x13extrapolation_value\xA0\x01\x01*\x14\n\x0Fexclude_outside\xA0\x01\x02*\x18\n\x0Cnearest_mode\xA0\x01\x03\"\x05floor*2\n\x1Ecoordinate_transformation_mode\xA0\x01\x03\"\ralign_corners*\x17\n\rcubic_coeff_a\xA0\x01\x01\x15\0\0@\xBF*\x11\n\x04mode\xA0\x01\x03\"\x06linear*\x1F\n\x01\x04\x10\x01B\x06val_31J\x10\0\0\x80?\0\0\x80?\0\0\0@\0\0\0@Z\n\n\x08conv2d_3b\x15\n\x13upsample_bilinear2d",
                    )
                    .expect("the build script validated this graph")
            });
            let imgproc_device = conv2d4_out1.device();
            let mut outputs = GRAPH
                .forward([conv2d4_out1.into()], &imgproc_device)
                .into_iter();
            (
                outputs
                    .next()
                    .expect("the graph has this output")
                    .into_tensor::<4, burn::tensor::Float>(&imgproc_device)
                    .expect("the build script inferred this type"),
            )
        };
        custom4_out1
    }
}
