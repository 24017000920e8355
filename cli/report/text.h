// Plans and outputs as text for people to read.
#pragma once

#include <fuselet/fuselet.h>

#include <span>
#include <string>
#include <vector>

#include "report/plan.h"

namespace fuselet::cli {

/// Says how many steps fell back to another backend, if any did.
void note_fallbacks(std::span<const PlanStep> plan);

/// Formats a size in the largest unit that suits it, such as "3.2 MiB".
std::string in_units(std::int64_t bytes);

/// Which arena: the host's, or the device's.
using Blocks = std::vector<ArenaBlock> PlanStep::*;
/// The size of the arena that holds the steps' blocks.
std::int64_t arena_bytes(std::span<const PlanStep> plan, Blocks blocks = &PlanStep::blocks);
std::int64_t device_weight_bytes(std::span<const PlanStep> plan);
std::int64_t multiply_adds(std::span<const PlanStep> plan);

/// Returns the positions of the five highest scores, with the best first.
std::vector<std::size_t> best_of(std::span<const double> scores);

/// Shortens "name (Operator)" for people. TFLite's converter joins the names of all that it fused
/// with semicolons, and only the first of those stays. A name that is still long loses its middle.
std::string brief_node(std::string_view node);

/// The step's nodes in that form, with " + " between them.
std::string brief_nodes(const PlanStep& step);

void print_plan(const Plan& plan, bool with_source);

/// Prints an output's range, its mean and its first few values.
void print_summary(const TensorView& output, const Quantization& quantization);

/// Prints the five best labels for each row of the output. A row has a score for every label.
void print_best_labels(const TensorView& output, const Quantization& quantization,
                       std::span<const std::string> labels);

}  // namespace fuselet::cli
