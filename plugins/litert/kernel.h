// One part of the host's subgraph, loaded as a model.
#pragma once

#include "common/settings.h"
#include "litert/writer.h"

namespace fuselet::plugin::litert {

class Kernel {
 public:
  Kernel(Settings settings, Subgraph part)
      : settings_(std::move(settings)), part_(std::move(part)) {}

  /// Gives the host's outputs their shapes, or leaves that to each run if they depend on the data.
  void prepare(Context& context);
  void invoke(Context& context);

 private:
  /// Reads the inputs' shapes, and loads the model if there is none yet that takes them.
  void follow_host(const Context& context);

  Settings settings_;
  Subgraph part_;
  /// The host's count of threads when the model was loaded.
  int host_threads_ = 0;
  std::optional<Model> model_;
  std::optional<Session> session_;
  std::vector<TensorView> inputs_;
  /// For the shapes in `inputs_`, once they have been asked for.
  std::optional<std::optional<std::vector<Shape>>> output_shapes_;
};

}  // namespace fuselet::plugin::litert
