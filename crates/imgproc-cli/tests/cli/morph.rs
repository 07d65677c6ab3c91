use image::{GrayImage, Luma};
use safetensors::Dtype;

use crate::support::{StoredTensor, TestDirectory, list_devices};

#[test]
fn morph_applies_element_anchor_and_border_options() {
    let directory = TestDirectory::new();
    GrayImage::from_raw(3, 1, vec![250, 255, 4])
        .unwrap()
        .save(directory.path("element.png"))
        .unwrap();
    directory.write_tensor(
        "element.safetensors",
        &StoredTensor::new(Dtype::I64, &[1, 3], &[1i64, 1, 0]),
    );
    let create_row = |intensities: [u8; 5]| StoredTensor::new(Dtype::U8, &[1, 5], &intensities);
    directory.write_tensor("in", &create_row([1, 1, 9, 1, 1]));
    for device in list_devices() {
        for (arguments, expected) in [
            ("dilate --element rect:3x1", [1, 9, 9, 9, 1]),
            ("dilate --element rect:2x1 --anchor 0,0 --iterations 2", [9, 9, 9, 1, 1]),
            ("dilate --element element.png", [1, 1, 9, 9, 1]),
            ("dilate --element element.safetensors", [1, 1, 9, 9, 1]),
            ("dilate --element cross:3x1 --border constant:5", [5, 9, 9, 9, 5]),
            ("tophat --element disc:1", [0, 0, 8, 0, 0]),
        ] {
            directory.run(&format!("morph {arguments} in out.safetensors --device {device}"));
            assert_eq!(
                directory.read_tensor("out.safetensors", "output"),
                create_row(expected),
                "{arguments} on {device}"
            );
        }
    }
}

#[test]
fn morph_preserves_bit_depth_and_opaque_alpha() {
    let directory = TestDirectory::new();
    image::ImageBuffer::from_fn(3, 1, |x, _| Luma([65535 - x as u16]))
        .save(directory.path("16_bit.png"))
        .unwrap();
    for device in list_devices() {
        directory
            .run(&format!("morph erode 16_bit.png out.png --element rect:3x3 --device {device}"));
        assert_eq!(directory.read_image("out.png").into_luma16().into_raw(), [65534, 65533, 65533]);

        for name in ["plain", "opaque"] {
            directory.run(&format!(
                "morph gradient {name}.png out-{name}.png --element disc:2 --device {device}"
            ));
        }
        assert_eq!(
            directory.read_image("out-opaque.png").into_rgba8(),
            directory.read_image("out-plain.png").into_rgba8()
        );
    }
}

#[test]
fn morph_preserves_i32_labels() {
    let directory = TestDirectory::new();
    let create_row = |labels: [i32; 4]| StoredTensor::new(Dtype::I32, &[1, 4], &labels);
    directory.write_tensor("in", &create_row([-5, -7, -9, 16_777_217]));
    for device in list_devices() {
        directory
            .run(&format!("morph dilate in out.safetensors --element rect:3x1 --device {device}"));
        let actual = directory.read_tensor("out.safetensors", "output");
        assert_eq!(actual, create_row([-5, -5, 16_777_217, 16_777_217]), "{device}");
    }
}

#[test]
fn morph_rejects_invalid_arguments() {
    let directory = TestDirectory::new();
    GrayImage::new(3, 3).save(directory.path("black.png")).unwrap();
    for (options, status, cause) in [
        ("black.png", 1, "element"),
        ("missing.png", 1, "cannot read missing.png"),
        ("rect:3x3 --anchor 3,0", 1, "anchor"),
        ("disc:99999", 1, "element"),
        ("disc:1 --iterations 99999", 1, "iterations"),
        ("square:3", 2, "expected rect:WxH"),
        ("disc:1 --border wrap", 2, "expected ignore"),
    ] {
        directory.assert_fails(
            &format!("morph open plain.png out.png --element {options}"),
            status,
            cause,
        );
    }
}
