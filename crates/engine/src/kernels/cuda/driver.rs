//! The few things that we need of CUDA and candle does not offer.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::Mutex;

use candle_core::cuda_backend::cudarc::cublas::{self, sys as blas};
use candle_core::cuda_backend::cudarc::driver::{self, CudaFunction, DevicePtr, sys};
use candle_core::cuda_backend::cudarc::nvrtc::{CompileOptions, compile_ptx_with_opts};
use candle_core::cuda_backend::{CudaStorageSlice, WrapErr};
use candle_core::{CudaDevice, DType, Device, Result, Storage, Tensor, bail};

type Order = blas::cublasOperation_t;
const AS_IS: Order = Order::CUBLAS_OP_N;
const TRANSPOSED: Order = Order::CUBLAS_OP_T;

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
pub fn compile(device: &CudaDevice, source: &str, names: &[&str]) -> Result<Vec<CudaFunction>> {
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
    names.iter().map(load).collect()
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

/// `output` = x · weightᵀ, or with `add`, `output` += that. Unlike candle's product, this can
/// add in place, and give f32 from bf16. Either input may be the transpose of a contiguous tensor.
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
    let (weight_order, weight_address, weight_stride) = stored(weight, [TRANSPOSED, AS_IS])?;
    let (x_order, x_address, x_stride) = stored(x, [AS_IS, TRANSPOSED])?;
    // SAFETY: the shapes were checked above, and `address` checks the layouts.
    unsafe {
        cublas::result::gemm_ex(
            *device.cublas_handle().handle(),
            weight_order,
            x_order,
            outputs as i32,
            rows as i32,
            inputs as i32,
            (&raw const one).cast(),
            weight_address,
            kind(weight),
            weight_stride,
            x_address,
            kind(x),
            x_stride,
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

/// How cuBLAS is to read a matrix, where, and with what stride. The order is `by_rows` if the
/// matrix is contiguous, and `by_columns` if its transpose is.
fn stored(
    matrix: &Tensor,
    [by_rows, by_columns]: [Order; 2],
) -> Result<(Order, *const c_void, i32)> {
    let (order, contiguous) = match matrix.is_contiguous() {
        true => (by_rows, matrix.clone()),
        false => (by_columns, matrix.t()?),
    };
    Ok((order, address(&contiguous)? as *const c_void, contiguous.dim(1)? as i32))
}
