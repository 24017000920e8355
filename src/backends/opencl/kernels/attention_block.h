// The queries of one head that a work-group takes, and the online softmax over their keys.
#pragma once

#include "backends/opencl/kernels/team.h"
#include "ops/sequence/attention.h"

namespace fuselet::opencl {

class AttentionBlock {
 public:
  /// It sets the kernel's number of groups. The keys come in chunks of `chunk_keys`.
  AttentionBlock(Writer& writer, int64_t rows, int64_t chunk_keys);

  /// Rows count within the block.
  Spot query(const Index& row, const Index& feature);
  /// Of `in.keys` or `in.values`.
  Spot token(Value x, const Index& key, const Index& feature);

  /// The chunks that some query sees are those from `first_chunk` on, while they start before the
  /// end.
  [[nodiscard]] Guard has_chunk(const Index& chunk) const;
  void for_chunks(FunctionRef<void(const Index& chunk)> body);

  /// One query's softmax so far.
  struct Row {
    Index query;
    Scalar first_key;
    Scalar end_key;
    /// Variables. The total is that of this work-item's keys alone.
    Scalar highest;
    Scalar total;
  };
  Row start(const Index& row);

  /// From a query's product with a key. A hidden key has minus infinity.
  Scalar score(const Row& row, const Index& key, const Scalar& dot);

  /// Takes in the highest scores of a chunk, which `sharers` have among them. Returns for each row
  /// the factor that its earlier sums need.
  std::vector<Scalar> raise(std::span<const Row> rows, std::span<const Scalar> highest,
                            const Neighbours& sharers);
  /// Adds a score's weight to the total, and returns that weight.
  Scalar weigh(const Row& row, const Scalar& score);

  /// Completes the totals, and returns each row's.
  std::vector<Scalar> finish_totals(std::span<const Row> rows, const Neighbours& sharers);
  /// An element of the result, from its sum and the total of its row.
  [[nodiscard]] std::string result(const Scalar& sum, const Scalar& total) const;
  /// Stores neighbouring features, where those exist.
  void finish(const Index& row, const Index& feature, std::span<const Scalar> results);

  const AttentionInputs in;
  Index first_chunk;

 private:
  Scalar bound(Value bounds, const Index& query, Extent otherwise);
  [[nodiscard]] std::string exponential(const std::string& x) const;

  Writer& writer_;
  Code& code_;
  const Attention& op_;
  int64_t chunk_keys_;
  Index batch_;
  Index head_;
  Index top_;
  /// No query of the block sees a key from this one on.
  Scalar end_key_;
};

}  // namespace fuselet::opencl
