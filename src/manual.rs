//! Compiles the Rust examples of the README and the manual as doctests.

macro_rules! include_pages {
    ($($name:ident),* $(,)?) => {$(
        #[doc = include_str!(concat!("../docs/", stringify!($name), ".md"))]
        mod $name {}
    )*};
}

#[doc = include_str!("../README.md")]
mod readme {}

include_pages! {
    architecture,
    backend,
    components,
    configs,
    detect,
    distance,
    equivalents,
    integral,
    levelset,
    limits,
    models,
    morphology,
    onnx,
    performance,
    pipelines,
    preprocess,
    processors,
    program,
    reductions,
    remote,
    resize,
    streaming,
    surf,
    volumes,
    warp,
}
