//! Options and weights that an earlier version stored still load and give the same results.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::Format;
use burn_imgproc::prelude::*;
use burn_imgproc_models::UNet;
use burn_imgproc_surf::{Matcher, Surf, SurfOptions};
use serde_json::Value;

fn get_fixture_path(filename: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/stored-2eddebe").join(filename)
}

fn read_stored_options() -> BTreeMap<String, Value> {
    serde_json::from_slice(&std::fs::read(get_fixture_path("options.json")).unwrap()).unwrap()
}

/// Asserts that `actual` has every field of `stored` with the same value. It may have more fields.
fn assert_contains_fields(actual: &Value, stored: &Value, path: &str) {
    match stored.as_object() {
        Some(fields) => fields.iter().for_each(|(key, value)| {
            assert_contains_fields(&actual[key], value, &format!("{path}.{key}"));
        }),
        None => assert_eq!(actual, stored, "{path}"),
    }
}

#[test]
fn stored_options_round_trip_with_the_same_fields() {
    for (name, stored) in read_stored_options() {
        macro_rules! round_trip {
            ($($type:ident),*) => {
                match name.split('.').next().unwrap() {
                    $(stringify!($type) => serde_json::to_value(
                        serde_json::from_value::<$type>(stored.clone()).expect(&name),
                    ),)*
                    other => panic!("unknown type {other}"),
                }
            };
        }
        let actual = round_trip! {
            Blur, Crops, Format, Histogram, Integral, LevelSet, Matcher, Morph, Preprocess, Reduce,
            Resize, ResizeArgmax, SurfOptions
        };
        assert_contains_fields(&actual.unwrap(), &stored, &name);
    }
}

/// Pseudorandom bytes from a fixed hash, which no dependency update can change.
fn generate_bytes(count: usize) -> Vec<u8> {
    let hash = |index: u32| (index.wrapping_mul(index).wrapping_mul(2_654_435_761) >> 24) as u8;
    (1..=count as u32).map(hash).collect()
}

/// Noise from 0 to 1.
fn generate_noise(shape: [usize; 4], device: &Device) -> Tensor<4> {
    let bytes = generate_bytes(shape.iter().product());
    let values = bytes.into_iter().map(|byte| f32::from(byte) / 255.0).collect();
    Tensor::from_data(TensorData::new(values, shape), device)
}

/// Gaussian blobs of different sizes on a square image, moved `shift` pixels to the right.
fn generate_blobs(side: usize, shift: f32, device: &Device) -> Tensor<4> {
    let blobs = [[0.3, 0.3, 0.04], [0.35, 0.66, 0.055], [0.68, 0.45, 0.07], [0.72, 0.73, 0.035]];
    let compute_pixel = |index: usize| {
        let (y, x) = ((index / side) as f32, (index % side) as f32 - shift);
        let compute_blob = |blob: &[f32; 3]| {
            let [center_y, center_x, sigma] = blob.map(|fraction| fraction * side as f32);
            0.9 * (-0.5 * ((y - center_y).hypot(x - center_x) / sigma).powi(2)).exp()
        };
        blobs.iter().map(compute_blob).sum::<f32>()
    };
    let values = (0..side * side).map(compute_pixel).collect();
    Tensor::from_data(TensorData::new(values, [1, 1, side, side]), device)
}

/// Returns the stored U-Net, and images for which it predicts all three classes.
pub fn load_unet_with_input(device: &Device) -> (UNet, Tensor<4>) {
    let network = UNet::new(3, 4, device).load(&get_fixture_path("unet.safetensors"), DType::F32);
    (network.unwrap(), generate_noise([1, 3, 12, 16], device) * 8.0 - 4.0)
}

/// Runs every stored option and the stored U-Net on the CPU.
fn compute_results() -> BTreeMap<String, TensorData> {
    let (device, options) = (&Device::flex(), read_stored_options());
    macro_rules! load {
        ($type:ty, $name:expr) => {
            serde_json::from_value::<$type>(options[$name].clone()).expect($name)
        };
    }
    let mut results = BTreeMap::new();
    let mut insert = |name: &str, data: TensorData| {
        results.insert(name.to_owned(), data.convert_dtype(DType::F32));
    };

    let image = || generate_noise([1, 1, 18, 23], device);
    insert("Blur", load!(Blur, "Blur").forward(image()).into_data());
    insert("Histogram", load!(Histogram, "Histogram").forward(image()).into_data());
    insert("Integral", load!(Integral, "Integral").forward(image()).into_data());
    insert("Morph", load!(Morph, "Morph").forward(image()).into_data());
    let statistics = load!(Reduce, "Reduce").forward(image());
    insert("Reduce", statistics.variance.unwrap().into_data());
    insert("Reduce.max_at", statistics.max_at.unwrap().into_data());
    for (name, [height, width]) in
        [("Resize", [44, 54]), ("Resize.corners", [9, 11]), ("Resize.region", [44, 54])]
    {
        let image = generate_noise([1, 1, height, width], device);
        insert(name, load!(Resize, name).forward(image).into_data());
    }
    let logits = generate_noise([1, 4, 9, 11], device);
    insert("ResizeArgmax", load!(ResizeArgmax, "ResizeArgmax").forward(logits).into_data());
    let segmentation = load!(LevelSet, "LevelSet").forward(generate_blobs(32, 0.0, device));
    insert("LevelSet", segmentation.mask.int().into_data());

    let frames = || Frames::upload([(generate_bytes(41 * 59 * 3), [41, 59])], device).unwrap();
    for name in ["Preprocess", "Preprocess.letterbox"] {
        insert(name, load!(Preprocess, name).forward(frames()).images.into_data());
    }
    let boxes = Tensor::from_data([[[3.5, 2.0, 40.0, 17.0], [30.0, 9.0, 11.0, 28.5]]], device);
    insert("Crops", load!(Crops, "Crops").forward(frames(), boxes).0.into_data());
    let nv12_frames = [(generate_bytes(8 * 12 * 3 / 2), [8, 12])];
    let nv12_frames = Frames::upload_as(load!(Format, "Format"), nv12_frames, device).unwrap();
    insert("Format", Preprocess::new([8, 12]).forward(nv12_frames).images.into_data());

    let surf = Surf::new(load!(SurfOptions, "SurfOptions"));
    let [query, train] = [0.0, 4.0].map(|shift| surf.forward(generate_blobs(96, shift, device)));
    let keypoints = &query.keypoints.download()[0];
    let fields = keypoints.iter().flat_map(|point| [point.x, point.y, point.size, point.response]);
    insert("SurfOptions", TensorData::new(fields.collect(), [keypoints.len(), 4]));
    let matches = &load!(Matcher, "Matcher").forward(&query, &train).download()[0];
    let indices = matches.iter().flat_map(|&(from, to)| [from as f32, to as f32]);
    insert("Matcher", TensorData::new(indices.collect(), [matches.len(), 2]));

    let (network, images) = load_unet_with_input(device);
    insert("UNet", network.forward(images.clone()).into_data());
    insert("UNet.segment", network.segment(images, [36, 48]).into_data());
    results
}

#[test]
fn stored_options_and_weights_give_the_recorded_results() {
    let bytes = std::fs::read(get_fixture_path("results.safetensors")).unwrap();
    let recorded = safetensors::SafeTensors::deserialize(&bytes).unwrap();
    let results = compute_results();
    assert_eq!(results.len(), recorded.len());
    for name in read_stored_options().keys() {
        assert!(results.contains_key(name), "{name} was not run");
    }
    for (name, actual) in results {
        let expected = recorded.tensor(&name).unwrap();
        assert_eq!(actual.shape().to_vec(), expected.shape(), "{name}");
        let expected = expected.data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes));
        for (index, (actual, expected)) in actual.iter::<f32>().zip(expected).enumerate() {
            // Allows for another order of f32 additions, but not for one 8-bit intensity step.
            let tolerance = 1e-4 * expected.abs().max(1.0);
            assert!((actual - expected).abs() <= tolerance, "{name}[{index}]: {actual} {expected}");
        }
    }
}

#[test]
#[ignore = "overwrites the fixture; run it only on the version that stored the options"]
fn record_results() {
    let results = compute_results();
    let views = results.iter().map(|(name, data)| {
        let (dtype, shape) = (safetensors::Dtype::F32, data.shape().to_vec());
        (name, safetensors::tensor::TensorView::new(dtype, shape, data.as_bytes()).unwrap())
    });
    safetensors::serialize_to_file(views, None, &get_fixture_path("results.safetensors")).unwrap();
}
