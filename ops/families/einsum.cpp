// Sums of products in Einstein's notation.
#include "ops/einsum.hpp"

#include "ops/families/family.hpp"

namespace actorflow {
namespace {

/// In a parsed subscript, the ellipsis is this one character.
constexpr char ellipsis = '.';
/// On the nodes of gradients: an ellipsis that the output lacks is summed over, and is no error.
constexpr const char* sums_ellipsis = "_sums_ellipsis";

bool has(const std::string& subscript, char label) {
  return subscript.find(label) != std::string::npos;
}

std::string parse_subscript(std::string_view text) {
  std::string subscript;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == ' ') continue;
    const bool is_ellipsis = text.substr(i).starts_with("...") && !has(subscript, ellipsis);
    require(is_ellipsis || std::isalnum(static_cast<unsigned char>(text[i])) != 0,
            "the subscript \"{}\" may hold only letters and one \"...\"", text);
    subscript += text[i];
    require(subscript.size() <= Shape::max_rank + 1, "a subscript has too many letters");
    if (is_ellipsis) i += 2;
  }
  return subscript;
}

struct Equation {
  explicit Equation(const Attrs& attrs) {
    const std::string_view text = attrs.get<std::string>("equation");
    const size_t arrow = text.find("->");
    require(arrow != std::string_view::npos, "the equation \"{}\" needs a \"->\"", text);
    const std::string_view left = text.substr(0, arrow);
    const size_t comma = left.find(',');
    inputs.push_back(parse_subscript(left.substr(0, comma)));
    if (comma != std::string_view::npos) inputs.push_back(parse_subscript(left.substr(comma + 1)));
    output = parse_subscript(text.substr(arrow + 2));
    for (const char label : output) {
      require(label == ellipsis || has(inputs.front(), label) || has(inputs.back(), label),
              "in \"{}\", no input has the output's letter {}", text, label);
    }
  }

  std::vector<std::string> inputs;
  std::string output;
};

Labels expand(const std::string& subscript, int ellipsis_axes) {
  Labels labels;
  for (const char label : subscript) {
    if (label != ellipsis) labels.push_back(label);
    for (int place = -ellipsis_axes; label == ellipsis && place < 0; ++place)
      labels.push_back(place);
  }
  return labels;
}

/// How many axes of `shape` the subscript's ellipsis stands for.
int axes_in_ellipsis(const std::string& subscript, const Shape& shape) {
  const bool open = has(subscript, ellipsis);
  const int rest = shape.rank() - static_cast<int>(subscript.size()) + (open ? 1 : 0);
  require(rest == 0 || (open && rest > 0), "the subscript \"{}\" does not fit the shape {}",
          subscript, shape);
  return rest;
}

/// Axes with one letter must be equal; those within an ellipsis broadcast.
void note_size(std::map<Label, int64_t>& sizes, Label label, int64_t size) {
  int64_t& known = sizes.try_emplace(label, size).first->second;
  if (label < 0) {
    known = broadcast_shapes({known}, {size})[0];
    return;
  }
  require(Shape{known}.is_compatible_with({size}), "the letter {} stands for both {} and {}",
          static_cast<char>(label), known, size);
  known = std::max(known, size);
}

void einsum_shape(ShapeContext& c) {
  const EinsumAxes axes{c};
  c.output(common_dtype(c, domain::numeric),
           axes.output ? axes.shape_of(*axes.output) : Shape::unknown());
}

/// A tensor with its parsed subscript.
struct Term {
  Output value;
  std::string subscript;
};

Term contract(const std::vector<Term>& terms, const std::string& result) {
  const auto spelled = [](std::string subscript) {
    return has(subscript, ellipsis) ? subscript.insert(subscript.find(ellipsis), "..") : subscript;
  };
  std::string equation;
  std::vector<Output> operands;
  for (const Term& term : terms) {
    equation += (operands.empty() ? "" : ",") + spelled(term.subscript);
    operands.push_back(term.value);
  }
  equation += "->" + spelled(result);
  return {add_op("Einsum", operands, {{"equation", equation}, {sums_ellipsis, true}}), result};
}

Term arranged(const Term& term, const std::string& subscript) {
  return term.subscript == subscript ? term : contract({term}, subscript);
}

/// `factors` are the upstream gradient, and the other operand if there is one.
Output operand_gradient(const Term& x, const std::vector<Term>& factors) {
  const bool open = has(x.subscript, ellipsis);
  const bool broadcasts = open && factors.size() == 2 && has(factors[1].subscript, ellipsis);
  // Broadcasting can be undone only along leading axes.
  std::string wanted = x.subscript;
  if (broadcasts)
    std::stable_partition(wanted.begin(), wanted.end(), [](char c) { return c == ellipsis; });

  std::string available = wanted;
  std::erase_if(available, [&](char label) {
    return !has(factors.front().subscript, label) && !has(factors.back().subscript, label);
  });
  // Along the axes that `x` alone had, and was summed over, the gradient is the same everywhere.
  const bool was_summed = available != wanted || (open && !has(factors[0].subscript, ellipsis));
  Term gradient = contract(factors, available);
  if (was_summed) gradient = contract({gradient, {ones_like(x.value), x.subscript}}, wanted);
  if (broadcasts) gradient.value = unbroadcast(gradient.value, arranged(x, wanted).value);
  return arranged(gradient, x.subscript).value;
}

void einsum_gradient(GradientContext& g) {
  const Equation equation{g.attrs()};
  for (size_t i = 0; i < g.input_count(); ++i) {
    g.set(i, [&] {
      std::vector<Term> factors{{g.upstream(), equation.output}};
      if (g.input_count() == 2) factors.push_back({g.input(1 - i), equation.inputs[1 - i]});
      return operand_gradient({g.input(i), equation.inputs[i]}, factors);
    });
  }
}

}  // namespace

EinsumAxes::EinsumAxes(const NodeView& node) : inputs(node.input_count()) {
  const Equation equation{node.attrs()};
  require(equation.inputs.size() == node.input_count(), "the equation has {} operands, not {}",
          equation.inputs.size(), node.input_count());
  int widest = 0;
  bool unknown_ellipsis = false;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Shape& shape = node.shape(i);
    if (!shape.has_rank()) {
      unknown_ellipsis = unknown_ellipsis || has(equation.inputs[i], ellipsis);
      continue;
    }
    const int rest = axes_in_ellipsis(equation.inputs[i], shape);
    widest = std::max(widest, rest);
    inputs[i] = expand(equation.inputs[i], rest);
    for (int axis = 0; axis < shape.rank(); ++axis) note_size(sizes, inputs[i][axis], shape[axis]);
  }
  const bool open = has(equation.output, ellipsis);
  require(open || widest == 0 || node.attrs().get_or(sums_ellipsis, false),
          "the equation's output needs a \"...\" for the inputs' further axes");
  if (!open || !unknown_ellipsis) output = expand(equation.output, widest);
}

Shape EinsumAxes::shape_of(const Labels& labels) const {
  Shape shape;
  for (const Label label : labels) shape.push_back(sizes.contains(label) ? sizes.at(label) : any);
  return shape;
}

std::vector<OpDef> einsum_ops() {
  return {{"Einsum", Arity::at_least(1), einsum_shape, einsum_gradient}};
}

Output einsum(std::string_view equation, const std::vector<Output>& operands) {
  return add_op("Einsum", operands, {{"equation", std::string{equation}}});
}

}  // namespace actorflow
