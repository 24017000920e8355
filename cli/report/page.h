// `fuselet bench --report`: one page that needs no script and no other file.
#pragma once

#include "report/profile.h"
#include "report/roofs.h"

namespace fuselet::cli {

struct Page {
  std::string path;
  LoadOptions options;
  ModelInfo info;
  Profile profile;
  Roofs roofs;
  double latency_ms = 0;
  double load_ms = 0;
  /// These two are sums over the first run and the timed ones.
  double planning_ms = 0;
  double binding_ms = 0;
};

std::string to_html(const Page& page);

}  // namespace fuselet::cli
