// The field numbers of tf.Example. Its map is a list of entries on the wire.
#pragma once

#include <cstdint>

namespace actorflow::tensorflow::example_field {

/// Of an Example.
inline constexpr uint32_t features = 1;
/// Of its Features.
inline constexpr uint32_t entry = 1;
/// Of an entry.
inline constexpr uint32_t key = 1;
inline constexpr uint32_t feature = 2;
/// Of a Feature, which holds one of these.
inline constexpr uint32_t bytes_list = 1;
inline constexpr uint32_t float_list = 2;
inline constexpr uint32_t int64_list = 3;
/// Of each list.
inline constexpr uint32_t values = 1;

}  // namespace actorflow::tensorflow::example_field
