// The drawings of the report, as SVG. The page's style sheet colours them.
#pragma once

#include "report/profile.h"
#include "report/roofs.h"
#include "report/text.h"

namespace fuselet::cli {

/// The height in pixels of one step's line in the table that stands beside the graph.
inline constexpr int line_height = 24;

/// Escapes `text` for use as the content of an HTML element or attribute.
std::string escaped(std::string_view text);

/// Returns the CSS class that colours a step: "product", "other" or "fallback".
std::string_view kind_of(const PlanStep& step);

/// Draws a dot for each step, with a line from each step that it reads.
std::string draw_graph(const Profile& profile);
std::string draw_roofline(const Profile& profile, const Roofs& roofs);
std::string draw_arena(const Profile& profile, Blocks blocks);

}  // namespace fuselet::cli
