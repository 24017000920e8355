// What the command prints for people: results on standard output, notes on standard error.
#pragma once

#include <fuselet/fuselet.h>

#include <span>
#include <string>
#include <string_view>

namespace fuselet::cli {

/// `text` with control characters spelled out, so that a model's names cannot drive a terminal.
std::string printable(std::string_view text);

void note(std::string_view message);

/// Says how many steps fell back to another backend, if any did.
void note_fallbacks(std::span<const PlanStep> plan);

void print_plan(std::span<const PlanStep> plan, bool with_source);

/// The range, the mean and the first few values.
void print_summary(const TensorView& output, const Quantization& quantization);

/// The five best labels of each row of `labels.size()` scores.
void print_best_labels(const TensorView& output, const Quantization& quantization,
                       std::span<const std::string> labels);

}  // namespace fuselet::cli
