// The ops that join the pieces of a partitioned step. The executor runs them itself.
#include "ops/placement/transfers.hpp"
#include "ops/families/family.hpp"

namespace actorflow {
namespace {

void send_shape(ShapeContext& c) {
  c.attrs().get<int64_t>(transfer::channel);
  c.attrs().get<int64_t>(transfer::destination);
  require(c.input_count() <= 1, "it sends one tensor at most");
  if (c.input_count() == 1) require_dtype(c.dtype(0), domain::all);
}

void receive_shape(ShapeContext& c) {
  c.attrs().get<int64_t>(transfer::channel);
  c.output(require_dtype(c.attrs().get<DType>("dtype"), domain::all),
           c.attrs().get<Shape>("shape"));
}

}  // namespace

std::vector<OpDef> transfer_ops() {
  return {
      {transfer::send,
       Arity::at_least(0),
       send_shape,
       no_gradient,
       Effect::writes,
       {.takes_dead = true}},
      {transfer::receive,
       0,
       receive_shape,
       no_gradient,
       Effect::local,
       {.takes_dead = true, .gives_dead = true}},
      {transfer::commit, 0, [](ShapeContext&) {}, no_gradient, Effect::commits},
  };
}

}  // namespace actorflow
