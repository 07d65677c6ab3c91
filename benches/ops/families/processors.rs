//! The image processors of `transformers`, with the settings of published checkpoints, on the frames of
//! `pipeline/classify`.

use std::any::Any;

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use imgproc_plan::Taps;
use imgproc_plan::ops::preprocess::FrameSet;
use serde_json::{Map, Value};

use crate::harness::inputs::{PLANAR, create_bytes, create_classifier_preprocess};
use crate::harness::sweep::{LowerBound, time_call};
use crate::harness::{Suite, Workload};

const FRAMES_SHAPE: [usize; 4] = [32, 1080, 1920, 3];

/// Each model type with the class name of its processor.
const MODEL_TYPES: [(&str, &str); 41] = [
    ("beit", "Beit"),
    ("bit", "Bit"),
    ("blip", "Blip"),
    ("chinese_clip", "ChineseCLIP"),
    ("clip", "CLIP"),
    ("conditional_detr", "ConditionalDetr"),
    ("convnext", "ConvNext"),
    ("deformable_detr", "DeformableDetr"),
    ("deit", "DeiT"),
    ("detr", "Detr"),
    ("dinov3_vit", "DINOv3ViT"),
    ("donut", "Donut"),
    ("dpt", "DPT"),
    ("efficientnet", "EfficientNet"),
    ("gemma3", "Gemma3"),
    ("glpn", "GLPN"),
    ("grounding_dino", "GroundingDino"),
    ("levit", "Levit"),
    ("llava", "Llava"),
    ("mask2former", "Mask2Former"),
    ("maskformer", "MaskFormer"),
    ("mobilenet_v1", "MobileNetV1"),
    ("mobilenet_v2", "MobileNetV2"),
    ("mobilevit", "MobileViT"),
    ("owlv2", "Owlv2"),
    ("owlvit", "OwlViT"),
    ("poolformer", "PoolFormer"),
    ("prompt_depth_anything", "PromptDepthAnything"),
    ("pvt", "Pvt"),
    ("qwen2_vl", "Qwen2VL"),
    ("rt_detr", "RTDetr"),
    ("sam", "Sam"),
    ("sam2", "Sam2"),
    ("segformer", "Segformer"),
    ("siglip", "Siglip"),
    ("siglip2", "Siglip2"),
    ("superpoint", "SuperPoint"),
    ("swin2sr", "Swin2SR"),
    ("vit", "ViT"),
    ("yolos", "Yolos"),
    ("zoedepth", "ZoeDepth"),
];

/// `processor/{model type}` has the defaults of the class, and `processor/{model type}/checkpoint` the
/// first settings in `checkpoints.json`, if they differ.
fn list_processors() -> Vec<(String, Preprocess)> {
    let checkpoints = include_str!("../../../tests/fixtures/processors/checkpoints.json");
    let checkpoints: Value = serde_json::from_str(checkpoints).expect("the fixture is valid");
    let mut processors = Vec::new();
    for (model_type, class) in MODEL_TYPES {
        let checkpoint = checkpoints[class][0].as_object().expect("the class has a checkpoint");
        let [default, published] = [Map::new(), checkpoint.clone()].map(|mut config| {
            config.insert("image_processor_type".into(), format!("{class}ImageProcessor").into());
            let preprocess = Preprocess::from_config(&Value::from(config).to_string());
            preprocess.expect("the config is supported").dtype(DType::F16)
        });
        let differs = published != default;
        processors.push((format!("processor/{model_type}"), default));
        processors
            .extend(differs.then(|| (format!("processor/{model_type}/checkpoint"), published)));
    }
    processors
}

fn run_processor(preprocess: &Preprocess, frames: Tensor<4, Int>) -> Box<dyn Any> {
    match preprocess.options.patches {
        Some(_) => Box::new(preprocess.forward_patches(frames)),
        None => Box::new(preprocess.forward(frames)),
    }
}

pub fn register(suite: &mut Suite) {
    suite.gpu_workloads.extend(list_processors().into_iter().map(|(id, preprocess)| {
        Workload::new(id, create_bytes(FRAMES_SHAPE, PLANAR), move |x| {
            run_processor(&preprocess, x)
        })
    }));
}

/// The bytes of the output, and of the used columns in each row that a filter reads.
fn count_moved_bytes(preprocess: &Preprocess) -> usize {
    let frames = FrameSet::from_stacked(FRAMES_SHAPE).expect("the shape is valid");
    let plan = preprocess.options.plan(frames.into()).expect("the options are valid");
    let step = &plan.build_steps()[0];
    let count_read_samples = |taps: &Taps| {
        let mut is_read = vec![false; taps.source_len()];
        taps.windows().for_each(|window| is_read[window.span()].fill(true));
        is_read.into_iter().filter(|&is_read| is_read).count()
    };
    let row_bytes = step.columns.span(0..step.columns.output_len()).len() * FRAMES_SHAPE[3];
    FRAMES_SHAPE[0] * count_read_samples(&step.rows) * row_bytes
        + plan.output_shape().iter().product::<usize>() * preprocess.dtype.size()
}

/// Prints the time and the bandwidth bound of each processor whose id contains `filter`, and how far it
/// is from its bound in comparison with `pipeline/classify`.
pub fn report(device: &Device, is_cpu: bool, filter: &str) {
    let rate = LowerBound::measure(device, is_cpu).per_gigabyte;
    let frames = create_bytes(FRAMES_SHAPE, PLANAR)(device);
    let processors = list_processors().into_iter().filter(|(id, _)| id.contains(filter));
    let classify = ("pipeline/classify".to_owned(), create_classifier_preprocess());
    let mut classify_ratio = None;
    for (id, preprocess) in std::iter::once(classify).chain(processors) {
        let bound = rate.mul_f64(count_moved_bytes(&preprocess) as f64 / 1e9);
        let frames = frames.clone();
        let time = time_call(Box::new(move || run_processor(&preprocess, frames.clone())), device);
        let ratio = time.div_duration_f64(bound);
        let relative = ratio / *classify_ratio.get_or_insert(ratio);
        let [time, bound] = [time, bound].map(|duration| duration.as_micros());
        println!(
            "{id:44} {time:6} µs, bound {bound:4} µs, {ratio:5.2} × bound, {relative:4.2} × classify"
        );
    }
}
