//! Every supported processor against the outputs that `tests/fixtures/processors.py` recorded.

use std::collections::{BTreeMap, HashMap};

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use burn_imgproc::{Batch, ImageKind, Placement, ProcessorConfig, SideLimit, TimmInputSize};
use burn_imgproc_workspace::is_software_adapter;
use half::f16;
use imgproc_plan::ops::preprocess::{Format, FrameSet};
use safetensors::SafeTensors;
use serde_json::{Map, Value, json};

use crate::support::kernels::gpu_devices;
use crate::support::recorded::{generate_noise, parse_pair};
use crate::support::{devices, sample_devices};

/// One call of a Python processor.
struct Case {
    config: Value,
    frame_sizes: Vec<[usize; 2]>,
    /// The shape, the other outputs and the flags of the case.
    fields: Map<String, Value>,
    samples: Vec<f64>,
    pillow_samples: Option<Vec<f64>>,
}

impl Case {
    fn parse_config(&self) -> burn_imgproc::Result<ProcessorConfig> {
        let uses_test_size = self.fields.get("uses_test_size") == Some(&json!(true));
        let input_size = if uses_test_size { TimmInputSize::Test } else { TimmInputSize::Train };
        ProcessorConfig::parse(&self.config.to_string(), input_size)
    }

    fn describe(&self) -> String {
        format!("{} on {:?}", self.config, self.frame_sizes)
    }
}

fn read_cases(group: &str) -> Vec<Case> {
    let tensors = include_bytes!("../../fixtures/processors/samples.safetensors");
    let tensors = SafeTensors::deserialize(tensors).unwrap();
    let [samples, pillow_samples] = [group, "pillow"].map(|name| {
        let values = tensors.tensor(name).unwrap().data().as_chunks().0.iter();
        values.map(|&bytes| f16::from_le_bytes(bytes).to_f64()).collect::<Vec<_>>()
    });
    let lines = include_str!("../../fixtures/processors/cases.jsonl").lines();
    let lines = lines.filter(|line| line.starts_with(&format!(r#"{{"group":"{group}""#)));
    let lines: Vec<Value> = lines.map(|line| serde_json::from_str(line).unwrap()).collect();
    let cases = lines.iter().flat_map(|line| {
        line["cases"].as_array().unwrap().iter().map(|case| (&line["config"], case))
    });
    let sample_count = samples.len() / cases.clone().count();
    let mut pillow_samples = pillow_samples.chunks(sample_count);
    let create_case = |((config, case), samples): ((&Value, &Value), &[f64])| {
        let (mut config, mut fields) = (config.clone(), case.as_object().unwrap().clone());
        if let Some(Value::Object(overrides)) = fields.remove("overrides") {
            config.as_object_mut().unwrap().extend(overrides);
        }
        let frame_sizes = serde_json::from_value(fields.remove("frames").unwrap()).unwrap();
        let pillow_samples =
            fields.remove("has_pillow").map(|_| pillow_samples.next().unwrap().to_vec());
        Case { config, frame_sizes, fields, samples: samples.to_vec(), pillow_samples }
    };
    cases.zip(samples.chunks(sample_count)).map(create_case).collect()
}

/// The script's frames, each generated once.
#[derive(Default)]
struct FrameCache(HashMap<[usize; 2], Vec<u8>>);

impl FrameCache {
    fn upload(&mut self, sizes: &[[usize; 2]], device: &Device) -> Frames {
        for &size @ [height, width] in sizes {
            self.0.entry(size).or_insert_with(|| {
                let planes = generate_noise([1, 3, height, width]).values;
                let area = height * width;
                (0..3 * area).map(|index| planes[index % 3 * area + index / 3] as u8).collect()
            });
        }
        Frames::upload(sizes.iter().map(|size| (&self.0[size], *size)), device).unwrap()
    }
}

/// The values that `sample_values` in the script selects.
fn sample_values(data: TensorData, count: usize) -> Vec<f64> {
    let get_value = |index: usize| match data.dtype() {
        DType::U8 => f64::from(data.as_bytes()[index]),
        _ => f32::from_le_bytes(data.as_bytes().as_chunks().0[index]).into(),
    };
    (1..=count).map(|index| get_value(index * 2_654_435_761 % data.num_elements())).collect()
}

/// The sum of each row of the first axis.
fn sum_rows(values: &[i64], row_count: usize) -> Value {
    values.chunks(values.len() / row_count).map(|row| row.iter().sum::<i64>()).collect()
}

/// The pixel values, and the other outputs in the form of the fixture.
fn run_processor(config: &ProcessorConfig, frames: Frames) -> (TensorData, Map<String, Value>) {
    fn download<K: ImageKind>(batch: Batch<K>) -> (TensorData, Vec<Placement>) {
        (batch.images.into_data(), batch.placements)
    }
    let preprocess = Preprocess::from(config);
    let (values, placements) = match config.options.patches.map(|layout| layout.padded_count) {
        None if config.has_u8_output() => download(preprocess.forward_u8(frames)),
        None => download(preprocess.forward(frames)),
        Some(padded_count) => {
            let batch = preprocess.forward_patches(frames);
            match padded_count {
                Some(_) => (batch.patches.into_data(), batch.placements),
                None => (batch.patches.squeeze_dim::<2>(0).into_data(), batch.placements),
            }
        }
    };
    let mut outputs = describe_outputs(config, &placements);
    outputs.insert("shape".into(), json!(values.shape().to_vec()));
    (values, outputs)
}

fn describe_outputs(config: &ProcessorConfig, placements: &[Placement]) -> Map<String, Value> {
    let mut outputs = Map::new();
    for tensor in config.compute_metadata(placements) {
        let value = match tensor.shape[..] {
            [row_count, _] if tensor.name.ends_with("_mask") => sum_rows(&tensor.values, row_count),
            [_, row_len] => json!(tensor.values.chunks(row_len).collect::<Vec<_>>()),
            _ => json!(tensor.values),
        };
        outputs.insert(tensor.name.into(), value);
    }
    if config.has_pixel_mask() {
        let areas = placements.iter().map(|p| p.content[0].len() * p.content[1].len());
        outputs.insert("pixel_mask".into(), areas.collect());
    }
    outputs
}

fn assert_outputs_match(case: &Case, mut actual: Map<String, Value>) {
    let mut expected = case.fields.clone();
    expected.retain(|name, _| !matches!(name.as_str(), "is_u8" | "uses_test_size"));
    // Without `do_resize`, PaddleOCR's detector returns an empty `target_sizes`.
    if expected.get("target_sizes") == Some(&json!([])) {
        expected.insert("target_sizes".into(), json!(case.frame_sizes));
    }
    // Five classes have a mask here although they return none in Python.
    let name = case.config["image_processor_type"].as_str().unwrap_or_default();
    if ["Bit", "CLIP", "DeiT", "Siglip", "ViT"].contains(&name.trim_end_matches("ImageProcessor")) {
        actual.remove("pixel_mask");
    }
    assert_eq!(actual, expected, "{}", case.describe());
}

/// The mean and the maximum difference, in intensity steps.
fn compare_samples(actual: &[f64], expected: &[f64], preprocess: &Preprocess) -> [f64; 2] {
    let options = &preprocess.options;
    let step = options.scale / options.std.into_iter().fold(f64::MAX, f64::min);
    let errors = actual.iter().zip(expected).map(|(a, b)| (a - b).abs() / step);
    [errors.clone().sum::<f64>() / actual.len() as f64, errors.fold(0.0, f64::max)]
}

fn is_close([mean, max]: [f64; 2]) -> bool {
    mean < 0.5 && max <= 3.0
}

/// Collects the cases whose values differ, so that one run shows them all.
#[derive(Default)]
struct Checker {
    frames: FrameCache,
    failures: Vec<String>,
    /// For each reference and processor, the largest mean and maximum error of a case.
    worst_errors: BTreeMap<String, [f64; 2]>,
}

impl Checker {
    fn check_case(&mut self, case: &Case, config: &ProcessorConfig, device: &(&str, Device)) {
        let (values, outputs) =
            run_processor(config, self.frames.upload(&case.frame_sizes, &device.1));
        assert_outputs_match(case, outputs);
        assert!(!config.has_u8_output() || case.fields.contains_key("is_u8"));
        let (actual, preprocess) = (sample_values(values, case.samples.len()), config.into());
        let mut references = vec![("the default backend", &case.samples)];
        if let Some(pillow) = &case.pillow_samples
            && compare_samples(pillow, &case.samples, &preprocess)[0] < 0.1
        {
            references.push(("Pillow", pillow));
        }
        for (reference, expected) in references {
            let errors = compare_samples(&actual, expected, &preprocess);
            let key = format!("{reference}, {}", case.config["image_processor_type"]);
            let worst = self.worst_errors.entry(key).or_default();
            *worst = [0, 1].map(|index| worst[index].max(errors[index]));
            if !is_close(errors) {
                let (name, case) = (device.0, case.describe());
                self.failures.push(format!("{name}: {errors:.2?} from {reference}: {case}"));
            }
        }
    }

    fn finish(self) {
        self.worst_errors.iter().for_each(|(key, errors)| println!("{key}: {errors:.2?}"));
        assert!(self.failures.is_empty(), "{}", self.failures.join("\n"));
    }
}

#[test]
fn processors_match_both_backends_at_reduced_sizes() {
    let mut checker = Checker::default();
    for case in ["reduced", "timm"].into_iter().flat_map(read_cases) {
        let config = case.parse_config().unwrap_or_else(|e| panic!("{}: {e}", case.describe()));
        sample_devices(DType::F32).for_each(|device| checker.check_case(&case, &config, device));
    }
    checker.finish();
}

/// The outputs have up to 15 million values, so only real GPUs compute them by default. The shapes
/// are always checked.
#[test]
fn processors_match_default_backend_at_published_sizes() {
    let mut checker = Checker::default();
    let checked_devices: Vec<_> = match std::env::var_os("IMGPROC_ALL_CASES") {
        Some(_) => gpu_devices().collect(),
        None => gpu_devices().filter(|(_, device)| !is_software_adapter(device)).collect(),
    };
    for case in read_cases("full") {
        let config = case.parse_config().unwrap_or_else(|e| panic!("{}: {e}", case.describe()));
        let shapes = case.frame_sizes.iter().map(|&size| size.into());
        let frames = FrameSet::from_concatenated(Format::Rgb, shapes).unwrap();
        let plan = config.options.plan(frames.into()).expect("the plan is valid");
        let mut outputs = describe_outputs(&config, &plan.placements());
        // A single frame's patches have two leading axes of length 1.
        let rank = case.fields["shape"].as_array().unwrap().len();
        outputs.insert("shape".into(), json!(plan.output_shape()[4 - rank..]));
        assert_outputs_match(&case, outputs);
        checked_devices.iter().for_each(|device| checker.check_case(&case, &config, device));
    }
    checker.finish();
}

/// Parsing does not depend on the device, so this test uses the CPU.
#[test]
fn processors_apply_each_key_like_transformers_or_reject_it() {
    let (mut checker, cases) = (Checker::default(), read_cases("keys"));
    let mut rejected_count = 0;
    for case in &cases {
        match case.parse_config() {
            Ok(config) => checker.check_case(case, &config, &("cpu", Device::flex())),
            Err(error) => {
                let keys =
                    ["crop_size", "do_center_crop", "do_pad", "pad_size", "resample", "size"];
                assert!(keys.contains(&error.argument().trim_matches('`')), "{error}");
                rejected_count += 1;
            }
        }
    }
    checker.finish();
    assert!(rejected_count * 40 < cases.len(), "{rejected_count} of {} are rejected", cases.len());
}

#[test]
fn paddle_constructors_match_paddleocr_rules_on_opencv() {
    let mut frames = FrameCache::default();
    for case in read_cases("paddle") {
        let side = case.config["side"].as_u64().unwrap_or(0) as usize;
        let preprocess = match case.config["limit_type"].as_str() {
            Some("max") => Preprocess::paddle_detector(SideLimit::LongestAtMost(side)),
            Some(_) => Preprocess::paddle_detector(SideLimit::ShortestAtLeast(side)),
            None => Preprocess::paddle_recognizer(parse_pair(&case.config["size"])),
        };
        for (name, device) in devices() {
            let images = preprocess.forward(frames.upload(&case.frame_sizes, device)).images;
            assert_eq!(json!(images.dims()), case.fields["shape"], "{}", case.describe());
            let actual = sample_values(images.into_data(), case.samples.len());
            let errors = compare_samples(&actual, &case.samples, &preprocess);
            assert!(is_close(errors), "{name}: {errors:?}: {}", case.describe());
        }
    }
}
