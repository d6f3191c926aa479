#pragma once

// What the workers do together. In rounds they tell each other which transfers are ready, and run
// those that are ready everywhere, so each may submit them in an order of its own.

#include <map>
#include <vector>

#include "distributed/transfer.h"
#include "emmex/ndarray.h"

namespace emmex::distributed {

/// The workers' name for a series of transfers, such as one key's.
struct Channel {
  std::int64_t number = 0;
  std::string name;
  engine::Region sequence = new_sequence();
};

class Collectives {
 public:
  explicit Collectives(Job& job);

  /// Of a dense array. Small ones share a transfer, and the bits don't depend on which do.
  NDArray sum(const Channel& channel, const NDArray& addend, int priority);
  /// `spent` loses its elements first. If it shares the array's memory, that spares a copy.
  void sum_in_place(const Channel& channel, const NDArray& array, const NDArray& spent,
                    int priority);
  /// The workers' bytes, one after the other.
  NDArray gather(const Channel& channel, const NDArray& bytes, int priority);
  /// Worker 0's dense array.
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

  // The thread's own.
  /// The channels that some workers have announced, with a notice and the number of those workers.
  std::map<std::int64_t, std::pair<Notice, int>> announced_;
  std::optional<std::int64_t> disputed_channel_;
  Bytes bucket_bytes_;
};

/// Those below are the collectives' own.
inline constexpr std::int64_t kFirstKeyChannel = 2;

}  // namespace emmex::distributed
