#include "interop/torchscript/tensors/run.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <unordered_set>

#include "array/invoke.h"
#include "base/error.h"
#include "base/fork.h"
#include "emmex/autograd.h"
#include "emmex/ops/elementwise.h"
#include "interop/torchscript/conversion.h"
#include "interop/torchscript/tensors/proxies.h"

namespace emmex::torchscript {
namespace {

constexpr std::size_t kMaxCapturedOperations = 1 << 18;

thread_local Run* current_run = nullptr;

class ForbiddenWrites {
 public:
  static ForbiddenWrites& instance() {
    static auto* const writes = new ForbiddenWrites;
    return *writes;
  }

  void add(const NDArray& array, const NDArray& partner) {
    const std::scoped_lock lock(mutex_);
    if (pairs_.size() >= sweep_size_) {
      std::erase_if(pairs_, [](const auto& pair) { return !pair.second.holds(); });
      sweep_size_ = 2 * pairs_.size() + 64;
    }
    const auto& buffer = region_of(array).buffer;
    pairs_.emplace(buffer->id(), Pair{buffer, region_of(partner).buffer});
  }

  bool has(const NDArray& array) {
    const std::scoped_lock lock(mutex_);
    const auto [first, last] = pairs_.equal_range(region_of(array).buffer->id());
    return std::any_of(first, last, [](const auto& pair) { return pair.second.holds(); });
  }

 private:
  struct Pair {
    std::weak_ptr<engine::Buffer> buffer;
    std::weak_ptr<engine::Buffer> partner;

    bool holds() const { return !buffer.expired() && !partner.expired(); }
  };

  LeafMutex mutex_;
  std::multimap<std::uint64_t, Pair> pairs_;
  std::size_t sweep_size_ = 0;
};

bool is_same_array(const NDArray& a, const NDArray& b) {
  const NDArray::State& x = a.state();
  const NDArray::State& y = b.state();
  return x.region.offset_bytes == y.region.offset_bytes && x.type == y.type &&
         x.history.node == y.history.node;
}

[[noreturn]] void refuse_shared_write() {
  fail(ErrorKind::kNotImplemented,
       "this tensor shares memory with another input or member, in a way that writes can't follow; "
       "clone() it first");
}

// Gives each tensor a proxy whose array no tensor of another storage will have.
class Delivery {
 public:
  Proxy proxy_for(const Tensor& tensor) {
    Proxy& proxy = proxies_[tensor->steps.empty() ? static_cast<const void*>(tensor->storage.get())
                                                  : tensor.get()];
    if (proxy) return proxy;
    proxy = read(tensor);
    if (proxy.slot().is_borrowed || !taken_.try_emplace(&proxy.slot(), proxy).second)
      proxy = apply(op::identity, {proxy});
    return proxy;
  }

 private:
  std::unordered_map<const void*, Proxy> proxies_;
  std::unordered_map<const Proxy::Slot*, Proxy> taken_;
};

struct Place {
  IValue* value;
  Proxy proxy;
  std::shared_ptr<Storage> storage;
  bool is_in_module;
};

// Views that a module keeps become copies, between which a later call's writes would not carry.
void forbid_writes_among(const std::vector<Place>& places) {
  std::unordered_map<const Storage*, NDArray> first_arrays;
  for (const Place& place : places) {
    if (!place.is_in_module) continue;
    const NDArray& array = *place.value->get<NDArray>();
    const NDArray& origin = place.storage->origin;
    const NDArray& first =
        first_arrays.try_emplace(place.storage.get(), origin.is_none() ? array : origin)
            .first->second;
    if (&first.state() != &array.state()) forbid_writes(first, array);
  }
}

}  // namespace

void forbid_writes(const NDArray& a, const NDArray& b) {
  ForbiddenWrites::instance().add(a, b);
  ForbiddenWrites::instance().add(b, a);
}

Run::Run(Purpose purpose) : purpose_(purpose), outer_(std::exchange(current_run, this)) {}
Run::~Run() { current_run = outer_; }

Run& Run::current() {
  expect(current_run != nullptr, "tensor work happens within a call");
  return *current_run;
}

void Run::note_operator(std::string_view name) {
  if (current_run != nullptr) current_run->operator_name_ = name;
}

Proxies Run::add(const ops::Call& call, const Proxies& inputs) {
  if (is_capturing() && tracer_.size() >= kMaxCapturedOperations)
    fail("the graph would have more than {} operators", kMaxCapturedOperations);
  Proxies results = tracer_.record(call, inputs);
  if (allows_gradients || !autograd::is_recording() || call.op->name == op::block_grad.op())
    return results;
  for (Proxy& result : results) {
    if (result.slot().is_tracked) result = without_gradient(result);
  }
  return results;
}

void Run::flush() {
  std::unordered_set<const Proxy::Slot*> read;
  for (const auto& operation :
       autograd::is_recording() ? tracer_.pending() : tracer::Operations()) {
    for (const Proxy& input : operation->inputs) read.insert(&input.slot());
  }
  for (Borrowed& borrowed : borrowed_) {
    Proxy::Slot& slot = borrowed.original.slot();
    if (!read.contains(&slot)) continue;
    // The backward pass must find the elements that the forward pass read.
    if (borrowed.is_written && &slot.array.state() == &borrowed.tensor->storage->origin.state())
      slot.array = slot.array.copy();
    borrowed.is_recorded |= !borrowed.is_written;
  }
  tracer_.flush(options_);
  options_.training = false;
}

void Run::flush_beyond(std::size_t operations) {
  if (!is_capturing() && tracer_.size() >= operations) flush();
}

NDArray Run::compute(const Proxy& proxy) {
  if (proxy.slot().is_symbolic) {
    fail(ErrorKind::kNotImplemented,
         "this needs the elements of a tensor that depends on the inputs, so it can't be part of a "
         "graph");
  }
  if (!proxy.slot().array.is_none()) return proxy.slot().array;
  if (is_capturing()) return tracer::Work({proxy}, /*starts_at_peeked=*/true).peek(options_)[0];
  flush();
  return proxy.slot().array;
}

Run::Borrowed& Run::borrow(const NDArray& array) {
  const engine::Region& region = array.state().region;
  const auto [first, last] = borrowed_by_buffer_.equal_range(region.buffer.get());
  for (const auto& [_, position] : std::ranges::subrange(first, last)) {
    Borrowed& other = borrowed_[position];
    const NDArray& origin = other.tensor->storage->origin;
    if (is_same_array(origin, array)) return other;
    if (other.is_written && region_of(origin).overlaps(region)) refuse_shared_write();
  }
  const Proxy proxy = Proxy::of(array);
  const Tensor tensor = fresh(proxy);
  tensor->storage->origin = array;
  borrowed_by_buffer_.emplace(region.buffer.get(), borrowed_.size());
  return borrowed_.emplace_back(Borrowed{tensor, proxy});
}

Tensor Run::tensor_of(const IValue& value) {
  if (const auto* tensor = value.get<Tensor>()) return *tensor;
  if (!value.is<NDArray>()) fail(ErrorKind::kType, "expected a Tensor, but got {}", kind_of(value));
  return borrow(*value.get<NDArray>()).tensor;
}

void Run::check_writable(const NDArray& array) {
  Borrowed& own = borrow(array);
  if (own.is_written) return;
  if (is_capturing())
    fail(ErrorKind::kNotImplemented, "a graph can't change a parameter or a buffer; try eval()");
  if (is_recorded(array))
    fail("an array that autograd tracks can't be changed in place while recording");
  if (own.is_recorded)
    fail("this tensor can't be changed while recording, as the backward pass may need it");
  if (ForbiddenWrites::instance().has(array)) refuse_shared_write();
  const auto [first, last] = borrowed_by_buffer_.equal_range(region_of(array).buffer.get());
  for (const auto& [_, position] : std::ranges::subrange(first, last)) {
    const Borrowed& other = borrowed_[position];
    if (&other != &own && region_of(other.tensor->storage->origin).overlaps(region_of(array)))
      refuse_shared_write();
  }
  own.is_written = true;
}

void Run::write_back() {
  for (Borrowed& borrowed : borrowed_) {
    if (!std::exchange(borrowed.is_written, false)) continue;
    Storage& storage = *borrowed.tensor->storage;
    const NDArray& source = storage.proxy.slot().array;
    (storage.proxy.slot().is_tracked ? source : source.detach()).copy_to(storage.origin);
    borrowed.original = storage.proxy = Proxy::of(storage.origin);
    ++storage.version;
  }
}

void Run::settle(IValue& values, IValue module) {
  Delivery delivery;
  std::vector<Place> places;
  for (IValue* const root : {&values, &module}) {
    if (root == &module && !has_stored_tensor_) break;
    for_each_tensor(*root, [&](IValue& place) {
      if (!place.is<Tensor>()) return;
      const Tensor tensor = *place.get<Tensor>();
      const bool is_origin = tensor->steps.empty() && !tensor->storage->origin.is_none();
      places.push_back({&place, is_origin ? Proxy() : delivery.proxy_for(tensor), tensor->storage,
                        root == &module});
    });
  }
  // Nothing that is written back may be read from an array that is itself overwritten.
  for (const Borrowed& borrowed : borrowed_) {
    Proxy& proxy = borrowed.tensor->storage->proxy;
    if (borrowed.is_written && proxy.slot().is_borrowed) proxy = apply(op::identity, {proxy});
  }
  // Tensors that only these places hold must go first, or their whole storages would be stored.
  for (Place& place : places) {
    *place.value = {};
    if (place.storage->origin.is_none() && place.storage.use_count() == 1)
      place.storage->proxy = {};
  }
  flush();
  write_back();
  for (const Place& place : places)
    *place.value = place.proxy ? place.proxy.slot().array : place.storage->origin;
  forbid_writes_among(places);
}

void Run::abandon(IValue module) {
  try {
    IValue nothing;
    settle(nothing, module);
  } catch (const Error&) {
    std::unordered_set<const void*> seen;
    for (IValues open = {module}; !open.empty();) {
      const IValue next = std::move(open.back());
      open.pop_back();
      for_each_part(next, [&](IValue& part) {
        if (part.is<Tensor>()) part = {};
        if (part.identity() != nullptr && seen.insert(part.identity()).second) open.push_back(part);
      });
    }
  }
}

}  // namespace emmex::torchscript
