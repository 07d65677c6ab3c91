// Generated from ONNX "$OUT_DIR/detection_head.onnx" by burn-onnx
extern crate alloc;
use burn::prelude::*;
use burn::tensor::Bytes;
use burn_store::BurnpackStore;
use burn_store::ModuleSnapshot;


#[derive(Module, Debug)]
pub struct Model {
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
        Self { device: device.clone() }
    }

    #[allow(clippy::let_and_return, clippy::approx_constant)]
    pub fn forward(
        &self,
        boxes: Tensor<3>,
        scores: Tensor<3>,
        score_threshold: f32,
    ) -> (Tensor<2, Int>, Tensor<3>, Tensor<3, Int>) {
        let (custom1_out1,) = {
            static GRAPH: std::sync::LazyLock<burn_imgproc_onnx::Graph> = std::sync::LazyLock::new(||
            {
                burn_imgproc_onnx::Graph::from_bytes(
                        b"B\x02\x10\x12:\xB4\x01\nS\n\x05boxes\n\x06scores\n\x05limit\n\riou_threshold\n\x0Fscore_threshold\x12\x08selected\"\x11NonMaxSuppression*\x0F\n\x01\x01\x10\x07:\x01\x14B\x05limit*\x1A\n\x01\x01\x10\x01\"\x04\x9A\x99\x99>B\riou_thresholdZ\x07\n\x05boxesZ\x08\n\x06scoresZ\x11\n\x0Fscore_thresholdb\n\n\x08selected",
                    )
                    .expect("the build script validated this graph")
            });
            let imgproc_device = boxes.device();
            let mut outputs = GRAPH
                .forward(
                    [
                        boxes.into(),
                        scores.clone().into(),
                        burn::tensor::TensorData::from([score_threshold]).into(),
                    ],
                    &imgproc_device,
                )
                .into_iter();
            (
                outputs
                    .next()
                    .expect("the graph has this output")
                    .into_tensor::<2, burn::tensor::Int>(&imgproc_device)
                    .expect("the build script inferred this type"),
            )
        };
        let shape1_out1: [i64; 1] = {
            let axes = &scores.clone().dims()[1..2];
            let mut output = [0i64; 1];
            for i in 0..1 {
                output[i] = axes[i] as i64;
            }
            output
        };
        let (custom2_out1, custom2_out2) = {
            static GRAPH: std::sync::LazyLock<burn_imgproc_onnx::Graph> = std::sync::LazyLock::new(||
            {
                burn_imgproc_onnx::Graph::from_bytes(
                        b"B\x02\x10\x12:\\\n,\n\x06scores\n\x01k\x12\x0Bbest_scores\x12\x0Cbest_indices\"\x04TopKZ\x08\n\x06scoresZ\x03\n\x01kb\r\n\x0Bbest_scoresb\x0E\n\x0Cbest_indices",
                    )
                    .expect("the build script validated this graph")
            });
            let imgproc_device = scores.device();
            let mut outputs = GRAPH
                .forward(
                    [scores.into(), burn::tensor::TensorData::from(shape1_out1).into()],
                    &imgproc_device,
                )
                .into_iter();
            (
                outputs
                    .next()
                    .expect("the graph has this output")
                    .into_tensor::<3, burn::tensor::Float>(&imgproc_device)
                    .expect("the build script inferred this type"),
                outputs
                    .next()
                    .expect("the graph has this output")
                    .into_tensor::<3, burn::tensor::Int>(&imgproc_device)
                    .expect("the build script inferred this type"),
            )
        };
        (custom1_out1, custom2_out1, custom2_out2)
    }
}
