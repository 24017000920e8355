// What the files of a Hugging Face folder state about the model in it.
#pragma once

#include "commands/commands.h"

namespace fuselet::cli {

/// Finds the model if the path is a folder. Then it takes what the flags leave open from the
/// `config.json` and `preprocessor_config.json` beside it, or beside its folder `onnx`.
void read_model_folder(ModelOptions& options);

}  // namespace fuselet::cli
