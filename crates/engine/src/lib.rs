//! One decoder on candle: load, generate, read and train. Knows nothing of jobs or storage.

mod adapter;
mod checkpoint;
mod decoder;
mod engine;
mod inference;
mod kernels;
mod rope;
#[cfg(test)]
mod testing;
mod training;

pub use adapter::{Adapter, AdapterFiles};
pub use decoder::Lora;
pub use engine::{DeviceChoice, Engine, Settings};
pub use kernels::cpu::measure_flops;
pub use training::Trainer;
