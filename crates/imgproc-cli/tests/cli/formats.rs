//! Decoding and encoding of single images and tensors.

use image::{Luma, Rgba};
use safetensors::Dtype;
use tiff::tags::Tag;

use crate::support::{COPY, GRADIENT_PIXEL_COUNT, StoredTensor, TestDirectory, create_gradient};

#[test]
fn read_lossless_encodings_gives_exact_pixels() {
    let directory = TestDirectory::new();
    let expected = StoredTensor::new(Dtype::U8, &[3, 16, 24], &create_gradient());
    for name in [
        "plain.png",
        "plain.bmp",
        "plain.ppm",
        "webp-named.jpg",
        "cmyk.tiff",
        "big.tif",
        "tiled_planar.tif",
        "tiled_lzw.tif",
        "multiband.tif",
        "thumbnail.tif",
    ] {
        assert_eq!(directory.decode(name), expected, "{name}");
    }
    assert_eq!(directory.decode("opaque.png").bytes, [expected.bytes, vec![255; 384]].concat());
}

#[test]
fn read_applies_every_form_of_exif_orientation() {
    let directory = TestDirectory::new();
    let expected = StoredTensor::new(Dtype::U8, &[3, 16, 24], &create_gradient());
    let names =
        ["rotated.png", "rotated.webp", "rotated.tiff", "exif_prefix.webp", "exif_trailing.png"];
    let others = [2, 3, 4, 5, 7, 8].map(|orientation| format!("orientation_{orientation}.png"));
    for name in names.into_iter().chain(others.iter().map(String::as_str)) {
        assert_eq!(directory.decode(name), expected, "{name}");
    }
    assert_eq!(directory.decode("exif_long.jpg"), directory.decode("rotated.jpg"));
}

#[test]
fn read_lossy_encodings_gives_pixels_within_codec_error() {
    let directory = TestDirectory::new();
    let mut padded = directory.read("rotated.jpg");
    let tables_offset = padded.windows(2).position(|marker| marker == [0xff, 0xdb]).unwrap();
    padded.splice(tables_offset..tables_offset, [0; 8]);
    directory.write("padded", [padded, b"a trailer".to_vec()].concat());

    for (name, max_error, max_mean_error) in [
        ("progressive.jpg", 4, 1.0),
        ("cmyk.jpg", 4, 1.0),
        ("rotated.jpg", 4, 1.0),
        ("padded", 4, 1.0),
        ("ycbcr_jpeg.tif", 4, 1.0),
        ("ycbcr_subsampled.tif", 16, 2.0),
        ("palette.png", 16, 3.0),
        ("lossy.webp", 16, 3.0),
    ] {
        let actual = directory.decode(name);
        assert_eq!(actual.shape, [3, 16, 24], "{name}");
        let errors: Vec<_> =
            actual.bytes.iter().zip(create_gradient()).map(|(a, b)| a.abs_diff(b)).collect();
        let mean_error =
            errors.iter().map(|&error| f64::from(error)).sum::<f64>() / errors.len() as f64;
        assert!(errors.iter().all(|&error| error <= max_error), "{name}: {errors:?}");
        assert!(mean_error <= max_mean_error, "{name}: {mean_error}");
    }
    assert_eq!(directory.decode("palette.gif"), directory.decode("palette.png"));
}

#[test]
fn read_and_write_tiff_preserves_sample_type_and_values() {
    let (directory, gradient) = (TestDirectory::new(), create_gradient());
    let (red, shape) = (&gradient[..GRADIENT_PIXEL_COUNT], &[1, 16, 24]);
    let signed: Vec<_> = red.iter().map(|&value| i16::from(value) - 50).collect();
    let floats: Vec<_> = red.iter().map(|&value| f32::from(value) / 4.0).collect();
    let bilevel: Vec<_> = red.iter().map(|&value| 255 * u8::from(value > 100)).collect();
    let straight_alpha = [255u8, 0, 50, 255, 0, 100, 255, 0, 255, 128, 0, 51];
    for (name, expected) in [
        ("gray.bmp", StoredTensor::new(Dtype::U8, shape, red)),
        ("signed.tif", StoredTensor::new(Dtype::I16, shape, &signed)),
        ("float.tif", StoredTensor::new(Dtype::F32, shape, &floats)),
        ("bilevel.tif", StoredTensor::new(Dtype::U8, shape, &bilevel)),
        ("gray_alpha.tif", StoredTensor::new(Dtype::U8, &[2, 16, 24], &gradient[..2 * red.len()])),
        ("multiband.tif", StoredTensor::new(Dtype::U8, &[3, 16, 24], &gradient)),
        ("premultiplied.tif", StoredTensor::new(Dtype::U8, &[4, 1, 3], &straight_alpha)),
    ] {
        assert_eq!(directory.decode(name), expected, "{name}");
        directory.run(&format!("{COPY} {name} out.tif --filter nearest"));
        assert_eq!(directory.decode("out.tif"), expected, "the copy of {name}");
    }
}

#[test]
fn read_npy_supports_both_byte_orders_and_memory_orders() {
    let (directory, gradient) = (TestDirectory::new(), create_gradient());
    let expected = StoredTensor::new(Dtype::U8, &[16, 24], &gradient[..GRADIENT_PIXEL_COUNT]);
    assert_eq!(directory.decode("gray.npy"), expected);
    let values: Vec<_> = gradient.into_iter().map(i16::from).collect();
    assert_eq!(
        directory.decode("fortran.npy"),
        StoredTensor::new(Dtype::I16, &[3, 16, 24], &values)
    );
}

#[test]
fn read_jpeg_without_end_marker_succeeds_only_if_no_data_is_missing() {
    let directory = TestDirectory::new();
    for name in ["rotated.jpg", "restart.jpg"] {
        let bytes = directory.read(name);
        directory.write("truncated", &bytes[..bytes.len() - 2]);
        assert_eq!(directory.decode("truncated"), directory.decode(name), "{name}");
    }
    // Truncation before a restart marker, before a scan, and within the last block.
    for (name, marker) in [("restart.jpg", 0xd1), ("progressive.jpg", 0xda)] {
        let bytes = directory.read(name);
        let offset = bytes.windows(2).rposition(|pair| pair == [0xff, marker]).unwrap();
        for len in [offset, offset + 2, bytes.len() - 4] {
            directory.write("truncated", &bytes[..len]);
            directory.assert_fails(&format!("{COPY} truncated out.png"), 1, "corrupt or truncated");
        }
    }
}

#[test]
fn read_unsupported_form_fails_and_names_it() {
    let directory = TestDirectory::new();
    directory.write("image.heic", b"\0\0\0\x18ftypheic\0\0\0\0mif1heic");
    directory.write("two.ppm", directory.read("plain.ppm").repeat(2));
    for (name, form) in [
        ("palette.tif", "a palette"),
        ("fourth_band.tif", "unspecified extra samples"),
        ("tiled_fourth_band.tif", "unspecified extra samples"),
        ("fill_order.tif", "FillOrder 2"),
        ("zstd.tif", "Zstandard"),
        ("mixed_pages.tif", "page 1 is 6x4, 1 x u8, BlackIsZero, but page 2 is 24x16"),
        ("contiguous.tif", "6 images but 1 TIFF pages"),
        ("animated.gif", "animated GIF"),
        ("animated.png", "animated PNG"),
        ("animated.webp", "animated WebP"),
        ("two.ppm", "several images"),
        ("unsupported.avif", "AVIF"),
        ("image.heic", "HEIC"),
        ("complex.npy", "dtype <c8"),
    ] {
        directory.assert_fails(&format!("{COPY} {name} out.tif"), 1, form);
    }
    assert!(!directory.path("out.tif").exists());
}

#[test]
fn read_truncated_file_fails_and_keeps_output() {
    let directory = TestDirectory::new();
    directory.run(&format!("{COPY} plain.png plain.safetensors"));
    directory.write("out.tif", "original");
    for name in [
        "cat.jpg",
        "progressive.jpg",
        "plain.png",
        "lossy.webp",
        "cmyk.tiff",
        "ycbcr_subsampled.tif",
        "stack.tif",
        "plain.bmp",
        "palette.gif",
        "plain.ppm",
        "gray.npy",
        "plain.safetensors",
    ] {
        let bytes = directory.read(name);
        for len in [0, 11, bytes.len() / 2, bytes.len() * 7 / 8] {
            let truncated_name = format!("{len}-{name}");
            directory.write(&truncated_name, &bytes[..len]);
            let expected_text = format!("cannot read {truncated_name}");
            directory.assert_fails(&format!("{COPY} {truncated_name} out.tif"), 1, &expected_text);
        }
    }
    directory.assert_fails(&format!("{COPY} missing.png out.tif"), 1, "cannot read missing.png");
    assert_eq!(directory.read("out.tif"), b"original");
}

#[test]
fn write_preserves_16_bit_samples() {
    let directory = TestDirectory::new();
    let expected = image::ImageBuffer::from_fn(5, 3, |x, y| Luma([65535 - (x * 257 + y) as u16]));
    expected.save(directory.path("16_bit.png")).unwrap();
    for name in ["out.png", "out.tiff"] {
        directory.run(&format!("{COPY} 16_bit.png {name}"));
        assert_eq!(directory.read_image(name).as_luma16(), Some(&expected));
    }
    directory.run(&format!("{COPY} 16_bit.png out.webp"));
    assert_eq!(
        directory.read_image("out.webp").into_luma8().as_raw()[..5],
        [255, 254, 253, 252, 251]
    );
    directory.assert_fails(&format!("{COPY} 16_bit.png out.png --dtype f16"), 1, "65504");
}

#[test]
fn write_jpeg_composites_transparency_over_white() {
    let directory = TestDirectory::new();
    let transparent = image::RgbaImage::from_pixel(8, 8, Rgba([255, 0, 0, 0]));
    transparent.save(directory.path("transparent.png")).unwrap();
    directory.run(&format!("{COPY} transparent.png out.jpg"));
    assert!(directory.read_image("out.jpg").as_bytes().iter().all(|&value| value == 255));
}

#[test]
fn write_tiff_declares_extra_samples() {
    let directory = TestDirectory::new();
    for (name, expected) in
        [("opaque.png", &[2u16][..]), ("gray_alpha.tif", &[2]), ("multiband.tif", &[0, 0])]
    {
        directory.run(&format!("{COPY} {name} out.tif"));
        let actual = directory.open_tiff("out.tif").get_tag_u16_vec(Tag::ExtraSamples).unwrap();
        assert_eq!(actual, expected, "{name}");
    }
}

#[test]
fn write_png_rejects_samples_that_are_not_intensities() {
    let directory = TestDirectory::new();
    directory.write_tensor("floats", &StoredTensor::new(Dtype::F32, &[1, 2], &[0.0f32, 1.0]));
    for (name, expected_text) in [
        ("floats", "no defined white level"),
        ("signed.tif", "no defined white level"),
        ("float.tif", "from 0 to 1"),
        ("multiband.tif", "3 bands"),
    ] {
        directory.assert_fails(&format!("{COPY} {name} out.png"), 1, expected_text);
    }
    directory.run(&format!("{COPY} floats unit_range.tif"));
    directory.run(&format!("{COPY} unit_range.tif out.png"));
    assert_eq!(directory.read_image("out.png").into_luma16().into_raw(), [0, 65535]);
}
