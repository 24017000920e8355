// `fuselet run`: one run, and its answer.
#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "commands.h"
#include "labels.h"
#include "outputs.h"
#include "report.h"

namespace fuselet::cli {
namespace {

/// The last extent that is not 1, since some classifiers end in [1, classes, 1, 1].
std::size_t class_count(const Shape& shape) {
  const auto found = std::find_if(shape.rbegin(), shape.rend(), [](auto n) { return n != 1; });
  return found == shape.rend() ? 1 : *found;
}

}  // namespace

void run(const ModelOptions& model_options, const RunOptions& options) {
  const Model model = load(model_options.path, model_options.load);
  const std::string& signature = model_options.signature;
  const auto inputs = read_inputs(model.inputs(signature), model_options.inputs, Missing::refuse);
  const auto labels = options.labels ? read_labels(*options.labels) : std::vector<std::string>();

  Session session = model.session();
  const auto outputs = session.run(views_of(inputs), {}, signature);
  if (options.output_folder) save_outputs(*options.output_folder, outputs);

  bool labelled = false;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Quantization& quantization = model.outputs(signature)[i].quantization;
    const auto fitted = fit_labels(labels, class_count(outputs[i].shape));
    if (fitted.empty()) {
      print_summary(outputs[i], quantization);
    } else {
      print_best_labels(outputs[i], quantization, fitted);
      labelled = true;
    }
  }
  if (model_options.print_plan) {
    print_plan(session.plan(), model_options.print_source);
  } else {
    note_fallbacks(session.plan());
  }
  if (options.labels && !labelled) {
    throw Error(fmt::format("{} has {} labels, but no output has that many classes",
                            *options.labels, labels.size()));
  }
}

}  // namespace fuselet::cli
