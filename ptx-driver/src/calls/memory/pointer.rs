//! What a pointer points to.

use sys::CUmemorytype::{CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_HOST};
use sys::CUpointer_attribute as Attribute;

use super::Kind;
use crate::prelude::*;

/// What the driver says of the GPU of a pointer that it does not know.
const NO_DEVICE: i32 = -2;
const READ_AND_WRITE: u32 = 3;

/// Every attribute of a pointer. The default is for one that the driver does not know.
#[derive(Default)]
struct Facts {
    is_known: bool,
    context: Handle,
    memory_type: u32,
    on_device: u64,
    on_host: u64,
    id: u64,
    is_managed: bool,
    gpu: Option<usize>,
    start: u64,
    size: u64,
    pool: Handle,
}

impl Facts {
    fn give(&self, attribute: u32, value: Out<c_void>) -> Outcome {
        choose!(attribute, Attribute {
            CU_POINTER_ATTRIBUTE_CONTEXT => value.cast().set(self.context),
            CU_POINTER_ATTRIBUTE_MEMORY_TYPE => value.cast().set(self.memory_type),
            CU_POINTER_ATTRIBUTE_DEVICE_POINTER => value.cast().set(self.on_device),
            CU_POINTER_ATTRIBUTE_HOST_POINTER => value.cast().set(self.on_host),
            CU_POINTER_ATTRIBUTE_BUFFER_ID
                | CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID => value.cast().set(self.id),
            CU_POINTER_ATTRIBUTE_IS_MANAGED => value.cast().set(u32::from(self.is_managed)),
            CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL => value.cast().set(self.gpu.map_or(NO_DEVICE, |it| it as i32)),
            CU_POINTER_ATTRIBUTE_RANGE_START_ADDR
                | CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR => value.cast().set(self.start),
            CU_POINTER_ATTRIBUTE_RANGE_SIZE
                | CU_POINTER_ATTRIBUTE_MAPPING_SIZE => value.cast().set(self.size),
            CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE => value.cast().set(self.pool),
            CU_POINTER_ATTRIBUTE_ACCESS_FLAGS => value.cast().set(u32::from(self.is_known) * READ_AND_WRITE),
            // The reference does not say how wide these are, and some callers pass a `bool`.
            CU_POINTER_ATTRIBUTE_MAPPED => value.cast().set(self.is_known),
            CU_POINTER_ATTRIBUTE_SYNC_MEMOPS
                | CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE
                | CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE => value.cast().set(false),
            _ => Err(CUDA_ERROR_INVALID_VALUE.into()),
        })
    }
}

impl Driver {
    fn facts(&self, pointer: u64) -> Option<Facts> {
        let (start, allocation, offset) = self.memory.locate(pointer)?;
        let is_host = matches!(allocation.kind, Kind::Pinned { .. } | Kind::Registered { .. });
        Some(Facts {
            is_known: true,
            context: allocation.context.unwrap_or(Handle::NULL),
            memory_type: if is_host { CU_MEMORYTYPE_HOST } else { CU_MEMORYTYPE_DEVICE } as u32,
            on_device: start + offset,
            on_host: allocation.on_host(start).map_or(0, |host| host + offset),
            id: allocation.id.0 as u64,
            is_managed: allocation.kind == Kind::Managed,
            gpu: Some(allocation.gpu),
            start: pointer - offset,
            size: allocation.size,
            pool: if let Kind::Pooled(pool) = allocation.kind { pool } else { Handle::NULL },
        })
    }
}

export! {
    // Programs ask this to tell the host's pointers from a GPU's, so it fails quietly.
    fn cuPointerGetAttribute(driver, value: Out<c_void>, attribute: u32, pointer: u64) {
        let facts = driver.facts(pointer).ok_or(CUDA_ERROR_INVALID_VALUE)?;
        let wants_host = attribute == Attribute::CU_POINTER_ATTRIBUTE_HOST_POINTER as u32;
        require(!wants_host || facts.on_host != 0, CUDA_ERROR_INVALID_VALUE)?;
        facts.give(attribute, value)
    }

    fn cuPointerGetAttributes(
        driver,
        count: u32,
        attributes: In<u32>,
        values: In<Out<c_void>>,
        pointer: u64,
    ) {
        let facts = driver.facts(pointer).unwrap_or_default();
        (0..count as usize).try_for_each(|at| facts.give(attributes.at(at)?, values.at(at)?))
    }
}
