// How a table's raw rows become a model's inputs. It is fitted once, and kept in every checkpoint.
#pragma once

#include <actorflow/model.hpp>

#include "actors/jobs/table/label.hpp"
#include "actors/jobs/table/number_scale.hpp"
#include "actors/jobs/table/table_layout.hpp"

namespace actorflow {

struct NumericEncoding {
  NumberScale scale;
  std::vector<float> bin_edges;
};

/// A column's ids are, from its first: unseen or rare, missing, and then its common words.
struct CategoricalEncoding {
  static constexpr int32_t reserved_ids = 2;

  int32_t id_count() const { return reserved_ids + common; }

  /// The commonest first.
  Vocabulary seen{};
  int32_t common = 0;
  /// If no training row lacked the column, its id for that is untrained, and so is not used.
  bool has_missing = false;
};

struct FeatureEncoding {
  ColumnSpec column;
  /// By the column's role: one for each of its values, or one for all.
  std::vector<NumericEncoding> numbers{};
  CategoricalEncoding categories{};
  /// Of its numbers in training. Equal if they are not known.
  double least = 0;
  double most = 0;
};

struct TableEncoding {
  /// Reads the training files once.
  static TableEncoding fit(const TableSpec& spec, int threads);
  /// For a table with no files: numbers are scaled by asinh, and any column may be missing.
  static TableEncoding declare(const TableSpec& spec);
  /// Nothing if the checkpoint is not of a table. Throws if a newer release wrote it.
  static std::optional<TableEncoding> restore(const Attrs& metadata);
  void store(Attrs& metadata) const;

  /// The features, for `TableLayout::read`.
  std::vector<TableColumn> raw_columns() const;
  /// The names of those that some training row lacked.
  std::vector<std::string> optional_columns() const;
  /// Those that there are of "numbers" (the scaled values, and then 1 or 0 for each that may be
  /// missing), "categories" (ids, counted across all columns) and "keys" (each text after its
  /// column's number and a colon).
  Components encoded_components() const;
  /// From a batch that begins with `raw_columns`.
  Tensors encode(const Tensors& raw, UnseenValues* unseen = nullptr) const;

  /// `TableSpec::description`.
  std::string description;
  TableLayout layout;
  std::optional<std::vector<std::string>> missing;
  std::vector<FeatureEncoding> features;
  LabelEncoding label;
};

}  // namespace actorflow
