// Plans and outputs as text for people to read.
#pragma once

#include <fuselet/fuselet.h>

#include <span>
#include <string>
#include <vector>

namespace fuselet::cli {

/// Says how many steps fell back to another backend, if any did.
void note_fallbacks(std::span<const PlanStep> plan);

/// Such as "3.2 MiB".
std::string in_units(std::int64_t bytes);

/// The size of the arena that holds the steps' blocks.
std::int64_t arena_bytes(std::span<const PlanStep> plan);
std::int64_t multiply_adds(std::span<const PlanStep> plan);

/// The positions of the five highest scores, from the best.
std::vector<std::size_t> best_of(std::span<const double> scores);

void print_plan(std::span<const PlanStep> plan, bool with_source);

/// The range, the mean and the first few values.
void print_summary(const TensorView& output, const Quantization& quantization);

/// The five best labels of each row of `labels.size()` scores.
void print_best_labels(const TensorView& output, const Quantization& quantization,
                       std::span<const std::string> labels);

}  // namespace fuselet::cli
