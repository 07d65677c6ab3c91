//! The `label` and `distance` commands.

use std::collections::HashSet;

use image::{Rgb, RgbImage, Rgba, RgbaImage};
use ndarray::{Array3, ShapeBuilder};
use nifti::writer::WriterOptions;
use nifti::{IntoNdArray, NiftiHeader, NiftiObject, NiftiType, ReaderOptions};
use safetensors::Dtype;
use serde_json::{Value, json};

use crate::support::{StoredTensor, TestDirectory, list_devices};

/// Two slices of 2 × 5. Unequal values connect, since the commands read a mask.
const SLICES: [u8; 20] = [9, 0, 0, 1, 2, 0, 7, 0, 0, 3, 0, 0, 0, 0, 0, 0, 0, 0, 0, 5];

fn create_directory() -> TestDirectory {
    let directory = TestDirectory::new();
    directory.write_tensor("in", &StoredTensor::new(Dtype::U8, &[2, 2, 5], &SLICES));
    directory
}

#[test]
fn label_applies_connectivity_and_filters() {
    let directory = create_directory();
    for device in list_devices() {
        for (options, first_slice, last_label) in [
            ("", [1, 0, 0, 2, 2, 0, 1, 0, 0, 2], 1),
            (" --connectivity 4", [1, 0, 0, 2, 2, 0, 3, 0, 0, 2], 1),
            (" --connectivity 6", [1, 0, 0, 2, 2, 0, 3, 0, 0, 2], 2),
            (" --min-area 2 --keep-largest 1", [0, 0, 0, 1, 1, 0, 0, 0, 0, 1], 0),
        ] {
            assert_eq!(
                directory.run(&format!("label in out.safetensors --device {device}{options}")),
                ""
            );
            let labels = [&first_slice[..], &[0; 9], &[last_label]].concat();
            let expected = StoredTensor::new::<i32>(Dtype::I32, &[2, 2, 5], &labels);
            assert_eq!(
                directory.read_tensor("out.safetensors", "output"),
                expected,
                "{options} on {device}"
            );
        }
    }
    directory.assert_fails("label in out.png --connectivity 5", 2, "expected 4, 8, 6, 18 or 26");
    directory.assert_fails("label in out.png --device cpu", 1, "only TIFF");
}

#[test]
fn label_prints_regions_of_each_image_or_volume() {
    let directory = create_directory();
    let run = |options| -> Value {
        serde_json::from_str(
            &directory.run(&format!("label in out.tiff --json --device cpu {options}")),
        )
        .unwrap()
    };
    let regions = json!([
        {"label": 1, "area": 2, "box": [0, 0, 2, 2], "centroid": [0.5, 0.5]},
        {"label": 2, "area": 3, "box": [3, 0, 2, 2], "centroid": [3.6666667, 0.33333334]},
    ]);
    assert_eq!(run("--min-area 2"), json!([{"regions": regions}, {"regions": []}]));
    let region =
        json!({"label": 1, "area": 4, "box": [3, 0, 0, 2, 2, 2], "centroid": [3.75, 0.5, 0.25]});
    assert_eq!(run("--connectivity 26 --keep-largest 1"), json!([{"regions": [region]}]));
}

#[test]
fn label_draws_distinct_colors_for_color_image() {
    let directory = TestDirectory::new();
    let get_pixel = |x, y| Rgb(if x % 2 == 0 && y % 2 == 0 { [0, 0, 200] } else { [0; 3] });
    RgbImage::from_fn(80, 60, get_pixel).save(directory.path("dots.png")).unwrap();
    directory.run("label dots.png out.png --device cpu");
    let image = directory.read_image("out.png").into_rgb8();
    assert_eq!(image[(1, 0)], Rgb([0; 3]));
    assert_eq!(image.pixels().collect::<HashSet<_>>().len(), 40 * 30 + 1);
}

#[test]
fn distance_applies_spacing_and_writes_each_format() {
    let directory = TestDirectory::new();
    directory
        .write_tensor("in", &StoredTensor::new(Dtype::F32, &[2, 1, 2], &[0f32, 0.5, -1.0, 1.0]));
    for device in list_devices() {
        for (options, expected) in [
            ("", [0.0, 1.0, f32::INFINITY, f32::INFINITY]),
            (" --spacing 4,1,2", [0.0, 4.0, 2.0, 20f32.sqrt()]),
        ] {
            directory.run(&format!("distance in out.safetensors --device {device}{options}"));
            let actual = directory.read_tensor("out.safetensors", "output");
            assert_eq!((actual.dtype, &actual.shape[..]), (Dtype::F32, &[2, 1, 2][..]));
            let is_close = |(a, b): (&f32, f32)| *a == b || (a - b).abs() < 2e-6;
            assert!(actual.values().iter().zip(expected).all(is_close), "{actual:?} on {device}");
        }
    }
    directory.write_tensor("row", &StoredTensor::new(Dtype::U8, &[1, 4], &[0u8, 1, 1, 1]));
    directory.run("distance row out.tiff --spacing 2.5,1 --device cpu");
    assert_eq!(directory.decode("out.tiff").values::<f32>(), [0.0, 2.5, 5.0, 7.5]);
    directory.run("distance row out.png --device cpu");
    assert_eq!(directory.read_image("out.png").into_luma8().into_raw(), [0, 85, 170, 255]);
    for spacing in ["1", "1,0", "-1,1", "1,1,1,1"] {
        directory.assert_fails(
            &format!("distance row out.png --spacing {spacing}"),
            2,
            "expected X,Y",
        );
    }
}

#[test]
fn label_and_distance_use_stored_axes_and_spacing_of_nifti() {
    let directory = TestDirectory::new();
    // The stored axes point to posterior, superior and left.
    let header = NiftiHeader {
        pixdim: [1.0, 2.0, 4.0, 8.0, 1.0, 1.0, 1.0, 1.0],
        qform_code: 0,
        sform_code: 1,
        srow_x: [0.0, 0.0, -8.0, 0.0],
        srow_y: [-2.0, 0.0, 0.0, 0.0],
        srow_z: [0.0, 4.0, 0.0, 0.0],
        ..Default::default()
    };
    let voxels = Array3::from_shape_vec((5, 2, 2).f(), SLICES.to_vec()).unwrap();
    WriterOptions::new(directory.path("in.nii"))
        .reference_header(&header)
        .write_nifti(&voxels)
        .unwrap();
    let read_output = |expected_type| {
        let file = ReaderOptions::new().read_file(directory.path("out.nii.gz")).unwrap();
        assert_eq!(
            (file.header().data_type().unwrap(), file.header().srow_y),
            (expected_type, header.srow_y)
        );
        file.into_volume().into_ndarray::<f32>().unwrap()
    };

    let images: Value =
        serde_json::from_str(&directory.run("label in.nii out.nii.gz --json --device cpu"))
            .unwrap();
    assert_eq!(images[0]["regions"][1]["box"], json!([3, 0, 0, 2, 2, 2]));
    let labels = read_output(NiftiType::Int32);
    assert_eq!([labels[[1, 1, 0]], labels[[4, 1, 1]], labels[[2, 0, 0]]], [1.0, 2.0, 0.0]);
    directory.run("distance in.nii out.nii.gz --device cpu");
    let distances = read_output(NiftiType::Float32);
    assert_eq!([distances[[3, 0, 0]], distances[[4, 0, 0]]], [2.0, 4.0]);
}

#[test]
fn label_and_distance_treat_transparent_pixels_as_background() {
    let directory = TestDirectory::new();
    let pixels = [[255; 4], [0; 4], [255, 255, 255, 0], [1, 1, 1, 1], [0, 0, 0, 255]];
    let image = RgbaImage::from_fn(5, 1, |x, _| Rgba(pixels[x as usize]));
    image.save(directory.path("in.png")).unwrap();
    directory.run("label in.png out.safetensors --device cpu");
    assert_eq!(directory.read_tensor("out.safetensors", "output").values::<i32>(), [1, 0, 0, 2, 0]);
    directory.run("distance in.png out.safetensors --device cpu");
    let distances = directory.read_tensor("out.safetensors", "output").values::<f32>();
    assert_eq!(distances, [1.0, 0.0, 0.0, 1.0, 0.0]);
}

/// One capacity for all slices would give the table a million rows.
#[cfg(target_os = "linux")]
#[test]
fn label_json_memory_does_not_scale_with_most_crowded_slice() {
    const SLICE_COUNT: usize = 2000;
    const CROWDED_INDEX: usize = 700;
    let directory = TestDirectory::new();
    let mut values = vec![0u8; SLICE_COUNT * 1024];
    for (index, slice) in values.chunks_mut(1024).enumerate() {
        match index {
            CROWDED_INDEX => slice.iter_mut().step_by(2).for_each(|value| *value = 1),
            _ => slice[index % 1024] = 1,
        }
    }
    directory.write_tensor("in", &StoredTensor::new(Dtype::U8, &[SLICE_COUNT, 1, 1024], &values));
    let output = directory.run_in_shell(
        "ulimit -d 100000; unset RUST_MIN_STACK; export RAYON_NUM_THREADS=2",
        "label in out.safetensors --json --device cpu",
    );
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let images: Vec<Value> = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(images.len(), SLICE_COUNT);
    for (index, image) in images.iter().enumerate() {
        let (label, x) = if index == CROWDED_INDEX { (512, 1022) } else { (1, index % 1024) };
        let regions = image["regions"].as_array().unwrap();
        let expected =
            json!({"label": label, "area": 1, "box": [x, 0, 1, 1], "centroid": [x as f64, 0.0]});
        assert_eq!((regions.len(), regions.last()), (label, Some(&expected)), "slice {index}");
    }
}
