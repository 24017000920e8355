// A seeded pass without libFuzzer: fuzz_NAME -runs=N FOLDER mutates the folder's files in turn.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <random>
#include <vector>

#include "fuzzer.h"

namespace {

using Bytes = std::vector<std::uint8_t>;

void mutate(Bytes& bytes, std::minstd_rand& random) {
  const std::size_t size = bytes.size();
  if (LLVMFuzzerCustomMutator != nullptr) {
    bytes.resize(2 * size + 256);
    bytes.resize(LLVMFuzzerCustomMutator(bytes.data(), size, bytes.size(), random()));
  } else if (random() % 16 == 0) {
    bytes.resize(random() % size);
  } else {
    for (auto left = random() % 3 + 1; left > 0; --left)
      bytes[random() % size] =
          static_cast<std::uint8_t>(random() % 2 == 0 ? random() : random() % 8);
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  std::vector<std::filesystem::path> files(std::filesystem::directory_iterator(argv[2]), {});
  std::ranges::sort(files);
  const int runs = std::stoi(std::string(argv[1]).substr(sizeof("-runs")));
  std::minstd_rand random(1);
  // For whoever has to look into a crash or a hang.
  const int latest = open("latest-input", O_WRONLY | O_CREAT, 0644);
  for (int run = 0; run < runs; ++run) {
    std::ifstream file(files.at(run % files.size()), std::ios::binary);
    Bytes bytes(std::istreambuf_iterator<char>(file), {});
    if (!bytes.empty()) mutate(bytes, random);
    if (pwrite(latest, bytes.data(), bytes.size(), 0) < 0 ||
        ftruncate(latest, std::ssize(bytes)) < 0)
      return 1;
    alarm(60);
    LLVMFuzzerTestOneInput(bytes.data(), bytes.size());
  }
  std::cout << "Done " << runs << " runs\n";
}
