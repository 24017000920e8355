// Builds a model in code. A mistake throws `Error` from the call that makes it, and leaves the
// builder as it was.
#pragma once

#include <fuselet/fuselet.h>
#include <fuselet/operations.h>

namespace fuselet {

class FUSELET_API GraphBuilder {
 public:
  /// Stands for a tensor of one builder.
  class Tensor {
   private:
    friend class GraphBuilder;
    const void* owner_ = nullptr;
    std::size_t number_ = 0;
  };

  GraphBuilder();
  GraphBuilder(GraphBuilder&&) noexcept;
  GraphBuilder& operator=(GraphBuilder&&) noexcept;
  GraphBuilder(const GraphBuilder&) = delete;
  GraphBuilder& operator=(const GraphBuilder&) = delete;
  ~GraphBuilder();

  /// An extent of -1 is open, and may differ from run to run.
  Tensor input(const std::string& name, const functions::Description& description);
  /// Copies `description.constant`.
  Tensor constant(const functions::Description& description);
  /// `output` is the result's quantisation, for quantised inputs.
  Tensor add(const functions::Operation& operation, const std::vector<Tensor>& inputs,
             const Quantization& output = {});
  void output(const std::string& name, Tensor tensor);

  [[nodiscard]] functions::Description describe(Tensor tensor) const;

  /// The builder can go on, and build again. `fast_math` is also on if every convolution and matrix
  /// product asks for it.
  [[nodiscard]] Model build(const LoadOptions& options = {}) const;

 private:
  struct State;
  [[nodiscard]] std::size_t number_of(Tensor tensor) const;
  [[nodiscard]] Tensor latest() const;

  std::unique_ptr<State> state_;
};

}  // namespace fuselet
