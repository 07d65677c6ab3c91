//! The example that goes from NV12 frames to aligned crops.

#[path = "../../../examples/faces.rs"]
#[allow(dead_code, reason = "`main` is not called")]
mod faces;

#[test]
fn faces_example_aligns_each_face_to_the_template() {
    for (name, device) in crate::support::devices() {
        faces::align_faces(name, device.clone()).unwrap();
    }
}
