// Writes docs/operators.md from the importers' tables, to the path that it is given.
#include <fstream>
#include <map>
#include <set>

#include "import/onnx/table.h"
#include "import/tflite/importer.h"

namespace fuselet {
namespace {

using Names = std::set<std::string>;

std::string section(std::string_view title, const Names& names) {
  constexpr size_t width = 100;
  std::string page = text("\n### {} ({})\n", title, names.size());
  size_t column = width;
  for (const std::string& name : names) {
    const std::string word = text("`{}`", name);
    const bool wraps = column + 1 + word.size() > width;
    page += (wraps ? '\n' : ' ') + word;
    column = (wraps ? 0 : column + 1) + word.size();
  }
  return page + '\n';
}

std::string tflite_part() {
  constexpr std::string_view custom_prefix = "CUSTOM:";
  const TfliteOperators operators = tflite_operators();
  Names builtin;
  Names custom;
  for (const std::string& name : operators.accepted) {
    if (name.starts_with(custom_prefix)) {
      custom.insert(name.substr(custom_prefix.size()));
    } else {
      builtin.insert(name);
    }
  }
  return "\n## TFLite\n\n[tflite.md](tflite.md) has the quantisation schemes, and the variants "
         "that "
         "stay out.\n" +
         section("Builtin operators", builtin) + section("Custom operators", custom) +
         section("Refused builtin operators", {operators.refused.begin(), operators.refused.end()});
}

std::string onnx_part() {
  std::map<std::string_view, Names> domains;
  for (const onnx::Rule& rule : onnx::all_rules()) domains[rule.domain].emplace(rule.name);
  std::string page =
      text("\n## ONNX\n\nOpsets {} to {}.\n", onnx::oldest_opset, onnx::newest_opset);
  for (const auto& [domain, names] : domains) {
    page += section(domain.empty() ? "Standard operators" : text("`{}`", domain), names);
  }
  return page;
}

}  // namespace
}  // namespace fuselet

int main(int argc, char** argv) try {
  if (argc != 2) return 2;
  std::ofstream page(argv[1]);
  page << "# Operators\n\n"
          "`make docs` writes this page from the importers' tables. A model that uses other "
          "operators is refused\nat load, with a list of all of them.\n"
       << fuselet::tflite_part() << fuselet::onnx_part() << std::flush;
  return page ? 0 : 1;
} catch (const std::exception&) {
  return 1;
}
