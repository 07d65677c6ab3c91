use safetensors::Dtype;

use crate::support::{StoredTensor, TestDirectory, list_devices};

fn create_directory_with_graphs() -> TestDirectory {
    let directory = TestDirectory::new();
    for name in ["resnet_preprocess", "letterbox", "torchvision"] {
        let path = format!("{}/../../models/graphs/{name}.onnx", env!("CARGO_MANIFEST_DIR"));
        std::fs::copy(path, directory.path(name)).unwrap();
    }
    directory
}

#[test]
fn run_converts_images_to_layout_of_graph_input() {
    let directory = create_directory_with_graphs();
    image::RgbImage::from_pixel(90, 60, image::Rgb([255, 0, 51]))
        .save(directory.path("flat.png"))
        .unwrap();
    for device in list_devices() {
        let run_graph = |graph| {
            directory.run(&format!(
                "run {graph} cat.jpg flat.png --output out.safetensors --plan --device {device}"
            ))
        };
        assert!(run_graph("resnet_preprocess").contains("one launch of Preprocess for 2 frames"));
        assert_eq!(directory.read_tensor("out.safetensors", "batch").shape, [2, 3, 224, 224]);

        run_graph("letterbox");
        assert_eq!(
            directory.read_tensor("out.safetensors", "corner.1"),
            StoredTensor::new(Dtype::I64, &[2], &[106i64, 0])
        );
        let intensities = directory.read_tensor("out.safetensors", "batch.1").values::<f32>();
        let get_intensity =
            |(channel, y): (usize, usize)| (intensities[(channel * 640 + y) * 640] * 255.0).round();
        assert_eq!(
            [(0, 105), (0, 106), (1, 106), (2, 106)].map(get_intensity),
            [114.0, 255.0, 0.0, 51.0]
        );

        run_graph("torchvision");
        let blue =
            *directory.read_tensor("out.safetensors", "div.1").values::<f32>().last().unwrap();
        assert!((blue - (0.2 - 0.406) / 0.225).abs() < 1e-5, "{blue} on {device}");
    }
}

#[test]
fn run_matches_tensors_to_graph_inputs_by_name() {
    let directory = create_directory_with_graphs();
    directory.write_tensor("in", &StoredTensor::new(Dtype::U8, &[1, 2, 3], &[9u8; 6]));
    directory.run("run letterbox --inputs in --output out.safetensors --device cpu");
    assert_eq!(
        directory.read_tensor("out.safetensors", "scale"),
        StoredTensor::new(Dtype::F32, &[], &[320f32])
    );

    directory.write("half", &directory.read("letterbox")[..300]);
    for (arguments, status, cause) in [
        ("torchvision --inputs in", 1, r#"the graph takes "images""#),
        ("resnet_preprocess --inputs in", 1, "images.0"),
        ("half cat.jpg", 1, "half"),
        ("letterbox missing.png", 1, "cannot read missing.png"),
        ("letterbox", 2, "IMAGE"),
    ] {
        directory.assert_fails(&format!("run {arguments} --output out.safetensors"), status, cause);
    }
}

#[test]
fn run_overrides_initializer_and_keeps_other_defaults() {
    let fixtures = include_bytes!("../../../../tests/fixtures/graphs.safetensors");
    let fixtures = safetensors::SafeTensors::deserialize(fixtures).unwrap();
    let directory = TestDirectory::new();
    // This graph computes `x * gain + bias`, where `gain` has an initializer of 2.
    directory.write("graph", fixtures.tensor("optional.1/model").unwrap().data());
    let inputs = [("x", &[1f32, 2.0][..]), ("bias", &[7.0])].map(|(name, values)| {
        let bytes = bytemuck::cast_slice(values);
        (name, safetensors::tensor::TensorView::new(Dtype::F32, vec![values.len()], bytes).unwrap())
    });
    directory.write("in", safetensors::serialize(inputs, None).unwrap());
    directory.run("run graph --inputs in --output out.safetensors --device cpu");
    assert_eq!(directory.read_tensor("out.safetensors", "y").values::<f32>(), [9.0, 11.0]);
}
