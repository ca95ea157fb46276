// Its keys, where a number is eight bytes, big-endian:
//   version, begin, end    a number each
//   x FIRST                a piece, under the number of its first example: a protobuf message with
//                          a field 1 for each column, which has its name (1), its dtype's name (2),
//                          its sizes (3) and its `TensorBytes` (4)
//   k DAY KEY              the fingerprint of the entry that came with KEY on that day since 1970
#include "storage/example_log.hpp"

#include <rocksdb/cache.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/table.h>
#include <rocksdb/write_batch.h>

#include <mutex>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "schema/fail.hpp"
#include "schema/tensor_bytes.hpp"
#include "storage/file.hpp"
#include "storage/rocks.hpp"

namespace actorflow {
namespace {

constexpr int64_t format_version = 1;
constexpr std::array stored_dtypes{DType::float32, DType::float64, DType::int64, DType::string};
enum ColumnField : protozero::pbf_tag_type { name_field = 1, dtype_field, sizes_field, data_field };

std::string number_bytes(int64_t number) {
  std::string bytes(8, '\0');
  for (int i = 0; i < 8; ++i) bytes[i] = static_cast<char>(number >> (56 - 8 * i));
  return bytes;
}

int64_t number_in(std::string_view bytes) {
  uint64_t number = 0;
  for (const char byte : bytes) number = number << 8 | static_cast<uint8_t>(byte);
  return static_cast<int64_t>(number);
}

std::string entry_key(int64_t first) { return "x" + number_bytes(first); }
std::string day_key(int64_t day) { return "k" + number_bytes(day); }

int64_t day_of(ExampleLog::Time time) {
  return std::chrono::floor<std::chrono::days>(time).time_since_epoch().count();
}

/// -1 unless it is at an entry.
int64_t first_example_at(const rocksdb::Iterator& place) {
  rocks::check(place.status());
  const bool is_entry = place.Valid() && place.key().starts_with("x");
  return is_entry ? number_in(place.key().ToStringView().substr(1)) : -1;
}

/// Its memory does not depend on how much it holds.
rocksdb::Options log_options() {
  const rocksdb::Options shared = rocks::options();
  rocksdb::Options options;
  options.env = shared.env;
  options.info_log = shared.info_log;
  options.create_if_missing = true;
  options.allow_fallocate = false;
  options.stats_dump_period_sec = options.stats_persist_period_sec = 0;
  options.max_manifest_file_size = shared.max_manifest_file_size;
  options.max_file_opening_threads = 1;
  options.max_open_files = 64;
  options.write_buffer_size = size_t{4} << 20;
  options.max_bytes_for_level_base = size_t{32} << 20;
  options.target_file_size_base = size_t{16} << 20;
  // By default, damage in the middle would silently drop the accepted examples after it.
  options.wal_recovery_mode = rocksdb::WALRecoveryMode::kTolerateCorruptedTailRecords;
  rocksdb::BlockBasedTableOptions table;
  table.block_cache = rocksdb::NewLRUCache(size_t{1} << 20, 0);
  table.cache_index_and_filter_blocks = true;
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
  table.index_type = rocksdb::BlockBasedTableOptions::kTwoLevelIndexSearch;
  table.partition_filters = true;
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  return options;
}

void write_durably(rocksdb::DB& db, rocksdb::WriteBatch& batch) {
  rocksdb::WriteOptions options;
  options.sync = true;
  rocks::check(db.Write(options, &batch));
}

void encode_column(const std::string& name, const Tensor& values, protozero::pbf_writer& piece) {
  require(std::ranges::count(stored_dtypes, values.dtype()) > 0, "a log cannot hold {}",
          values.dtype());
  protozero::pbf_writer column{piece, 1};
  column.add_string(name_field, name);
  column.add_string(dtype_field, std::string{to_string(values.dtype())});
  column.add_packed_int64(sizes_field, values.shape().begin(), values.shape().end());
  const TensorBytes data{values};
  column.add_bytes(data_field, data.view().data(), data.view().size());
}

std::pair<std::string, Tensor> decode_column(protozero::pbf_reader column) {
  std::string name;
  std::string dtype_name;
  Shape shape;
  std::string_view data;
  while (column.next()) {
    if (column.tag() == name_field) {
      name = column.get_string();
    } else if (column.tag() == dtype_field) {
      dtype_name = column.get_string();
    } else if (column.tag() == sizes_field) {
      for (const int64_t size : column.get_packed_int64()) shape = shape.followed_by({size});
    } else {
      const protozero::data_view bytes = column.get_view();
      data = {bytes.data(), bytes.size()};
    }
  }
  for (const DType dtype : stored_dtypes) {
    if (to_string(dtype) != dtype_name || shape.rank() < 1) continue;
    TensorAssembler tensor{dtype, shape, data.size()};
    tensor.append(data);
    return {name, std::move(tensor).finish()};
  }
  fail(ErrorCode::data_loss, "its column {:?} is damaged", name);
}

NamedTensors decode_entry(std::string_view bytes) {
  NamedTensors columns;
  for (protozero::pbf_reader entry{bytes.data(), bytes.size()}; entry.next(1);)
    columns.insert(decode_column(entry.get_message()));
  if (columns.empty()) fail(ErrorCode::data_loss, "one of its entries is empty");
  return columns;
}

template <class Action>
auto naming(const std::filesystem::path& path, const Action& action) {
  try {
    return action();
  } catch (...) {
    throw Error::from_current_exception().at("the log of examples in " + path.string());
  }
}

}  // namespace

ExampleLog::Entry ExampleLog::Entry::of(const NamedTensors& columns, std::string key,
                                        uint64_t fingerprint) {
  Entry entry{
      {}, columns.empty() ? 0 : columns.begin()->second.shape()[0], std::move(key), fingerprint};
  for (int64_t first = 0; first < entry.count; first += rows_in_piece) {
    protozero::pbf_writer piece{entry.pieces.emplace_back()};
    for (const auto& [name, values] : columns)
      encode_column(name, values.rows(first, std::min(first + rows_in_piece, entry.count)), piece);
  }
  return entry;
}

ExampleLog::ExampleLog(std::filesystem::path path) : path_{std::move(path)} {
  naming(path_, [this] { open(); });
}

ExampleLog::~ExampleLog() = default;

void ExampleLog::open() {
  db_.reset();
  // RocksDB would take a folder that has lost this one file for a new database.
  if (!std::filesystem::exists(path_ / "CURRENT") && !rocks::table_files(path_).empty())
    fail(ErrorCode::data_loss, "its file CURRENT is missing");
  rocksdb::DB* opened = nullptr;
  const rocksdb::Status status = rocksdb::DB::Open(log_options(), path_, &opened);
  if (status.IsIOError() && status.ToString().find("LOCK") != std::string::npos &&
      status.ToString().find(" lock ") != std::string::npos) {
    fail(ErrorCode::unavailable, "it is in use: only one process may learn in a folder");
  }
  rocks::check(status);
  db_.reset(opened);
  if (const std::optional<std::string> stored = get("version"); !stored) {
    rocksdb::WriteBatch batch;
    batch.Put("version", number_bytes(format_version));
    write_durably(*db_, batch);
    sync_folder(std::filesystem::absolute(path_).parent_path());
  } else if (number_in(*stored) != format_version) {
    fail(ErrorCode::unimplemented, "it is of version {}, but this release reads version {}",
         number_in(*stored), format_version);
  }
  begin_ = number_in(get("begin").value_or(""));
  end_ = number_in(get("end").value_or(""));
  has_failed_ = false;
}

rocksdb::DB& ExampleLog::db() const {
  if (!db_) fail(ErrorCode::unavailable, "it could not be opened again after a failed write");
  return *db_;
}

std::optional<std::string> ExampleLog::get(const std::string& key) const {
  std::string value;
  const rocksdb::Status status = db().Get({}, key, &value);
  if (status.IsNotFound()) return std::nullopt;
  rocks::check(status);
  return value;
}

std::optional<std::string> ExampleLog::fingerprint_of(const std::string& key, int64_t day) const {
  const std::optional<std::string> today = get(day_key(day) + key);
  return today ? today : get(day_key(day - 1) + key);
}

bool ExampleLog::has(const std::string& key, uint64_t fingerprint, Time now) const {
  const std::shared_lock lock{mutex_};
  return db_ && fingerprint_of(key, day_of(now)) == number_bytes(static_cast<int64_t>(fingerprint));
}

void ExampleLog::recover() {
  if (const std::shared_lock lock{mutex_}; db_) return;
  const std::lock_guard lock{mutex_};
  if (!db_) naming(path_, [this] { open(); });
}

std::vector<ExampleLog::Outcome> ExampleLog::append(std::span<const Entry> entries, Time now) {
  return naming(path_, [&] {
    if (has_failed_) {
      // After a failed write, RocksDB refuses others until it is reopened.
      const std::lock_guard lock{mutex_};
      open();
    }
    const std::shared_lock lock{mutex_};
    const int64_t day = day_of(now);
    rocksdb::WriteBatch batch;
    if (std::exchange(last_day_, day) != day && day > 1)
      batch.DeleteRange(day_key(0), day_key(day - 1));
    std::map<std::string_view, std::string> new_keys;
    std::vector<Outcome> outcomes;
    int64_t end = end_;
    for (const Entry& entry : entries) {
      if (!entry.key.empty()) {
        const std::string mark = number_bytes(static_cast<int64_t>(entry.fingerprint));
        const auto known = new_keys.find(entry.key);
        if (const auto earlier =
                known != new_keys.end() ? known->second : fingerprint_of(entry.key, day)) {
          outcomes.push_back(*earlier == mark ? Outcome::repeated : Outcome::conflicting);
          continue;
        }
        batch.Put(day_key(day) + entry.key, new_keys[entry.key] = mark);
      }
      for (int64_t i = 0; i < std::ssize(entry.pieces); ++i)
        batch.Put(entry_key(end + i * rows_in_piece), entry.pieces[i]);
      end += entry.count;
      outcomes.push_back(Outcome::appended);
    }
    batch.Put("end", number_bytes(end));
    has_failed_ = true;
    write_durably(db(), batch);
    has_failed_ = false;
    end_ = end;
    return outcomes;
  });
}

std::vector<NamedTensors> ExampleLog::read(int64_t first, int64_t most) const {
  return naming(path_, [&] {
    const std::shared_lock lock{mutex_};
    const int64_t last = std::min(first + most, end_.load());
    rocksdb::ReadOptions options;
    options.fill_cache = false;
    const std::unique_ptr<rocksdb::Iterator> place{db().NewIterator(options)};
    std::vector<NamedTensors> pieces;
    for (place->SeekForPrev(entry_key(first)); first < last; place->Next()) {
      const int64_t start = first_example_at(*place);
      NamedTensors columns =
          start < 0 ? NamedTensors{} : decode_entry(place->value().ToStringView());
      const int64_t end = start < 0 ? 0 : start + columns.begin()->second.shape()[0];
      if (start > first || end <= first) fail(ErrorCode::data_loss, "it lacks example {}", first);
      for (auto& column : columns)
        column.second = column.second.rows(first - start, std::min(end, last) - start);
      pieces.push_back(std::move(columns));
      first = end;
    }
    return pieces;
  });
}

void ExampleLog::trim(int64_t position) {
  naming(path_, [&] {
    const std::shared_lock lock{mutex_};
    if (position < end_) {
      const std::unique_ptr<rocksdb::Iterator> place{db().NewIterator({})};
      place->SeekForPrev(entry_key(position));
      position = first_example_at(*place);
    }
    position = std::min(position, end_.load());
    if (position <= begin_) return;
    rocksdb::WriteBatch batch;
    batch.DeleteRange(entry_key(begin_), entry_key(position));
    batch.Put("begin", number_bytes(position));
    write_durably(db(), batch);
    begin_ = position;
  });
}

void ExampleLog::restart_at(int64_t position) {
  naming(path_, [&] {
    const std::shared_lock lock{mutex_};
    rocksdb::WriteBatch batch;
    batch.DeleteRange(entry_key(0), entry_key(position));
    batch.Put("begin", number_bytes(position));
    batch.Put("end", number_bytes(position));
    write_durably(db(), batch);
    begin_ = end_ = position;
  });
}

}  // namespace actorflow
