// What all ways to open a model's file share.
#pragma once

#include <fuselet/fuselet.h>

#include <new>

#include "api/formats.h"
#include "base/budget.h"
#include "base/float_mode.h"
#include "graph/verifier.h"

namespace fuselet {

inline Module import_from(std::span<const std::byte> bytes, const LoadOptions& options) {
  const auto& [attachments, is_borrowed] = options.external_data;
  return import_model(std::make_shared<const MappedFile>(bytes, attachments, is_borrowed), {});
}

inline Module import_from(const std::filesystem::path& path, const LoadOptions& options) {
  require(options.external_data.bytes.empty(),
          "external data in memory needs a model that is loaded from bytes");
  return import_from(path, options.map_files);
}

/// Imports a module for `use`. `name` is what errors call the model.
template <class Source, class Use>
auto with_module(const Source& source, std::string_view name, const LoadOptions& options,
                 const Use& use) try {
  const auto budget = std::make_shared<Budget>(options.limits);
  const BudgetScope scope(budget);
  const FloatMode mode(false);
  Module module = import_from(source, options);
  if (module.refusal.empty()) verify(module);
  return use(std::move(module));
} catch (const Error& error) {
  fail("{}: {}", name, error.what());
} catch (const std::bad_alloc&) {
  fail("{}: out of memory", name);
}

}  // namespace fuselet
