// The built-in ops, a file of this folder for each family.
#pragma once

#include <actorflow/op_registry.hpp>

namespace actorflow {

std::vector<OpDef> array_ops();
std::vector<OpDef> basic_ops();
std::vector<OpDef> check_ops();
std::vector<OpDef> control_flow_ops();
std::vector<OpDef> convolution_ops();
std::vector<OpDef> einsum_ops();
std::vector<OpDef> elementwise_ops();
std::vector<OpDef> file_ops();
std::vector<OpDef> gather_ops();
std::vector<OpDef> growing_ops();
std::vector<OpDef> example_ops();
std::vector<OpDef> linalg_ops();
std::vector<OpDef> list_ops();
std::vector<OpDef> nn_ops();
std::vector<OpDef> normalization_ops();
std::vector<OpDef> pooling_ops();
std::vector<OpDef> queue_ops();
std::vector<OpDef> random_ops();
std::vector<OpDef> reduce_ops();
std::vector<OpDef> resampling_ops();
std::vector<OpDef> search_ops();
std::vector<OpDef> segment_ops();
std::vector<OpDef> shape_ops();
std::vector<OpDef> slicing_ops();
std::vector<OpDef> summary_ops();
std::vector<OpDef> tensor_array_ops();
std::vector<OpDef> transfer_ops();
std::vector<OpDef> unary_ops();
std::vector<OpDef> string_ops();
std::vector<OpDef> update_ops();
std::vector<OpDef> variable_ops();

/// False for an op that a user registered.
bool is_built_in(const OpDef& op);

// clang-format off
inline constexpr std::array op_families{
    array_ops,
    basic_ops,
    check_ops,
    control_flow_ops,
    convolution_ops,
    einsum_ops,
    elementwise_ops,
    file_ops,
    gather_ops,
    growing_ops,
    example_ops,
    linalg_ops,
    list_ops,
    nn_ops,
    normalization_ops,
    pooling_ops,
    queue_ops,
    random_ops,
    reduce_ops,
    resampling_ops,
    search_ops,
    segment_ops,
    shape_ops,
    slicing_ops,
    summary_ops,
    tensor_array_ops,
    transfer_ops,
    unary_ops,
    string_ops,
    update_ops,
    variable_ops,
};
// clang-format on

}  // namespace actorflow
