use image::{GenericImageView, Rgba, RgbaImage};
use safetensors::Dtype;

use crate::support::{StoredTensor, TestDirectory, list_devices};

#[test]
fn warp_applies_matrix_filter_and_border() {
    let directory = TestDirectory::new();
    directory
        .write_tensor("in.safetensors", &StoredTensor::new(Dtype::U8, &[1, 3], &[20u8, 40, 80]));
    for (options, expected) in [
        ("--matrix=1,0,0.5,0,1,0", &[10u8, 30, 60][..]),
        ("--matrix=1,0,0.5,0,1,0 --inverse --border constant:100", &[30, 60, 90]),
        ("--matrix=-2,0,4,0,2,0,0,0,2 --size 5x1 --border wrap", &[80, 40, 20, 80, 40]),
        ("--matrix -1,0,0,0,1,0 --border reflect101", &[20, 40, 80]),
        ("--matrix=1,0,-1.75,0,1,0 --filter nearest --border reflect", &[80, 80, 40]),
        ("--matrix=1,0,0.5,0,1,0 --filter bicubic --border replicate", &[18, 26, 62]),
    ] {
        directory.run(&format!("--device cpu warp in.safetensors out.safetensors {options}"));
        assert_eq!(directory.read_tensor("out.safetensors", "output").bytes, expected, "{options}");
    }
}

#[test]
fn warp_rotates_image_on_each_device() {
    let directory = TestDirectory::new();
    let expected = directory.read_image("plain.png").rotate90();
    for device in list_devices() {
        directory.run(&format!(
            "--device {device} warp plain.png out.png --matrix=0,-1,15,1,0,0 --size 16x24"
        ));
        assert_eq!(directory.read_image("out.png"), expected, "{device}");
    }
}

#[test]
fn warp_does_not_bleed_color_of_transparent_pixels() {
    let directory = TestDirectory::new();
    let pixels = [[200, 0, 0, 255], [0, 255, 0, 0]];
    RgbaImage::from_fn(2, 1, |x, _| Rgba(pixels[x as usize]))
        .save(directory.path("in.png"))
        .unwrap();
    directory.run("--device cpu warp in.png out.png --matrix=1,0,0.5,0,1,0");
    assert_eq!(directory.read_image("out.png").get_pixel(1, 0), Rgba([200, 0, 0, 128]));
}

#[test]
fn warp_rejects_malformed_and_singular_matrices() {
    let directory = TestDirectory::new();
    for (options, status, message) in [
        ("--matrix=1,0,0,0,1", 2, "expected 6 or 9 numbers"),
        ("--matrix=1,0,0,0,1,0 --border ignore", 2, "expected constant:V"),
        ("--matrix=1,2,0,2,4,0", 1, "not singular"),
        ("--matrix=1,0,nan,0,1,0", 1, "finite"),
    ] {
        directory.assert_fails(
            &format!("--device cpu warp plain.png out.png {options}"),
            status,
            message,
        );
        assert!(!directory.path("out.png").exists());
    }
}

#[test]
fn warp_does_not_replace_georeferenced_input() {
    let arguments = "--device cpu warp geo.tif geo.tif --matrix=1,0,3,0,1,0";
    TestDirectory::new().assert_fails(arguments, 1, "GeoTIFF georeferencing");
}

#[test]
fn warp_nearest_fills_border_of_palette_image_with_black_or_transparency() {
    let directory = TestDirectory::new();
    let (red, black) = ([200, 0, 0], [0; 3]);
    for (colors, alphas, expected_border, keeps_palette) in [
        (vec![red, black], None, [0, 0, 0, 255], true),
        (vec![red], None, [0, 0, 0, 255], true),
        (vec![red, black, [9; 3]], Some(vec![255, 255, 0]), [9, 9, 9, 0], true),
        (vec![red, black], Some(vec![255]), [0; 4], true),
        (vec![red; 256], None, [0, 0, 0, 255], false),
    ] {
        let mut bytes = Vec::new();
        let mut encoder = png::Encoder::new(&mut bytes, 2, 1);
        encoder.set_color(png::ColorType::Indexed);
        encoder.set_palette(colors.concat());
        if let Some(alphas) = alphas {
            encoder.set_trns(alphas);
        }
        encoder.write_header().unwrap().write_image_data(&[0, 0]).unwrap();
        directory.write("in.png", bytes);
        directory.run("--device cpu warp in.png out.png --matrix=1,0,1,0,1,0 --filter nearest");
        let pixels = directory.read_image("out.png").into_rgba8().into_raw();
        assert_eq!(pixels, [expected_border, [200, 0, 0, 255]].concat());
        assert_eq!(directory.contains_text("out.png", "PLTE"), keeps_palette);
    }
}
