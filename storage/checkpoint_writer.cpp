#include "storage/checkpoint_writer.hpp"

#include <rocksdb/sst_file_writer.h>

#include <cstring>

#include "schema/fail.hpp"
#include "schema/hash.hpp"
#include "schema/tensor_bytes.hpp"
#include "storage/checkpoint_parts.hpp"
#include "storage/rocks.hpp"
#include "storage/watched_table.hpp"

namespace actorflow {
namespace {

using Entry = Manifest::Entry;

constexpr size_t chunk_size = size_t{1} << 20;

void require_finite_values(const Entry& entry, std::string_view values) {
  if (entry.type.dtype != DType::float32) return;
  constexpr uint32_t exponent = 0x7F80'0000;
  uint32_t broken = 0;
  for (size_t at = 0; at < values.size(); at += sizeof(float)) {
    uint32_t bits = 0;
    std::memcpy(&bits, values.data() + at, sizeof bits);
    broken |= (bits & exponent) == exponent ? 1 : 0;
  }
  if (broken != 0)
    fail(ErrorCode::failed_precondition, "\"{}\" holds a NaN or an infinity", entry.name);
}

class ChunkWriter {
 public:
  ChunkWriter(const std::filesystem::path& path, CheckpointId id) : id_{id} {
    rocks::check(file_.Open(path));
  }

  /// Rows that were set aside go first, of whichever table, since they take memory.
  std::vector<Entry> add_tables(const CheckpointCut& cut) {
    std::vector<Entry> entries;
    std::vector<WatchedTable*> tables;
    for (const auto& [name, table] : cut.tables) {
      entries.push_back({name, table.rows->type(), table.earlier, table.rows->row_bytes()});
      tables.push_back(table.rows.get());
    }
    const auto add = [&](size_t table, std::optional<RowBatch> batch) {
      if (!batch) return false;
      if (cut.require_finite) require_finite_values(entries[table], batch->values());
      add_chunk(entries[table], std::move(*batch).to_bytes());
      return true;
    };
    for (size_t current = 0; current < tables.size();) {
      bool any = false;
      for (size_t table = current; table < tables.size(); ++table)
        any = add(table, tables[table]->take_set_aside()) || any;
      if (!any && !add(current, tables[current]->take_next())) ++current;
    }
    return entries;
  }

  void add_whole(const NamedTensors& tensors, bool require_finite, std::vector<Entry>& entries) {
    for (const auto& [name, tensor] : tensors) {
      Entry entry{name, {tensor.dtype(), tensor.shape()}, {}};
      const TensorBytes bytes{tensor};
      for (size_t start = 0; start < bytes.view().size(); start += chunk_size) {
        const std::string_view chunk = bytes.view().substr(start, chunk_size);
        if (require_finite) require_finite_values(entry, chunk);
        add_chunk(entry, chunk);
      }
      entries.push_back(std::move(entry));
    }
  }

  void finish(const Manifest& manifest) {
    rocks::check(file_.Put(id_.manifest_key(), manifest.to_bytes()));
    rocks::check(file_.Finish());
  }

 private:
  void add_chunk(Entry& entry, std::string_view bytes) {
    entry.chunks.push_back({id_.chunk_key(chunk_count_++), bytes.size(), hash64(bytes)});
    rocks::check(file_.Put(entry.chunks.back().key, bytes));
  }

  CheckpointId id_;
  rocksdb::SstFileWriter file_{rocksdb::EnvOptions{rocks::options()}, rocks::options()};
  size_t chunk_count_ = 0;
};

}  // namespace

Manifest write_checkpoint_file(const std::filesystem::path& path, CheckpointId id,
                               const CheckpointCut& cut, std::vector<uint64_t> retired) {
  const Checkpoint& rest = cut.rest;
  ChunkWriter writer{path, id};
  Manifest manifest{
      .step = rest.step,
      .saved_at = std::chrono::system_clock::to_time_t(std::chrono::system_clock::now()),
      .score = rest.score,
      .variables = writer.add_tables(cut),
      .state = {},
      .metadata = rest.metadata,
      .depth = cut.depth,
      .retired = std::move(retired),
      .needs_version_2 = !cut.tables.empty() || !parts_of(rest.metadata).empty()};
  writer.add_whole(rest.variables, cut.require_finite, manifest.variables);
  writer.add_whole(rest.state, false, manifest.state);
  writer.finish(manifest);
  return manifest;
}

}  // namespace actorflow
