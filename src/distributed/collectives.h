#pragma once

// All-reduce, all-gather and broadcast among the workers. As in Horovod, they negotiate in rounds
// which transfers are ready everywhere, so each worker may submit them in its own order.

#include <map>
#include <vector>

#include "distributed/transfer.h"
#include "emmex/ndarray.h"

namespace emmex::distributed {

/// Identifies a series of transfers, such as one key's, on all workers.
struct Channel {
  std::int64_t number = 0;
  std::string name;
  engine::Region sequence = new_sequence();
};

class Collectives {
 public:
  explicit Collectives(Job& job);

  /// All-reduces a dense array. Small ones share a bucket, and the bits don't depend on which do.
  NDArray sum(const Channel& channel, const NDArray& addend, int priority);
  /// All-reduces in place. `spent` is discarded first, which saves a copy if it shares the array's
  /// memory.
  void sum_in_place(const Channel& channel, const NDArray& array, const NDArray& spent,
                    int priority);
  /// All-gathers the workers' bytes, in the order of their ranks.
  NDArray gather(const Channel& channel, const NDArray& bytes, int priority);
  /// Returns worker 0's dense array.
  NDArray broadcast(const Channel& channel, const NDArray& array);
  /// Waits for all workers, and throws unless they describe the same step.
  void agree(const std::string& step);

 private:
  enum class Kind { kSum, kGather, kBroadcast };

  struct Transfer {
    std::string name;
    Kind kind;
    DType dtype;
    engine::Region input;
    engine::Region output;
    CompletionToken token;
  };

  /// How a worker says that a transfer is ready. All zeros fill an unused place.
  struct Notice {
    std::int64_t channel = 0;
    std::int64_t priority = 0;
    std::uint64_t form = 0;
  };

  NDArray submit(const Channel& channel, Kind kind, const NDArray& input, const NDArray& output,
                 int priority, std::vector<engine::Region> writes = {});
  void run();
  std::vector<Notice> exchange(const std::vector<Notice>& own);
  std::vector<std::int64_t> completed_by(const std::vector<Notice>& notices);
  void perform(std::vector<Transfer> transfers);
  void perform_alone(Transfer& transfer);
  void sum_together(std::vector<Transfer>& bucket);

  Job& job_;
  int worker_count_;
  Mailbox<std::pair<Notice, Transfer>> arrivals_;
  Channel steps_ = {1, "an init or a barrier"};
  std::mutex step_mutex_;

  // The rest belongs to the thread of run().
  /// The channels that some workers have announced, with a notice and the number of those workers.
  std::map<std::int64_t, std::pair<Notice, int>> announced_;
  std::optional<std::int64_t> disputed_channel_;
  Bytes bucket_bytes_;
};

/// Lower channel numbers are reserved.
inline constexpr std::int64_t kFirstKeyChannel = 2;

}  // namespace emmex::distributed
