#include "api/kept_state.h"

#include "api/state.h"

namespace fuselet {

void keep_state(Module& module, const std::map<std::string, std::string>& pairs) {
  if (pairs.empty()) return;
  for (EntryPoint& entry : module.entry_points) {
    // Signatures may share a function.
    Function function = module.functions[entry.function];
    for (const auto& [input_name, output_name] : pairs) {
      if (&entry != module.entry_points.data()) {
        // Other signatures leave it as it is.
        function.inputs.push_back(static_cast<LocalId>(function.locals.size()));
        function.outputs.push_back(function.inputs.back());
        function.locals.emplace_back();
        continue;
      }
      const auto from = static_cast<ptrdiff_t>(position_of(input_name, entry.inputs, "input"));
      const auto to = static_cast<ptrdiff_t>(position_of(output_name, entry.outputs, "output"));
      const TensorInfo& input = module.state.emplace_back(entry.inputs[from]);
      require(input.has_rank, "the state \"{}\" has no rank; give it a shape in input_shapes",
              input.name);
      require(input.quantization == entry.outputs[to].quantization,
              "the output \"{}\" is not quantised as the state \"{}\" is", output_name, input.name);
      std::rotate(function.inputs.begin() + from, function.inputs.begin() + from + 1,
                  function.inputs.end());
      std::rotate(function.outputs.begin() + to, function.outputs.begin() + to + 1,
                  function.outputs.end());
      entry.inputs.erase(entry.inputs.begin() + from);
      entry.outputs.erase(entry.outputs.begin() + to);
    }
    entry.function = module.functions.size();
    module.functions.push_back(std::move(function));
  }
}

}  // namespace fuselet
