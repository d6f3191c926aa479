#include "c_api/support/dlpack.h"

#include <dlpack/dlpack.h>

#include <algorithm>
#include <array>

#include "array/sharing.h"
#include "c_api/support/arguments.h"
#include "c_api/support/guard.h"

namespace emmex::c_api {
namespace {

// By MXNet's dtype code.
constexpr std::array<DLDataTypeCode, kDTypeCount> kTypeCodes = {
    kDLFloat, kDLFloat, kDLFloat, kDLUInt, kDLInt,  kDLInt,   kDLInt,
    kDLBool,  kDLInt,   kDLUInt,  kDLUInt, kDLUInt, kDLBfloat};

DLDataType dlpack_type_of(DType dtype) {
  return {static_cast<std::uint8_t>(kTypeCodes.at(static_cast<int>(dtype))),
          static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

DType dtype_for(DLDataType type) {
  // MXNet's own spelling, from before DLPack had one.
  if (type.code == kDLUInt && type.bits == 1 && type.lanes == 1) return DType::kBool;
  for (int code = 0; code < kDTypeCount; ++code) {
    const DLDataType known = dlpack_type_of(dtype_from_code(code));
    if (known.code == type.code && known.bits == type.bits && type.lanes == 1)
      return dtype_from_code(code);
  }
  fail("no dtype has DLPack's type code {} with {} bits and {} lanes", type.code, type.bits,
       type.lanes);
}

void check_row_major(const Shape& shape, const std::int64_t* strides) {
  if (strides == nullptr || shape.size() == 0) return;
  std::int64_t dense_stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; dense_stride *= shape[axis--]) {
    if (shape[axis] == 1 || strides[axis] == dense_stride) continue;
    fail("a DLPack tensor must be contiguous, but shape {} has strides {}; copy it first", shape,
         shape_of(strides, shape.rank()));
  }
}

struct Export {
  NDArray array;
  std::vector<std::int64_t> dimensions;
  DLManagedTensor tensor = {.dl_tensor = {.device = {kDLCPU, 0}}};
};

void delete_export(DLManagedTensor* tensor) {
  const std::unique_ptr<Export> exported(static_cast<Export*>(tensor->manager_ctx));
  region_of(exported->array).buffer->end_loan();
}

}  // namespace

void* to_dlpack(const NDArray& array) {
  std::byte* const data = exposed_address(array);
  auto* const exported = new Export{array.detach(), {array.shape().begin(), array.shape().end()}};
  const Context context = array.context();
  const bool is_on_gpu = context.type == DeviceType::kGpu;
  exported->tensor = {
      .dl_tensor = {.data = data,
                    .device = {is_on_gpu ? kDLCUDA : kDLCPU, is_on_gpu ? context.id : 0},
                    .ndim = array.shape().rank(),
                    .dtype = dlpack_type_of(array.dtype()),
                    .shape = exported->dimensions.data()},
      .manager_ctx = exported,
      .deleter = delete_export};
  return &exported->tensor;
}

NDArray from_dlpack(void* tensor, bool is_transient) {
  DLManagedTensor& managed = not_null(static_cast<DLManagedTensor*>(tensor), "dlpack");
  const DLTensor& given = managed.dl_tensor;
  const bool is_on_gpu = given.device.device_type == kDLCUDA;
  if (given.device.device_type != kDLCPU && given.device.device_type != kDLCUDAHost && !is_on_gpu) {
    fail("the DLPack tensor is on device type {}, not in host memory or on a CUDA GPU",
         static_cast<int>(given.device.device_type));
  }
  const ir::Type type = {dtype_for(given.dtype), shape_of(given.shape, given.ndim)};
  if (!type.shape.is_known()) fail("a DLPack tensor can't have shape {}", type.shape);
  check_row_major(type.shape, given.strides);
  if (type.size_bytes() > 0) not_null(static_cast<std::byte*>(given.data), "the tensor's data");
  if (static_cast<std::int64_t>(given.byte_offset) < 0)
    fail("a DLPack tensor can't have the byte offset {}", given.byte_offset);
  // An empty tensor may have no data to add the offset to.
  std::byte* const data =
      given.data == nullptr ? nullptr : static_cast<std::byte*>(given.data) + given.byte_offset;
  if (reinterpret_cast<std::uintptr_t>(data) % size_of(type.dtype) != 0)
    fail("the DLPack tensor's data is not aligned for {}; copy it first", type.dtype);

  const Context context = is_on_gpu ? gpu(given.device.device_id) : cpu();
  engine::check_available(context);  // A refused tensor must stay the caller's.
  std::function<void()> release = [&managed] { delete_dlpack(&managed); };
  if (is_transient) release = [copy = managed]() mutable { delete_dlpack(&copy); };
  return array_at(data, type, host_object(std::move(release)), context);
}

void delete_dlpack(void* tensor) {
  auto* const managed = static_cast<DLManagedTensor*>(tensor);
  if (managed != nullptr && managed->deleter != nullptr) managed->deleter(managed);
}

}  // namespace emmex::c_api
