// MediaPipe's .task files: ZIP archives of TFLite models, and of further such bundles.
#pragma once

#include <optional>
#include <string_view>

#include "graph/module.h"

namespace fuselet {

/// The model named `choice`, or the only one. Where there are several to choose from, the module
/// only lists them. Empty if the file is no bundle.
std::optional<Module> import_bundle(std::span<const std::byte> file, std::string_view choice);

}  // namespace fuselet
