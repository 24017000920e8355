// Checks the types of an operation's operands against the forms in its rule.
#include <charconv>
#include <optional>

#include "nnapi/table.h"

namespace fuselet::nnapi {
namespace {

/// A letter for each of `count` operands, if the list allows that many.
std::optional<std::string> spelled_out(std::string_view list, size_t count) {
  std::string letters;
  for (const char* at = list.data(); at != list.data() + list.size();) {
    size_t repeats = 0;
    if (const char* end = std::from_chars(at, list.data() + list.size(), repeats).ptr; end != at) {
      letters.append(repeats - 1, letters.back());
      at = end;
      continue;
    }
    const char letter = *at++;
    if (letter == '|' && letters.size() == count) break;
    if (letter == '*') {
      const size_t others = letters.size() + (list.data() + list.size() - at);
      letters.append(count - std::min(count, others), letters.back());
    } else if (letter != '|') {
      letters += letter;
    }
  }
  return letters.size() == count ? std::optional(letters) : std::nullopt;
}

bool stands_for(char letter, char main, char actual) {
  const bool floats = main == 'F' || main == 'H';
  const char scalar = main == 'H' ? 'h' : 'f';
  const auto is_one_of = [&](std::string_view all) { return all.find(actual) != all.npos; };
  // clang-format off
  switch (letter) {
    case 'T': case '=': return actual == main;
    case 'r': return actual == scalar;
    case 's': return actual == (floats ? scalar : 'i');
    case 'w': return actual == main || (!floats && actual == 'P');
    case 'c': return actual == (floats ? main : 'I');
    case 'x': return actual == (floats ? main : 'V');
    case 'a': return actual == (floats ? main : 'W');
    case 'G': return is_one_of("FH");
    case 'Q': return is_one_of("US");
    case 'N': return is_one_of("FHIU");
    case 'A': return actual != 'M';
    default: return actual == letter;
  }
  // clang-format on
}

}  // namespace

void check_form(const Network& network, const OperationEntry& operation) {
  const Rule& rule = *operation.rule;
  const size_t inputs = operation.inputs.size();
  const auto type = [&](size_t i) -> const OperandType& {
    return network.operands[i < inputs ? operation.inputs[i] : operation.outputs[i - inputs]].type;
  };
  const auto described = [&](size_t i) {
    return text("{} {} is {}", i < inputs ? "input" : "output", i < inputs ? i : i - inputs,
                type(i));
  };
  const auto check_details = [&](const std::string& letters) {
    const size_t first = letters.find('T');
    for (size_t i = 0; i < letters.size(); ++i) {
      require(letters[i] != '=' || !type(i).is_quantized() ||
                  type(i).quantization == type(first).quantization,
              "{}: {}, but must be quantised as input {} is", operation.label, described(i), first);
      require(letters[i] != 'T' || i >= inputs || rule.most_axes == 0 ||
                  type(i).shape.size() <= rule.most_axes,
              "{}: {}, but can have at most {} dimensions", operation.label, described(i),
              rule.most_axes);
    }
  };

  std::optional<size_t> farthest;
  for (size_t begin = 0, end = 0; begin < rule.forms.size(); begin = end + 1) {
    end = std::min(rule.forms.find(' ', begin), rule.forms.size());
    const size_t arrow = rule.forms.find('>', begin);
    const auto taken = spelled_out(rule.forms.substr(begin, arrow - begin), inputs);
    const auto given =
        spelled_out(rule.forms.substr(arrow + 1, end - arrow - 1), operation.outputs.size());
    if (!taken || !given) continue;
    const std::string letters = *taken + *given;
    for (const char main : rule.types) {
      size_t i = 0;
      while (i < letters.size() && stands_for(letters[i], main, type(i).kind().letter)) ++i;
      if (i == letters.size()) return check_details(letters);
      farthest = std::max(farthest.value_or(0), i);
    }
  }
  require(farthest.has_value(), "{}: it cannot have {} inputs and {} outputs", operation.label,
          inputs, operation.outputs.size());
  fail("{}: {}, which it does not take there", operation.label, described(*farthest));
}

}  // namespace fuselet::nnapi
