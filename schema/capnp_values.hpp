// Lists, shapes and attributes to and from Cap'n Proto, for files and for messages alike.
#pragma once

#include <actorflow/graph_def.hpp>

#include "schema/actorflow.capnp.h"

namespace actorflow::capnp_values {

inline capnp::Data::Reader as_data(std::string_view bytes) {
  return {reinterpret_cast<const kj::byte*>(bytes.data()), bytes.size()};
}
inline std::string_view as_view(capnp::Data::Reader data) {
  return {data.asChars().begin(), data.size()};
}

template <class List, class Convert>
auto read_list(const List& list, const Convert& convert) {
  std::vector<decltype(convert(list[0]))> items;
  for (const auto& item : list) items.push_back(convert(item));
  return items;
}

template <class List, class Items, class Convert>
void set_list(List list, const Items& items, const Convert& convert) {
  unsigned index = 0;
  for (const auto& item : items) list.set(index++, convert(item));
}

template <class List, class Items, class Write>
void write_list(List list, const Items& items, const Write& write) {
  unsigned index = 0;
  for (const auto& item : items) write(list[index++], item);
}

void write_shape(wire::Shape::Builder out, const Shape& shape);
Shape read_shape(wire::Shape::Reader in);

void write_attr(wire::Attr::Builder out, const Attrs::Map::value_type& attr);
unsigned count(const Attrs& attrs);
Attrs read_attrs(capnp::List<wire::Attr>::Reader in);

}  // namespace actorflow::capnp_values
