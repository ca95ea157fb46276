# What processes say to each other. docs/security.md tells how it is framed.
@0xe7b2c95d41a8f036;

using Cxx = import "/capnp/c++.capnp";
using Stored = import "actorflow.capnp";
$Cxx.namespace("actorflow::wire");

struct Hello {
  peerTimeoutMillis @0 :UInt64;  # the longest silence that the speaker puts up with
  usesTls @1 :Bool;
}

struct Payload {
  dtype @0 :UInt8;  # 0 for a tensor with no value
  shape @1 :Stored.Shape;
  size @2 :UInt64;  # of its bytes, as in schema/tensor_bytes.hpp
}

struct BulkField {
  name @0 :Text;
  isText @1 :Bool;  # a string, which travels as a scalar tensor
}

struct Message {
  kind @0 :UInt16;
  numbers @1 :List(UInt64);
  payloads @2 :List(Payload);  # the tensors, and then the values of the bulk fields
  fields @3 :List(Stored.Attr);
  bulkFields @4 :List(BulkField);
}
