//! Fast kernels for NVIDIA GPUs.
