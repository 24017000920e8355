// The gates of recurrent cells, which stay in registers from the sums to the state.
#include "kernels/families.h"
#include "kernels/simd/math.h"

namespace fuselet::kernels::FUSELET_TIER {
namespace {

void lstm_gates(const Gates& args) {
  const Gates gates = args;
  for_vectors<lanes>(gates.units, [&](Index at, Index count) FUSELET_LAMBDA {
    const auto sum = [&](Index gate) FUSELET_LAMBDA {
      const Index offset = (gate * gates.units + at) * 4;
      return load_words(gates.from_hidden + offset, count) +
             load_words(gates.from_input + offset, count);
    };
    const F32 cell =
        sigmoid(sum(3)) * load_words(gates.state + at * 4, count) + sigmoid(sum(2)) * tanh(sum(0));
    store_words(gates.state + at * 4, cell, count);
    store_words(gates.hidden + at * 4, sigmoid(sum(1)) * tanh(cell), count);
  });
}

void bytes_times_int16(const std::int8_t* matrix, Index rows, const std::int16_t* vector,
                       Index depth, std::int32_t* sums) {
  for (Index row = 0; row < rows; ++row, matrix += depth) {
    std::uint32_t sum = 0;
    for (Index i = 0; i < depth; ++i)
      sum += static_cast<std::uint32_t>(std::int16_t{matrix[i]} * vector[i]);
    sums[row] = static_cast<std::int32_t>(sum);
  }
}

void gru_gates(const Gates& args) {
  const Gates gates = args;
  for_vectors<lanes>(gates.units, [&](Index at, Index count) FUSELET_LAMBDA {
    const auto part = [&](const Byte* sums, Index gate) FUSELET_LAMBDA {
      return load_words(sums + (gate * gates.units + at) * 4, count);
    };
    const F32 update = sigmoid(part(gates.from_hidden, 0) + part(gates.from_input, 0));
    const F32 reset = sigmoid(part(gates.from_hidden, 1) + part(gates.from_input, 1));
    const F32 candidate = tanh(part(gates.from_hidden, 2) * reset + part(gates.from_input, 2));
    const F32 hidden = (1 - update) * candidate + update * load_words(gates.state + at * 4, count);
    store_words(gates.state + at * 4, hidden, count);
    store_words(gates.hidden + at * 4, hidden, count);
  });
}

}  // namespace

void add_gates(Kernels& table) {
  table.lstm_gates = lstm_gates;
  table.gru_gates = gru_gates;
  table.bytes_times_int16 = bytes_times_int16;
}

}  // namespace fuselet::kernels::FUSELET_TIER
