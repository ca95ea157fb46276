// The examples that a model has accepted, in order, in a RocksDB of their own.
#pragma once

#include <shared_mutex>

#include <actorflow/checkpoint.hpp>

namespace rocksdb {
class DB;
}

namespace actorflow {

/// Examples are numbered from 0. One thread may append while others read and trim.
class ExampleLog {
 public:
  using Time = std::chrono::system_clock::time_point;

  static constexpr int64_t rows_in_piece = 256;

  struct Entry {
    /// By column, with a row for each example.
    static Entry of(const NamedTensors& columns, std::string key = {}, uint64_t fingerprint = 0);

    /// Each of `rows_in_piece` examples but the last, so that a read decodes little besides its
    /// own.
    std::vector<std::string> pieces;
    int64_t count = 0;
    /// If it is not empty, a later entry with the same one is left out, for at least a day.
    std::string key{};
    /// Tells a repeat of the key from a conflict.
    uint64_t fingerprint = 0;
  };
  enum class Outcome {
    appended,
    repeated,
    /// Its key came before with other examples.
    conflicting,
  };

  /// Creates it if need be. Throws `unavailable` if it is in use, and `data_loss` for damage.
  explicit ExampleLog(std::filesystem::path path);
  ExampleLog(const ExampleLog&) = delete;
  ExampleLog& operator=(const ExampleLog&) = delete;
  ~ExampleLog();

  /// It has the examples between these two.
  int64_t begin() const { return begin_; }
  int64_t end() const { return end_; }

  /// Atomic, and durable on return. After a failure it can be called again, and the entries may
  /// turn out to be there.
  std::vector<Outcome> append(std::span<const Entry> entries, Time now);
  /// Whether such an entry has been appended lately.
  bool has(const std::string& key, uint64_t fingerprint, Time now) const;
  /// Opens it again, if that has failed since a failed write.
  void recover();
  /// Up to `most` examples from `first`, piece by piece.
  std::vector<NamedTensors> read(int64_t first, int64_t most) const;
  /// Drops the pieces that end by `position`.
  void trim(int64_t position);
  /// Drops all, and numbers the next example `position`, which is beyond the end.
  void restart_at(int64_t position);

 private:
  void open();
  rocksdb::DB& db() const;
  std::optional<std::string> get(const std::string& key) const;
  std::optional<std::string> fingerprint_of(const std::string& key, int64_t day) const;

  std::filesystem::path path_;
  /// Exclusive only to replace `db_`.
  mutable std::shared_mutex mutex_;
  std::unique_ptr<rocksdb::DB> db_;
  std::atomic<bool> has_failed_ = false;
  std::atomic<int64_t> begin_ = 0;
  std::atomic<int64_t> end_ = 0;
  int64_t last_day_ = 0;
};

}  // namespace actorflow
