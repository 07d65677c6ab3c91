use image::{Luma, Rgb};
use safetensors::Dtype;
use serde_json::{Value, json};

use crate::support::{StoredTensor, TestDirectory, list_devices};

#[test]
fn stats_prints_x_first_and_null_for_non_finite_values() {
    let directory = TestDirectory::new();
    let values = [0.0, 2.0, 7.0, -1.0, 2.0, 2.0, 1.0, 1.0, 1.0, 1.0, f32::NAN, 1.0];
    directory.write_tensor("in", &StoredTensor::new(Dtype::F32, &[2, 2, 3], &values));
    image::RgbImage::from_pixel(3, 2, Rgb([1, 0, 255])).save(directory.path("flat.png")).unwrap();
    for device in list_devices() {
        let mut slices: Value =
            serde_json::from_str(&directory.run(&format!("stats in --json --device {device}")))
                .unwrap();
        for (name, exact) in [("variance", 19.0 / 3.0), ("mean", 2.0)] {
            assert!((slices[0][name].take().as_f64().unwrap() - exact).abs() < 2e-6, "{device}");
        }
        let expected = json!([
            {"sum": 12.0, "mean": null, "variance": null, "min": -1.0, "max": 7.0, "min_at": [0, 1], "max_at": [2, 0], "nonzero": 5},
            {"sum": null, "mean": null, "variance": null, "min": null, "max": null, "min_at": [1, 1], "max_at": [1, 1], "nonzero": 6},
        ]);
        assert_eq!(slices, expected, "{device}");

        let table = directory.run(&format!("stats flat.png --device {device}"));
        let last: Vec<_> = table.lines().nth(3).unwrap().split_whitespace().collect();
        assert_eq!(last, ["blue", "1530", "255", "0", "255", "0,0", "255", "0,0", "6"], "{table}");
    }
}

#[test]
fn histogram_writes_counts_or_plot() {
    let directory = TestDirectory::new();
    directory.write_tensor(
        "in",
        &StoredTensor::new(Dtype::I64, &[1, 10], &[2i64, 6, 7, 2, 3, 0, 2, 2, 6, 999]),
    );
    for device in list_devices() {
        for (bins, expected) in
            [("7 --range 0,12", &[1, 5, 0, 2, 1, 0, 0][..]), ("2 --range -3,3", &[0, 6])]
        {
            directory.run(&format!("histogram in out.safetensors --bins {bins} --device {device}"));
            assert_eq!(
                directory.read_tensor("out.safetensors", "output"),
                StoredTensor::new(Dtype::I32, &[expected.len()], expected)
            );
        }
    }
    directory.run("histogram cat.jpg plot.png --bins 256 --range 0,256 --device cpu");
    let plot = directory.read_image("plot.png").into_rgb8();
    for channel in 0..3 {
        let is_pure =
            |pixel: &&Rgb<u8>| (0..3).all(|index| (pixel[index] > 128) == (index == channel));
        assert!(plot.pixels().filter(is_pure).count() > 500, "channel {channel} has no line");
    }
}

#[test]
fn integral_writes_padded_exact_sums() {
    let directory = TestDirectory::new();
    directory.write_tensor("bytes", &StoredTensor::new(Dtype::U8, &[2, 2], &[1u8, 2, 3, 4]));
    directory.write_tensor("mask", &StoredTensor::new(Dtype::BOOL, &[1, 2], &[1u8, 1]));
    image::ImageBuffer::from_pixel(1, 1, Luma([65535u16]))
        .save(directory.path("16_bit.png"))
        .unwrap();
    for device in list_devices() {
        for (input, expected) in [
            ("bytes", StoredTensor::new(Dtype::I32, &[3, 3], &[0, 0, 0, 0, 1, 3, 0, 4, 10])),
            ("mask", StoredTensor::new(Dtype::I32, &[2, 3], &[0, 0, 0, 0, 1, 2])),
            ("16_bit.png", StoredTensor::new(Dtype::F64, &[1, 2, 2], &[0.0, 0.0, 0.0, 65535f64])),
        ] {
            directory.run(&format!("integral {input} out.safetensors --device {device}"));
            assert_eq!(
                directory.read_tensor("out.safetensors", "output"),
                expected,
                "{input} on {device}"
            );
        }
    }
}

#[test]
fn reductions_reject_invalid_arguments() {
    let directory = TestDirectory::new();
    directory.write_tensor("large", &StoredTensor::new(Dtype::I32, &[1, 1], &[16_777_217]));
    for (arguments, status, cause) in [
        ("histogram plain.png out.png --bins 0 --range 0,1", 1, "bin"),
        ("histogram plain.png out.png --bins 4 --range 1,1", 1, "range"),
        ("histogram plain.png out.png --bins 4 --range 0,inf", 1, "finite"),
        ("histogram plain.png out.png --bins 4 --range 0-255", 2, "expected LO,HI"),
        ("integral plain.png out.png", 1, "must be a .safetensors file"),
        ("stats large", 1, "beyond 2^24"),
    ] {
        directory.assert_fails(arguments, status, cause);
    }
}
