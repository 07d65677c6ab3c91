use image::{GenericImageView, Rgba, RgbaImage};
use safetensors::Dtype;

use crate::support::{StoredTensor, TestDirectory, list_devices};

#[test]
fn resize_parses_sizes_as_width_by_height() {
    let directory = TestDirectory::new();
    for (size, expected) in
        [("--size 7x5", (7, 5)), ("--scale 0.5x2", (12, 32)), ("--shortest 8", (12, 8))]
    {
        directory.run(&format!("resize plain.png out.png {size}"));
        assert_eq!(directory.read_image("out.png").dimensions(), expected);
    }
}

#[test]
fn resize_preserves_tensor_dtype_and_leading_axes() {
    let directory = TestDirectory::new();
    let (input_shape, output_shape) = (&[1, 1, 1, 1, 2], &[1, 1, 1, 1, 4]);
    // f32 cannot represent its neighbours.
    let large = 1e12f64;
    let cases = [
        (
            "",
            StoredTensor::new(Dtype::F32, input_shape, &[0f32, 8.]),
            StoredTensor::new(Dtype::F32, output_shape, &[0f32, 2., 6., 8.]),
        ),
        (
            "",
            StoredTensor::new(Dtype::U8, input_shape, &[0u8, 8]),
            StoredTensor::new(Dtype::U8, output_shape, &[0u8, 2, 6, 8]),
        ),
        (
            " --like cuda4dnn --dtype f32",
            StoredTensor::new(Dtype::F64, input_shape, &[0f64, 8.]),
            StoredTensor::new(Dtype::F32, output_shape, &[0f32, 4., 8., 8.]),
        ),
        (
            "",
            StoredTensor::new(Dtype::F64, input_shape, &[large, large + 8.]),
            StoredTensor::new(
                Dtype::F64,
                output_shape,
                &[0., 2., 6., 8.].map(|offset| large + offset),
            ),
        ),
        (
            " --like pillow",
            StoredTensor::new(Dtype::I16, input_shape, &[-4i16, 2]),
            StoredTensor::new(Dtype::I16, output_shape, &[-4i16, -2, 1, 2]),
        ),
        (
            " --filter nearest",
            StoredTensor::new(Dtype::I16, input_shape, &[-3i16, 999]),
            StoredTensor::new(Dtype::I16, output_shape, &[-3i16, -3, 999, 999]),
        ),
        (
            " --filter nearest",
            StoredTensor::new(Dtype::I64, input_shape, &[-3i64, 999]),
            StoredTensor::new(Dtype::I64, output_shape, &[-3i64, -3, 999, 999]),
        ),
        (
            " --filter nearest",
            StoredTensor::new(Dtype::BOOL, input_shape, &[1u8, 0]),
            StoredTensor::new(Dtype::BOOL, output_shape, &[1u8, 1, 0, 0]),
        ),
    ];
    for device in list_devices() {
        for (options, input, expected) in &cases {
            directory.write_tensor("in", input);
            directory
                .run(&format!("resize in out.safetensors --size 4x1 --device {device}{options}"));
            assert_eq!(&directory.read_tensor("out.safetensors", "output"), expected, "{device}");
        }
    }
}

#[test]
fn resize_does_not_bleed_transparent_color() {
    let directory = TestDirectory::new();
    let get_pixel = |x, _| if x < 9 { Rgba([0, 200, 0, 255]) } else { Rgba([255, 0, 255, 0]) };
    RgbaImage::from_fn(20, 6, get_pixel).save(directory.path("half.png")).unwrap();
    for device in list_devices() {
        directory.run(&format!(
            "resize half.png out.png --size 7x3 --filter lanczos3 --device {device}"
        ));
        let result = directory.read_image("out.png").into_rgba8();
        assert!(result.pixels().any(|pixel| (1..255).contains(&pixel[3])));
        assert!(
            result.pixels().all(|pixel| pixel[3] == 0 || pixel.0[..3] == [0, 200, 0]),
            "{device}"
        );
    }
}

#[test]
fn resize_rejects_invalid_arguments() {
    let directory = TestDirectory::new();
    for (options, status, cause) in [
        ("--size 0x5", 1, "size"),
        ("--scale nan", 1, "scale"),
        ("--scale -2", 1, "scale"),
        ("--size 60000x60000", 1, "268435456 pixels"),
        ("--size 4x4 --filter lanczos3 --like torch", 1, "filter"),
        ("--size 4x4 --device wgpu:99", 1, "wgpu"),
        ("--size 4", 2, "WIDTHxHEIGHT"),
        ("--size 4x4 --scale 2", 2, "cannot be used with"),
        ("--size 4x4 --device tpu", 2, "expected auto"),
    ] {
        directory.assert_fails(&format!("resize plain.png out.png {options}"), status, cause);
    }
    for device in list_devices() {
        directory.assert_fails(
            &format!("resize plain.png out.safetensors --scale 90000 --device {device}"),
            1,
            "bytes",
        );
    }
}

#[test]
fn resize_nearest_preserves_palette_and_indices() {
    let directory = TestDirectory::new();
    let expected: Vec<u8> = (0..48 * 32).map(|index| (index % 48 / 16) as u8).collect();
    for device in list_devices() {
        for (input, alphas) in
            [("labels.png", Some(&[0][..])), ("labels.gif", Some(&[0])), ("labels.bmp", None)]
        {
            directory.run(&format!(
                "resize {input} out.png --scale 2 --filter nearest --device {device}"
            ));
            let decoder = png::Decoder::new(std::io::Cursor::new(directory.read("out.png")));
            let (mut reader, mut indices) = (decoder.read_info().unwrap(), vec![0; expected.len()]);
            reader.next_frame(&mut indices).unwrap();
            assert_eq!(indices, expected, "{input} on {device}");
            let info = reader.info();
            assert_eq!(info.palette.as_ref().unwrap()[..9], [0, 0, 0, 128, 0, 0, 0, 128, 0]);
            assert_eq!(info.trns.as_deref(), alphas);
        }
    }
}

#[test]
fn resize_bilinear_rounds_signed_image_to_its_dtype() {
    let directory = TestDirectory::new();
    for device in list_devices() {
        directory.run(&format!("resize signed.tif out.tif --size 48x1 --device {device}"));
        let output = directory.decode("out.tif");
        assert_eq!((output.dtype, &output.shape[..]), (Dtype::I16, &[1, 1, 48][..]));
        // The exact values are -50, -47.5, -42.5 and so on, and the last is 180.
        for (x, value) in output.values::<i16>().into_iter().enumerate() {
            let exact = (5.0 * x as f32 - 52.5).clamp(-50.0, 180.0);
            assert!((f32::from(value) - exact).abs() <= 0.5, "{value} at {x} on {device}");
        }
    }
}
