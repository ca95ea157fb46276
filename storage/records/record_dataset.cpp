// The stage that reads files, whatever their format.
#include "schema/fail.hpp"
#include "storage/dataset/policies.hpp"
#include "storage/dataset/read_ahead.hpp"
#include "storage/dataset/shuffle.hpp"
#include "storage/records/record_reader.hpp"
#include "storage/records/record_source.hpp"

namespace actorflow {
namespace {

constexpr int64_t most_warnings = 10;

/// With fallbacks, a few bytes of a file can become large tensors.
size_t most_records_in_job(const Components& components) {
  constexpr double job_bytes = 4 << 20;
  double bytes = 1;
  for (const auto& [name, type] : components)
    bytes += static_cast<double>(size_of(type.dtype)) *
             static_cast<double>(std::max<int64_t>(type.shape.element_count(), 1));
  return static_cast<size_t>(job_bytes / bytes) + 1;
}

/// What one replica reads, and which of those records it keeps.
struct Share {
  ShardPolicy policy = ShardPolicy::off;
  int replicas = 1;
  int replica = 0;
};

RowBlock decode_chunk(const RecordFile& file, const RecordChunk& chunk, bool skips_damage) {
  Decoded decoded = decode_records(file, chunk.records);
  RowBlock block{std::move(decoded.rows)};
  if (skips_damage) {
    for (Damage& damage : decoded.damage) block.skipped.push_back(std::move(damage.message));
  } else if (!decoded.damage.empty()) {
    block.rows = block.rows.slice(0, static_cast<int64_t>(decoded.damage[0].index));
    block.failure = std::make_exception_ptr(Error{ErrorCode::data_loss, decoded.damage[0].message});
  }
  return block;
}

class RecordStream final : public ParallelStream {
 public:
  RecordStream(PositionReader position, const StreamContext& context, const RecordSource& source,
               std::vector<Piece> pieces, Share share, size_t job_records)
      : ParallelStream{context},
        source_{source},
        pieces_{std::move(pieces)},
        share_{share},
        job_records_{job_records},
        piece_{static_cast<size_t>(position.take())},
        dealt_{position.take()} {
    if (position.empty()) return;
    const Mark last{static_cast<uint64_t>(position.take()), position.take(), position.take()};
    enter(last, last.record + 1);
  }

 private:
  Work next_work(InputPosition& after) override {
    while (piece_ < pieces_.size()) {
      throw_if_stopped(context().stop);
      if (!reader_) enter(pieces_[piece_].from, pieces_[piece_].first_record);
      RecordChunk chunk = next_chunk();
      if (chunk.records.empty()) {
        reader_.reset();
        ++piece_;
        continue;
      }
      const std::optional<Mark> last = keep_own(chunk.records);
      if (chunk.records.empty()) continue;
      // Only a record's start is a safe place to begin, so a restore reads this one again.
      after = {static_cast<int64_t>(piece_), dealt_, static_cast<int64_t>(last->offset),
               last->record, last->line};
      return [file = file_, chunk = std::move(chunk), skips = source_.options().skip_damaged] {
        return decode_chunk(*file, chunk, skips);
      };
    }
    return nullptr;
  }

  void deliver(const RowBlock& block) override {
    context().counters->records += block.rows.count;
    const WarningHandler& warn = *context().warn;
    for (const std::string& message : block.skipped) {
      const int64_t count = ++context().counters->skipped;
      if (!warn || count > most_warnings) continue;
      warn(fmt::format("skipped a damaged record: {}{}", message,
                       count == most_warnings ? ". Further ones are only counted" : ""));
    }
  }

  void enter(const std::optional<Mark>& from, int64_t first_record) {
    const Piece& piece = pieces_.at(piece_);
    file_ = source_.file(piece.file);
    const Mark start = from.value_or(file_->first());
    reader_.emplace(file_, start, piece.to, source_.options().max_record_bytes,
                    &context().counters->bytes_read);
    record_ = start.record;
    first_record_ = first_record;
  }

  RecordChunk next_chunk() {
    if (unread_from_ == unread_.records.size()) {
      unread_ = reader_->next();
      unread_from_ = 0;
      source_.require_unchanged(pieces_[piece_].file);
      if (unread_.records.size() <= job_records_) return std::exchange(unread_, {});
    }
    const auto first = unread_.records.begin() + unread_from_;
    unread_from_ = std::min(unread_from_ + job_records_, unread_.records.size());
    return {unread_.memory, {first, unread_.records.begin() + unread_from_}};
  }

  /// Returns the mark of the last record that is in the piece, whoever's it is.
  std::optional<Mark> keep_own(std::vector<RawRecord>& records) {
    const int64_t end = pieces_[piece_].end_record.value_or(INT64_MAX);
    const bool deals = share_.policy == ShardPolicy::data;
    std::optional<Mark> last;
    size_t kept = 0;
    for (const RawRecord& record : records) {
      const int64_t number = record_++;

      if (number < first_record_ || number >= end) continue;
      last = {record.offset, number, record.line};
      if (!deals || dealt_++ % share_.replicas == share_.replica) records[kept++] = record;
    }
    records.resize(kept);
    return last;
  }

  const RecordSource& source_;
  std::vector<Piece> pieces_;
  Share share_;
  size_t job_records_;
  size_t piece_;
  /// The records that DATA sharding has dealt out.
  int64_t dealt_;

  std::shared_ptr<const RecordFile> file_;
  std::optional<RecordReader> reader_;
  /// The number of the reader's next one.
  int64_t record_ = 0;
  int64_t first_record_ = 0;
  RecordChunk unread_;
  size_t unread_from_ = 0;
};

class RecordStage final : public DatasetStage {
 public:
  RecordStage(Components components, std::shared_ptr<const RecordSource> source, Share share)
      : DatasetStage{std::move(components),
                     {fmt::format("records {:x} {} {} {}", source->fingerprint(),
                                  to_string(share.policy), share.replicas, share.replica)}},
        source_{std::move(source)},
        share_{share} {}

  std::unique_ptr<Stream> open(const StreamContext& context,
                               PositionReader position) const override {
    std::vector<Piece> pieces = own_pieces(context.stop);
    if (source_->options().shuffle_files) {
      pieces = source_->divided(pieces, context.stop);
      shuffle_in_place(pieces, {context.epoch});
    }
    return BlockStream::open<RecordStream>(position, context, *source_, pieces, share_,
                                           most_records_in_job(components()));
  }

  Stage distribute(Sharding& sharding) const override {
    if (share_.policy != ShardPolicy::off)
      return shard_by_data(shared_from_this(), "the dataset is a shard already", sharding);
    const ShardPolicy policy = decide_for_files(
        source_->sizes(), [&] { return source_->unseekable(); }, sharding);
    return std::make_shared<RecordStage>(components(), source_,
                                         Share{policy, sharding.replicas, sharding.replica});
  }

  std::optional<int64_t> seekable_count() const override {
    const bool can_seek = share_.policy == ShardPolicy::off && source_->unseekable().empty();
    const ReadOptions& options = source_->options();
    if (!can_seek || options.shuffle_files || options.skip_damaged) return std::nullopt;
    return source_->record_count({});
  }

 private:
  std::vector<Piece> own_pieces(const std::stop_token& stop) const {
    const auto [policy, replicas, replica] = share_;
    if (policy == ShardPolicy::range) {
      const int64_t count = source_->record_count(stop);
      return source_->range(range_start(count, replica, replicas),
                            range_start(count, replica + 1, replicas), stop);
    }
    std::vector<Piece> pieces;
    for (size_t file = 0; file < source_->sizes().bytes.size(); ++file) {
      if (policy != ShardPolicy::file || static_cast<int>(file % replicas) == replica)
        pieces.push_back({file});
    }
    return pieces;
  }

  std::shared_ptr<const RecordSource> source_;
  Share share_;
};

}  // namespace

Dataset record_dataset(const Files& files, Components components, RecordOpener open,
                       const ReadOptions& options) {
  require_usable(components);
  return Dataset{std::make_shared<RecordStage>(
      std::move(components), std::make_shared<RecordSource>(files, std::move(open), options),
      Share{})};
}

}  // namespace actorflow
