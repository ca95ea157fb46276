#include "storage/tensorflow/output_arguments.hpp"

#include "schema/fail.hpp"

namespace actorflow::tensorflow {
namespace {

/// An argument that is a list has "*" and the attribute that tells its length.
const std::map<std::string_view, std::string_view>& arguments_by_op() {
  constexpr auto batch_norm = "y batch_mean batch_variance reserve_space_1 reserve_space_2";
  constexpr auto batch_norm_gradient =
      "x_backprop scale_backprop offset_backprop reserve_space_3 reserve_space_4";
  static const std::map<std::string_view, std::string_view> table{
      {"BroadcastGradientArgs", "r0 r1"},
      {"FusedBatchNorm", batch_norm},
      {"FusedBatchNormGrad", batch_norm_gradient},
      {"FusedBatchNormGradV2", batch_norm_gradient},
      {"FusedBatchNormGradV3",
       "x_backprop scale_backprop offset_backprop reserve_space_4 reserve_space_5"},
      {"FusedBatchNormV2", batch_norm},
      {"FusedBatchNormV3",
       "y batch_mean batch_variance reserve_space_1 reserve_space_2 reserve_space_3"},
      {"ListDiff", "out idx"},
      {"LogMatrixDeterminant", "sign log_abs_determinant"},
      {"MaxPoolWithArgmax", "output argmax"},
      {"Merge", "output value_index"},
      {"ParseExample",
       "sparse_indices*sparse_types sparse_values*sparse_types sparse_shapes*sparse_types "
       "dense_values"},
      {"ParseExampleV2",
       "sparse_indices*sparse_types sparse_values*sparse_types sparse_shapes*sparse_types "
       "dense_values*Tdense ragged_values*ragged_value_types ragged_row_splits"},
      {"ParseSingleExample",
       "sparse_indices*sparse_types sparse_values*sparse_types sparse_shapes*sparse_types "
       "dense_values"},
      {"Qr", "q r"},
      {"SelfAdjointEigV2", "e v"},
      {"SoftmaxCrossEntropyWithLogits", "loss backprop"},
      {"SparseFillEmptyRows", "output_indices output_values empty_row_indicator reverse_index_map"},
      {"SparseReshape", "output_indices output_shape"},
      {"SparseSoftmaxCrossEntropyWithLogits", "loss backprop"},
      {"StatelessRandomGetKeyCounter", "key counter"},
      {"Svd", "s u v"},
      {"Switch", "output_false output_true"},
      {"TensorArrayConcatV3", "value lengths"},
      {"TensorArrayGradV3", "grad_handle flow_out"},
      {"TensorArrayGradWithShape", "grad_handle flow_out"},
      {"TensorArrayV3", "handle flow"},
      {"TensorListConcat", "tensor lengths"},
      {"TensorListConcatV2", "tensor lengths"},
      {"TensorListPopBack", "output_handle tensor"},
      {"TopK", "values indices"},
      {"TopKV2", "values indices"},
      {"Unique", "y idx"},
      {"UniqueV2", "y idx"},
      {"UniqueWithCounts", "y idx count"},
      {"UniqueWithCountsV2", "y idx count"},
  };
  return table;
}

}  // namespace

std::optional<int64_t> first_port(const NodeDef& node, std::string_view argument) {
  const auto row = arguments_by_op().find(node.op);
  if (row == arguments_by_op().end()) return std::nullopt;
  int64_t port = 0;
  for (std::string_view rest = row->second; !rest.empty();) {
    const std::string_view word = rest.substr(0, rest.find(' '));
    rest.remove_prefix(std::min(word.size() + 1, rest.size()));
    const size_t star = word.find('*');
    if (word.substr(0, star) == argument) return port;
    if (star == std::string_view::npos) {
      ++port;
    } else if (const auto* types = node.attrs.find<std::vector<DType>>(word.substr(star + 1))) {
      port += std::ssize(*types);
    }
  }
  fail(ErrorCode::invalid_argument, "{} \"{}\" has no output named {:?}", node.op, node.name,
       argument);
}

}  // namespace actorflow::tensorflow
