# The toolchain that ./x installs when the machine's Rust has no wasm32 target.
channels: [conda-forge]
dependencies:
  - rust=1.96.0
  - rust-std-wasm32-unknown-unknown=1.96.0
