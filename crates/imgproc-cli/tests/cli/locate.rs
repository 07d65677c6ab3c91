use image::{RgbImage, imageops};
use serde_json::Value;

use crate::support::{TestDirectory, list_devices};

#[test]
fn locate_finds_object_at_edge_of_wide_image() {
    let directory = TestDirectory::new();
    let cat = directory.read_image("cat.jpg").into_rgb8();
    let (width, height) = cat.dimensions();
    let mut wide = RgbImage::from_pixel(3 * width, height, [120, 130, 120].into());
    imageops::replace(&mut wide, &cat, (2 * width).into(), 0);
    wide.save(directory.path("wide.png")).unwrap();

    let mut boxes = Vec::new();
    for device in list_devices() {
        let output = directory.run(&format!("locate wide.png out.png --json --device {device}"));
        let entry = &serde_json::from_str::<Value>(&output).unwrap()[0];
        assert!((281..=285).contains(&entry["class"].as_u64().unwrap()), "{device}: {entry}");
        let bounds @ [x, y, box_width, box_height]: [u32; 4] =
            serde_json::from_value(entry["box"].clone()).unwrap();
        assert!(
            x > 2 * width - 40 && box_width > width / 3 && x + box_width <= 3 * width,
            "{entry}"
        );
        let drawn = directory.read_image("out.png").into_rgb8();
        assert_eq!(
            (drawn[(5, 5)].0, drawn[(x + box_width - 1, y + box_height - 1)].0),
            ([60, 65, 60], [255, 200, 0])
        );
        boxes.push(bounds);
    }
    assert!(
        boxes.iter().all(|bounds| (0..4).all(|index| bounds[index].abs_diff(boxes[0][index]) <= 1))
    );
    RgbImage::new(1, 1).save(directory.path("dot.png")).unwrap();
    assert!(directory.run("locate dot.png out.png").contains(" at 0,0"));
}

#[test]
fn locate_stack_draws_each_page() {
    let directory = TestDirectory::new();
    let output = directory.run("locate rgba_stack.tif out.tif --json --device cpu");
    assert_eq!(serde_json::from_str::<Vec<Value>>(&output).unwrap().len(), 2);
    assert_eq!(directory.decode("out.tif").shape, [2, 3, 1, 2]);
}
