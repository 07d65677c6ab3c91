use burn::module::{Module, ModuleMapper, Param};
use burn::tensor::{DType, Tensor, TensorData};
use burn_imgproc::prelude::*;
use burn_imgproc_models::{Classifier, Depth, ResNet, UNet, shapes};
use fastrand::Rng;

use crate::stored::load_unet_with_input;
use crate::support::{Host, devices, get_fast_devices};

/// Kaiming initialization with zero biases. It has its own generator because Burn's is shared with
/// other tests, and with a few seeds this short training predicts only background.
struct SeededInitializer(Rng);

impl ModuleMapper for SeededInitializer {
    fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
        param.map(|tensor| {
            let (dims, len) = (tensor.dims(), tensor.shape().num_elements());
            let bound = if D == 1 { 0.0 } else { (6.0 * dims[0] as f32 / len as f32).sqrt() };
            let values = (0..len).map(|_| bound * (2.0 * self.0.f32() - 1.0)).collect();
            Tensor::from_data(TensorData::new(values, dims), &tensor.device()).require_grad()
        })
    }
}

#[test]
fn unet_trains_and_gives_the_same_labels_after_reload() {
    for (name, device) in get_fast_devices() {
        let (autodiff_device, mut losses) = (&device.clone().autodiff(), Vec::new());
        let initial = UNet::new(shapes::CLASSES, 8, autodiff_device)
            .map(&mut SeededInitializer(Rng::with_seed(180)));
        let trained = shapes::train(initial, 16, 60, autodiff_device, |loss| losses.push(loss));
        let [first, last] = [&losses[..5], &losses[55..]].map(|part| part.iter().sum::<f32>());
        assert!(last < 0.6 * first, "{name}: {losses:?}");

        let directory = tempfile::tempdir().unwrap();
        let path = &directory.path().join("unet.safetensors");
        trained.save(path).unwrap();
        let (images, _) = shapes::generate(8, 24, 1000, device);
        let expected = Host::download(trained.segment(images.clone(), [48, 48]));
        assert!(expected.values.iter().any(|&label| label > 0.0), "{name}");
        for (dtype, max_changed_count) in
            [(DType::F32, 0), (DType::F16, expected.values.len() / 100)]
        {
            let loaded = UNet::new(shapes::CLASSES, 8, device).load(path, dtype).unwrap();
            let actual = Host::download(loaded.segment(images.clone().cast(dtype), [48, 48]));
            let changed_count =
                actual.values.iter().zip(&expected.values).filter(|(a, b)| a != b).count();
            assert!(
                changed_count <= max_changed_count,
                "{name}: {changed_count} labels changed in {dtype:?}"
            );
        }
        assert!(UNet::new(shapes::CLASSES, 4, device).load(path, DType::F32).is_err());
    }
}

#[test]
fn unet_segment_applies_opening_with_over_256_classes() {
    for (name, device) in devices() {
        let (network, (images, _)) =
            (UNet::new(300, 4, device), shapes::generate(1, 16, 0, device));
        let labels = network.forward(images.clone()).resize_argmax([16, 16]);
        let expected = Host::download(labels.float().open(Element::rect([3, 3])));
        Host::download(network.segment(images, [16, 16])).assert_close(&expected, 0.0, name);
    }
}

#[test]
fn resnet_folded_gives_the_same_logits() {
    let device = &devices()[0].1;
    let (autodiff_device, images) =
        (&device.clone().autodiff(), shapes::generate(4, 32, 0, device).0);
    // A training pass changes the running mean and variance from their initial 0 and 1.
    let network = ResNet::new(Depth::ResNet18, 5, autodiff_device);
    network.forward(images.clone().autodiff());
    let network = network.valid();
    let [before, after] = [network.clone(), network.folded(DType::F32)]
        .map(|network| Host::download(network.forward(images.clone()).unsqueeze::<4>()));
    after.assert_close(&before, 1e-4, "folded");
}

#[test]
fn locate_returns_no_class_for_non_finite_logits() {
    for (name, device) in get_fast_devices() {
        let network = ResNet::new(Depth::ResNet18, 2, device);
        for (scale, is_finite) in [(1.0, true), (3e38, false)] {
            let preprocess = Preprocess::new([32, 32]).scale(scale);
            let labels = vec![String::new(); 2];
            let classifier = Classifier { preprocess, network: network.clone(), labels };
            let frame = Frames::upload([([200; 3], [1, 1])], device).unwrap();
            let class: i32 = classifier.locate(frame).unwrap().class.into_scalar();
            assert_eq!(class >= 0, is_finite, "{name}");
        }
    }
}

#[test]
fn unet_segment_labels_work_in_burn_ops() {
    for (name, device) in devices() {
        let (network, images) = load_unet_with_input(device);
        let labels = network.segment(images, [36, 48]);
        assert_eq!(labels.dtype(), DType::I32, "{name}");
        let values: Vec<i32> = labels.to_data().iter().collect();
        let expected_sum: i32 = values.iter().sum();
        assert!(expected_sum > 255, "{name}: the sum {expected_sum} would not overflow u8");

        assert_eq!(labels.clone().sum().into_scalar::<i32>(), expected_sum, "{name}");
        assert_eq!(
            labels.clone().float().sum().into_scalar::<f32>(),
            expected_sum as f32,
            "{name}"
        );
        for class in 0..3 {
            let expected_count = values.iter().filter(|&&label| label == class).count() as i32;
            let actual_count: i32 = labels.clone().equal_elem(class).int().sum().into_scalar();
            assert_eq!(actual_count, expected_count, "{name}: class {class}");
        }
    }
}
