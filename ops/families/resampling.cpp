// Changing the size of images: by interpolating, or by trading pixels for batch or channels.
#include "ops/families/family.hpp"
#include "ops/window.hpp"

namespace actorflow {
namespace {

int64_t multiply_sizes(int64_t a, int64_t b) { return Shape{a, b}.element_count(); }

int64_t divide_size(int64_t size, int64_t block) {
  if (size == any || block == any) return any;
  require(size % block == 0, "a size of {} does not divide into blocks of {}", size, block);
  return size / block;
}

Shape resized(const NodeView& node, const Shape& size) {
  require(!node.attrs().get_or("align_corners", false) ||
              !node.attrs().get_or("half_pixel_centers", false),
          "align_corners and half_pixel_centers exclude each other");
  require(size.is_compatible_with(Shape::of_rank(2)),
          "the size must be a height and a width, not {}", size);
  const ImageShape images = ImageShape::of(node.shape(0));
  for (const int64_t length : {images.height, images.width, size[0], size[1]}) {
    require(length != 0 && length <= INT32_MAX, "cannot resize images of shape {} to {}",
            node.shape(0), size);
  }
  return {images.batch, size[0], size[1], images.channels};
}

void bilinear_shape(ShapeContext& c) {
  require_dtype(c.dtype(0), domain::real);
  c.output(DType::float32, resized(c, exact_sizes(c, 1)));
}

/// The second input gives only its dtype and shape.
void bilinear_grad_shape(ShapeContext& c) {
  require(c.dtype(0) == DType::float32, "the gradient must be float32, not {}", c.dtype(0));
  const ImageShape images = ImageShape::of(c.shape(1));
  c.output(require_dtype(c.dtype(1), domain::floating),
           merge_shapes(c.shape(1), resized(c, {images.height, images.width})));
}

ShapeRule nearest_shape(Domain domain) {
  return [domain](ShapeContext& c) {
    c.output(require_dtype(c.dtype(0), domain), resized(c, exact_sizes(c, 1)));
  };
}

void bilinear_gradient(GradientContext& g) {
  g.set(0, [&] { return add_op("ResizeBilinearGrad", {g.upstream(), g.input(0)}, g.attrs()); });
}

/// For the ops whose gradient is `op`, to the size of their input.
Gradient resizing_back(std::string op) {
  return [op = std::move(op)](GradientContext& g) {
    g.set(0, [&] {
      return add_op(op, {g.upstream(), slice(shape_of(g.input(0)), {1}, {2})}, g.attrs());
    });
  };
}

/// The block and the margins of `SpaceToBatchND` and of its inverse, as far as they are known.
struct Blocks {
  explicit Blocks(const NodeView& node)
      : block{exact_sizes(node, 1)}, margins{node.integers(2)}, shape{node.shape(0)} {
    with_rank(node, 1, 1);
    require(std::count(block.begin(), block.end(), 0) == 0, "a block cannot be empty");
    require(node.shape(2).is_compatible_with({block.has_rank() ? block.rank() : any, 2}),
            "the block {} needs a pair of margins for each axis, not {}", block, node.shape(2));
    require(!margins || std::ranges::all_of(*margins, [](int64_t n) { return n >= 0; }),
            "a margin cannot be negative");
    require(!shape.has_rank() || shape.rank() > std::max(block.rank(), 0),
            "a tensor of shape {} has too few axes for the block {}", shape, block);
    if (!block.has_rank()) shape = Shape::of_rank(shape.rank());
  }

  int64_t margin(int axis) const {
    return margins ? add_sizes((*margins)[2 * axis], (*margins)[2 * axis + 1]) : any;
  }

  Shape block;
  std::optional<std::vector<int64_t>> margins;
  Shape shape;
};

void space_to_batch_shape(ShapeContext& c) {
  const Blocks blocks{c};
  Shape shape = blocks.shape;
  shape.set(0, multiply_sizes(shape[0], blocks.block.element_count()));
  for (int axis = 0; axis < blocks.block.rank(); ++axis) {
    const int64_t padded = add_sizes(shape[axis + 1], blocks.margin(axis));
    shape.set(axis + 1, divide_size(padded, blocks.block[axis]));
  }
  c.output(require_dtype(c.dtype(0), domain::all), shape);
}

void batch_to_space_shape(ShapeContext& c) {
  const Blocks blocks{c};
  Shape shape = blocks.shape;
  shape.set(0, divide_size(shape[0], blocks.block.element_count()));
  for (int axis = 0; axis < blocks.block.rank(); ++axis) {
    const int64_t whole = multiply_sizes(shape[axis + 1], blocks.block[axis]);
    const int64_t cropped = blocks.margin(axis);
    require(whole == any || cropped <= whole, "cannot crop {} from a size of {}", cropped, whole);
    shape.set(axis + 1, whole == any || cropped == any ? any : whole - cropped);
  }
  c.output(require_dtype(c.dtype(0), domain::all), shape);
}

using Rescale = int64_t (*)(int64_t size, int64_t block);

ShapeRule depth_shape(Rescale of_space, Rescale of_depth) {
  return [=](ShapeContext& c) {
    const auto block = c.attrs().get<int64_t>("block_size");
    require(block >= 2, "the block's size must be at least 2, not {}", block);
    const bool channels_first = has_channels_first(c.attrs());
    const ImageShape in = ImageShape::of(c.shape(0), channels_first);
    const ImageShape out{in.batch, of_space(in.height, block), of_space(in.width, block),
                         of_depth(in.channels, multiply_sizes(block, block))};
    c.output(require_dtype(c.dtype(0), domain::all), out.shape(channels_first));
  };
}

/// For an op that `inverse` undoes, given the same further inputs and attributes.
Gradient undone_by(std::string inverse) {
  return [op = std::move(inverse)](GradientContext& g) {
    g.set(0, [&] {
      std::vector<Output> inputs{g.upstream()};
      for (size_t i = 1; i < g.input_count(); ++i) inputs.push_back(g.input(i));
      return add_op(op, inputs, g.attrs());
    });
  };
}

Output resize(std::string_view op, const Output& images, const Output& size, Alignment alignment) {
  return add_op(op, {images, size},
                {{"align_corners", alignment == Alignment::corners},
                 {"half_pixel_centers", alignment == Alignment::edges}});
}

Output reblock(std::string_view op, const Output& x, const std::vector<int64_t>& block,
               const std::vector<std::pair<int64_t, int64_t>>& margins) {
  std::vector<int64_t> flat;
  for (const auto& [before, after] : margins) flat.insert(flat.end(), {before, after});
  const Tensor pairs = narrowed(Tensor::of(flat, {std::ssize(margins), 2}));
  return add_op(op, {x, index_list(x, block), x.graph().constant(pairs)});
}

}  // namespace

std::vector<OpDef> resampling_ops() {
  return {
      {"BatchToSpaceND", 3, batch_to_space_shape, undone_by("SpaceToBatchND")},
      {"DepthToSpace", 1, depth_shape(multiply_sizes, divide_size), undone_by("SpaceToDepth")},
      {"ResizeBilinear", 2, bilinear_shape, bilinear_gradient},
      {"ResizeBilinearGrad", 2, bilinear_grad_shape, resizing_back("ResizeBilinear")},
      {"ResizeNearestNeighbor", 2, nearest_shape(domain::plain),
       resizing_back("ResizeNearestNeighborGrad")},
      {"ResizeNearestNeighborGrad", 2, nearest_shape(domain::floating),
       resizing_back("ResizeNearestNeighbor")},
      {"SpaceToBatchND", 3, space_to_batch_shape, undone_by("BatchToSpaceND")},
      {"SpaceToDepth", 1, depth_shape(divide_size, multiply_sizes), undone_by("DepthToSpace")},
  };
}

Output resize_bilinear(const Output& images, const Output& size, Alignment alignment) {
  return resize("ResizeBilinear", images, size, alignment);
}
Output resize_nearest(const Output& images, const Output& size, Alignment alignment) {
  return resize("ResizeNearestNeighbor", images, size, alignment);
}

Output space_to_batch(const Output& x, const std::vector<int64_t>& block,
                      const std::vector<std::pair<int64_t, int64_t>>& paddings) {
  return reblock("SpaceToBatchND", x, block, paddings);
}
Output batch_to_space(const Output& x, const std::vector<int64_t>& block,
                      const std::vector<std::pair<int64_t, int64_t>>& crops) {
  return reblock("BatchToSpaceND", x, block, crops);
}

Output space_to_depth(const Output& images, int64_t block, Layout layout) {
  return add_op("SpaceToDepth", {images},
                {{"block_size", block}, {"data_format", data_format(layout)}});
}
Output depth_to_space(const Output& images, int64_t block, Layout layout) {
  return add_op("DepthToSpace", {images},
                {{"block_size", block}, {"data_format", data_format(layout)}});
}

}  // namespace actorflow
