//! Multi-page TIFF files in every command.

use safetensors::Dtype;
use serde_json::Value;
use tiff::decoder::{DecodingResult, ifd};
use tiff::tags::Tag;

use crate::support::{COPY, StoredTensor, TestDirectory, list_devices};

/// The `[12, 24, 24]` content of `stack.tif`: a ball of 200 on a striped background.
fn create_ball() -> Vec<u8> {
    let get_value = |index: i32| {
        let (z, y, x) = (index / 576, index / 24 % 24, index % 24);
        let is_inside = (z - 6).pow(2) + (y - 12).pow(2) + (x - 12).pow(2) < 25;
        if is_inside { 200 } else { 20 + x as u8 % 2 }
    };
    (0..12 * 576).map(get_value).collect()
}

/// Reads the pages of an 8-bit TIFF without the program.
fn read_pages(directory: &TestDirectory, name: &str) -> Vec<Vec<u8>> {
    let (mut decoder, mut pages) = (directory.open_tiff(name), Vec::new());
    loop {
        let DecodingResult::U8(page) = decoder.read_image().unwrap() else { panic!("expected u8") };
        pages.push(page);
        if !decoder.more_images() {
            return pages;
        }
        decoder.next_image().unwrap();
    }
}

#[test]
fn read_stack_gives_every_page() {
    let expected = StoredTensor::new(Dtype::U8, &[12, 24, 24], &create_ball());
    assert_eq!(TestDirectory::new().decode("stack.tif"), expected);
}

#[test]
fn read_and_write_hyperstack_preserves_axes() {
    let directory = TestDirectory::new();
    let values: Vec<u8> = (0..6).flat_map(|page| [page; 35]).collect();
    let expected = StoredTensor::new(Dtype::U8, &[3, 2, 5, 7], &values);
    directory.write_tensor("tensor", &expected);
    for name in ["hyperstack.tif", "stack.ome.tif", "shaped.tif", "tensor"] {
        assert_eq!(directory.decode(name), expected, "{name}");
        directory.run(&format!("{COPY} {name} out.tif"));
        assert_eq!(directory.decode("out.tif"), expected, "the copy of {name}");
    }
    directory.assert_fails("segment hyperstack.tif out.tif", 1, "separate channels");
}

#[test]
fn morph_in_place_filters_each_page_of_stack() {
    let ball = create_ball();
    let dilate_pixel = |index: usize| {
        let (row, x) = (&ball[index / 24 * 24..][..24], index % 24);
        *row[x.saturating_sub(1)..(x + 2).min(24)].iter().max().unwrap()
    };
    let expected: Vec<u8> = (0..ball.len()).map(dilate_pixel).collect();
    for device in list_devices() {
        let directory = TestDirectory::new();
        directory
            .run(&format!("morph dilate stack.tif stack.tif --element rect:3x1 --device {device}"));
        assert_eq!(read_pages(&directory, "stack.tif"), expected.chunks(576).collect::<Vec<_>>());
    }
}

#[test]
fn resize_stack_preserves_imagej_calibration() {
    let directory = TestDirectory::new();
    directory.run("resize stack.tif out.tif --size 12x6 --device cpu");
    assert_eq!(directory.decode("out.tif").shape, [12, 6, 12]);
    let mut decoder = directory.open_tiff("out.tif");
    let description = decoder.get_tag_ascii_string(Tag::ImageDescription).unwrap();
    assert!(description.contains("unit=um\nspacing=2.5"), "{description}");
    let resolution = [Tag::XResolution, Tag::YResolution].map(|tag| match decoder.get_tag(tag) {
        Ok(ifd::Value::Rational(numerator, denominator)) => numerator as f64 / denominator as f64,
        other => panic!("expected a rational: {other:?}"),
    });
    assert_eq!(resolution, [2.0, 1.0]);

    // ImageJ requires contiguous pages.
    let first_offset = decoder.get_tag_u64(Tag::StripOffsets).unwrap();
    decoder.next_image().unwrap();
    assert_eq!(decoder.get_tag_u64(Tag::StripOffsets).unwrap(), first_offset + 6 * 12);
}

#[test]
fn operators_use_alpha_of_each_page() {
    let directory = TestDirectory::new();
    for device in list_devices() {
        directory.run(&format!("resize rgba_stack.tif out.tif --size 1x1 --device {device}"));
        assert_eq!(read_pages(&directory, "out.tif"), [[0, 200, 0, 128], [0, 0, 90, 128]]);
        directory.run(&format!(
            "morph gradient rgba_stack.tif out.tif --element rect:3x1 --device {device}"
        ));
        let expected = [[255, 200, 255, 255, 255, 200, 255, 0], [9, 9, 81, 0, 9, 9, 81, 255]];
        assert_eq!(read_pages(&directory, "out.tif"), expected);
    }
}

#[test]
fn reductions_give_result_for_each_page() {
    let (directory, ball) = (TestDirectory::new(), create_ball());
    let sums: Vec<i32> =
        ball.chunks(576).map(|page| page.iter().map(|&v| i32::from(v)).sum()).collect();
    let statistics: Vec<Value> =
        serde_json::from_str(&directory.run("stats stack.tif --json --device cpu")).unwrap();
    let actual: Vec<_> =
        statistics.iter().map(|page| page["sum"].as_f64().unwrap() as i32).collect();
    assert_eq!(actual, sums);

    directory.run("integral stack.tif out.safetensors --device cpu");
    let table = directory.read_tensor("out.safetensors", "output");
    assert_eq!(table.shape, [12, 25, 25]);
    assert_eq!(table.values::<i32>().chunks(625).map(|page| page[624]).collect::<Vec<_>>(), sums);

    directory.run("histogram hyperstack.tif out.safetensors --bins 1 --range 2,3.5 --device cpu");
    let expected = StoredTensor::new(Dtype::I32, &[3, 2, 1], &[0, 0, 35, 35, 0, 0]);
    assert_eq!(directory.read_tensor("out.safetensors", "output"), expected);
}

#[test]
fn segment_treats_stack_as_volume() {
    let directory = TestDirectory::new();
    directory.run("segment -s 0 -f stack.tif mask.tif --device cpu");
    let expected: Vec<u8> =
        create_ball().iter().map(|&value| 255 * u8::from(value == 200)).collect();
    assert_eq!(read_pages(&directory, "mask.tif"), expected.chunks(576).collect::<Vec<_>>());
}

#[test]
fn preprocess_stack_gives_row_for_each_page() {
    let directory = TestDirectory::new();
    let config =
        r#"{"image_processor_type": "ViTImageProcessor", "size": 24, "do_normalize": false}"#;
    directory.write("config.json", config);
    directory
        .run("preprocess stack.tif --config config.json --output out.safetensors --device cpu");
    let batch = directory.read_tensor("out.safetensors", "output");
    assert_eq!(batch.shape, [12, 3, 24, 24]);
    let actual: Vec<_> =
        batch.values::<f32>().iter().map(|value| (value * 255.0).round() as u8).collect();
    assert_eq!(
        actual,
        create_ball().chunks(576).flat_map(|page| page.repeat(3)).collect::<Vec<_>>()
    );
}

#[test]
fn write_stack_to_single_image_format_fails() {
    let directory = TestDirectory::new();
    for name in ["out.png", "out.jpg", "out.webp"] {
        directory.assert_fails(&format!("{COPY} stack.tif {name}"), 1, "12 slices");
        directory.assert_fails(&format!("locate rgba_stack.tif {name}"), 1, "2 slices");
    }
    directory.assert_fails(
        "morph open plain.png out.png --element hyperstack.tif",
        1,
        "2 images or volumes",
    );
}
