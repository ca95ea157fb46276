#include "schema/capnp_values.hpp"

#include "schema/fail.hpp"
#include "schema/tensor_bytes.hpp"

namespace actorflow::capnp_values {
namespace {

/// Cap'n Proto's blobs end at 512 MB.
constexpr size_t piece_size = size_t{64} << 20;

void write_tensor(wire::Tensor::Builder out, const Tensor& tensor) {
  out.setDtype(static_cast<uint8_t>(tensor.dtype()));
  write_shape(out.initShape(), tensor.shape());
  const TensorBytes bytes{tensor};
  auto pieces = out.initPieces((bytes.view().size() + piece_size - 1) / piece_size);
  for (unsigned i = 0; i < pieces.size(); ++i) {
    pieces.set(i, as_data(bytes.view().substr(i * piece_size, piece_size)));
  }
}

Tensor read_tensor(wire::Tensor::Reader in) {
  const auto pieces = read_list(in.getPieces(), as_view);
  size_t size = 0;
  for (const std::string_view piece : pieces) size += piece.size();
  TensorAssembler tensor{dtype_from_number(in.getDtype()), read_shape(in.getShape()), size};
  for (const std::string_view piece : pieces) tensor.append(piece);
  return std::move(tensor).finish();
}

struct AttrWriter {
  wire::Attr::Builder out;

  void operator()(bool value) { out.setBoolean(value); }
  void operator()(int64_t value) { out.setInteger(value); }
  void operator()(double value) { out.setReal(value); }
  void operator()(const std::string& value) { out.setString(as_data(value)); }
  void operator()(DType value) { out.setDtype(static_cast<uint8_t>(value)); }
  void operator()(const Shape& value) { write_shape(out.initShape(), value); }
  void operator()(const Tensor& value) { write_tensor(out.initTensor(), value); }
  void operator()(const std::vector<int64_t>& list) { out.setIntegers({list.data(), list.size()}); }
  void operator()(const std::vector<double>& list) { out.setReals({list.data(), list.size()}); }
  void operator()(const std::vector<std::string>& list) {
    set_list(out.initStrings(list.size()), list, as_data);
  }
  void operator()(const std::vector<DType>& list) {
    set_list(out.initDtypes(list.size()), list, [](DType d) { return static_cast<uint8_t>(d); });
  }
  void operator()(const std::vector<Shape>& list) {
    write_list(out.initShapes(list.size()), list, write_shape);
  }
};

Attr read_attr(wire::Attr::Reader in) {
  const auto as_is = [](auto value) { return value; };
  const auto as_string = [](capnp::Data::Reader data) { return std::string{as_view(data)}; };
  switch (in.which()) {
    case wire::Attr::BOOLEAN:
      return in.getBoolean();
    case wire::Attr::INTEGER:
      return in.getInteger();
    case wire::Attr::REAL:
      return in.getReal();
    case wire::Attr::STRING:
      return as_string(in.getString());
    case wire::Attr::DTYPE:
      return dtype_from_number(in.getDtype());
    case wire::Attr::SHAPE:
      return read_shape(in.getShape());
    case wire::Attr::TENSOR:
      return read_tensor(in.getTensor());
    case wire::Attr::INTEGERS:
      return read_list(in.getIntegers(), as_is);
    case wire::Attr::REALS:
      return read_list(in.getReals(), as_is);
    case wire::Attr::STRINGS:
      return read_list(in.getStrings(), as_string);
    case wire::Attr::DTYPES:
      return read_list(in.getDtypes(), dtype_from_number);
    case wire::Attr::SHAPES:
      return read_list(in.getShapes(), read_shape);
  }
  fail(ErrorCode::data_loss, "the attribute \"{}\" is of an unknown kind", in.getName().cStr());
}

}  // namespace

void write_shape(wire::Shape::Builder out, const Shape& shape) {
  out.setHasRank(shape.has_rank());
  out.setSizes({shape.begin(), shape.end()});
}

Shape read_shape(wire::Shape::Reader in) {
  Shape shape = in.getHasRank() ? Shape{} : Shape::unknown();
  for (const int64_t size : in.getSizes()) shape.push_back(size);
  return shape;
}

void write_attr(wire::Attr::Builder out, const Attrs::Map::value_type& attr) {
  out.setName(attr.first);
  std::visit(AttrWriter{out}, attr.second);
}

unsigned count(const Attrs& attrs) { return std::distance(attrs.begin(), attrs.end()); }

Attrs read_attrs(capnp::List<wire::Attr>::Reader in) {
  Attrs attrs;
  for (const auto attr : in) attrs.set(attr.getName(), read_attr(attr));
  return attrs;
}

}  // namespace actorflow::capnp_values
