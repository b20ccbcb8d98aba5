//! The few things that we need of CUDA and candle does not offer.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::Mutex;

use candle_core::cuda_backend::cudarc::cublas::{self, sys as blas};
use candle_core::cuda_backend::cudarc::driver::{
    self, CudaFunction, DevicePtr, LaunchConfig, PushKernelArg, sys,
};
use candle_core::cuda_backend::cudarc::nvrtc::{CompileOptions, compile_ptx_with_opts};
use candle_core::cuda_backend::{CudaStorageSlice, WrapErr};
use candle_core::{CudaDevice, DType, Device, Result, Storage, Tensor, bail};

pub fn open(ordinal: usize) -> anyhow::Result<Device> {
    let device = Device::new_cuda_with_stream(ordinal)?;
    let cuda = device.as_cuda_device()?;
    // SAFETY: all work goes through one stream, so buffers need no events to order it.
    unsafe { cuda.disable_event_tracking() };
    // Otherwise freed memory goes back to the system at every step, and is slow to get again.
    let mut keep = u64::MAX;
    let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
    // SAFETY: this attribute is a u64.
    unsafe { sys::cuMemPoolSetAttribute(pool(cuda)?, threshold, (&raw mut keep).cast()) }
        .result()?;
    Ok(device)
}

/// Lets the calling thread use the device.
pub fn bind(device: &CudaDevice) -> Result<()> {
    device.cuda_stream().context().bind_to_thread().w()
}

fn pool(device: &CudaDevice) -> Result<sys::CUmemoryPool> {
    let mut pool = std::ptr::null_mut();
    // SAFETY: the device is open, and `pool` is there to be written.
    unsafe {
        sys::cuDeviceGetDefaultMemPool(&mut pool, device.cuda_stream().context().cu_device())
    }
    .result()
    .w()?;
    Ok(pool)
}

/// Bytes that could be allocated, counting what our own pool holds idle.
pub fn free_memory(device: &CudaDevice) -> Result<usize> {
    use sys::CUmemPool_attribute::{
        CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, CU_MEMPOOL_ATTR_USED_MEM_CURRENT,
    };
    device.cuda_stream().synchronize().w()?;
    let attribute = |attribute| -> Result<usize> {
        let mut bytes = 0u64;
        // SAFETY: both attributes are a u64.
        unsafe { sys::cuMemPoolGetAttribute(pool(device)?, attribute, (&raw mut bytes).cast()) }
            .result()
            .w()?;
        Ok(bytes as usize)
    };
    let idle = attribute(CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)?
        - attribute(CU_MEMPOOL_ATTR_USED_MEM_CURRENT)?;
    Ok(driver::result::mem_get_info().w()?.0 + idle)
}

/// Compiles `source` for this device, once per process, and loads kernels from it by name.
pub fn compile<const N: usize>(
    device: &CudaDevice,
    source: &str,
    names: [&str; N],
) -> Result<[CudaFunction; N]> {
    static COMPILED: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());
    let (major, minor) = device.cuda_stream().context().compute_capability().w()?;
    let mut compiled = COMPILED.lock().expect("compiling does not panic");
    if !compiled.contains_key(source) {
        let options = vec![format!("--gpu-architecture=compute_{major}{minor}")];
        let ptx =
            compile_ptx_with_opts(source, CompileOptions { options, ..CompileOptions::default() });
        compiled.insert(source.to_owned(), ptx.w()?.to_src());
    }
    let load = |name: &&str| {
        Ok(device.get_or_load_custom_func(name, source, &compiled[source])?.into_cuda_function())
    };
    let functions = names.iter().map(load).collect::<Result<Vec<_>>>()?;
    Ok(functions.try_into().expect("there is one function for each name"))
}

/// Where a contiguous tensor's values start on the device.
pub fn address(tensor: &Tensor) -> Result<u64> {
    let (storage, layout) = tensor.storage_and_layout();
    let (Storage::Cuda(storage), true) = (&*storage, layout.is_contiguous()) else {
        bail!("expected a contiguous tensor on the GPU");
    };
    let stream = storage.device.cuda_stream();
    let start = match &storage.slice {
        CudaStorageSlice::F32(slice) => slice.device_ptr(&stream).0,
        CudaStorageSlice::BF16(slice) => slice.device_ptr(&stream).0,
        CudaStorageSlice::U32(slice) => slice.device_ptr(&stream).0,
        _ => bail!("no kernel takes {:?}", tensor.dtype()),
    };
    Ok(start + (layout.start_offset() * tensor.dtype().size_in_bytes()) as u64)
}

/// # Safety
///
/// `arguments` are the kernel's own, and its addresses are of tensors as large as it expects.
pub unsafe fn launch(
    device: &CudaDevice,
    kernel: &CudaFunction,
    blocks: [usize; 2],
    threads: usize,
    arguments: &[u64],
) -> Result<()> {
    let config = LaunchConfig {
        grid_dim: (blocks[0] as u32, blocks[1] as u32, 1),
        block_dim: (threads as u32, 1, 1),
        shared_mem_bytes: 0,
    };
    let stream = device.cuda_stream();
    let mut builder = stream.launch_builder(kernel);
    for argument in arguments {
        builder.arg(argument);
    }
    // SAFETY: as the caller promises.
    unsafe { builder.launch(config) }.map(drop).w()
}

/// `output` = x · weightᵀ, or with `add`, `output` += that. Unlike candle's product, this can
/// add in place, and give f32 from bf16.
pub fn multiply(
    device: &CudaDevice,
    x: &Tensor,
    weight: &Tensor,
    output: &Tensor,
    add: bool,
) -> Result<()> {
    let ((rows, inputs), (outputs, weight_inputs)) = (x.dims2()?, weight.dims2()?);
    if inputs != weight_inputs || output.dims() != [rows, outputs] || x.dtype() != weight.dtype() {
        bail!("cannot multiply {x:?} by {weight:?} into {output:?}");
    }
    let kind = |tensor: &Tensor| match tensor.dtype() {
        DType::BF16 => blas::cudaDataType_t::CUDA_R_16BF,
        _ => blas::cudaDataType_t::CUDA_R_32F,
    };
    let (one, kept) = (1f32, f32::from(add));
    // cuBLAS is column-major, so it is asked for the transpose: weight · xᵀ.
    // SAFETY: the shapes were checked above, and `address` checks the layouts.
    unsafe {
        cublas::result::gemm_ex(
            *device.cublas_handle().handle(),
            blas::cublasOperation_t::CUBLAS_OP_T,
            blas::cublasOperation_t::CUBLAS_OP_N,
            outputs as i32,
            rows as i32,
            inputs as i32,
            (&raw const one).cast(),
            address(weight)? as *const c_void,
            kind(weight),
            inputs as i32,
            address(x)? as *const c_void,
            kind(x),
            inputs as i32,
            (&raw const kept).cast(),
            address(output)? as *mut c_void,
            kind(output),
            outputs as i32,
            blas::cublasComputeType_t::CUBLAS_COMPUTE_32F,
            blas::cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT,
        )
    }
    .w()
}
