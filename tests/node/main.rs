//! The image and the chart on a real kubelet. These run under `tests/sandbox/run --node`.

mod deployed;
mod image;
mod monitoring;
mod removal;
mod rescaling;
mod sandbox;
mod scan;
mod tenancy;
