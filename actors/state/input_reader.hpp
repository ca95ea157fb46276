#pragma once

#include <thread>

#include "actors/state/queue_server.hpp"
#include "storage/dataset/stream.hpp"

namespace actorflow {

/// Where an input is in its dataset. Steps overlap, so some elements ahead may have been used.
struct Bookmark {
  /// No value is the start.
  static Bookmark from(const Tensor& stored);
  /// From those before each element that is still unused, in order, and then that after the last.
  static Bookmark of_unused(const Tensors& bookmarks);
  Tensor to_tensor() const;
  /// The same, once these of its unused elements, counted from 0 and rising, have been used too.
  Bookmark after_using(std::span<const int64_t> elements) const;

  /// Of the element at `position`.
  int64_t number = 0;
  /// The numbers of those from there on that are to be passed over, rising.
  std::vector<int64_t> used{};
  InputPosition position{};
};

/// Reads a dataset into a queue. It has a thread of its own, since files and generators block.
class InputReader {
 public:
  struct Source {
    std::string name;
    /// Gives null if the input has none.
    std::function<std::shared_ptr<const detail::DatasetStage>()> dataset;
    IteratorOptions options;
    Tensor bookmark;
  };

  InputReader(Source source, std::shared_ptr<QueueActor> queue);
  InputReader(const InputReader&) = delete;
  InputReader& operator=(const InputReader&) = delete;
  ~InputReader() { stop(); }

  InputStats stats() const;
  /// Returns when none of the dataset's functions is running any more.
  void stop();

 private:
  class Orders;
  class Pass;

  void read();

  Source source_;
  std::shared_ptr<QueueActor> queue_;
  std::shared_ptr<Orders> orders_;
  std::once_flag stopped_;
  std::thread thread_;
};

}  // namespace actorflow
