// Loading and running models.
#pragma once

#include <fuselet/descriptions.h>
#include <fuselet/error.h>
#include <fuselet/frames.h>
#include <fuselet/limits.h>
#include <fuselet/tensor.h>

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace fuselet {

/// Weights in the caller's memory, for a model that is loaded from bytes.
struct ExternalData {
  /// By the name that the model uses: the location of an ONNX tensor's external data, or the group
  /// of a TFLite tensor's external buffer.
  std::map<std::string, std::span<const std::byte>> bytes{};
  /// Borrowed memory must stay as it is while the model lives. Otherwise the model takes a private
  /// copy, as it does of a file.
  bool is_borrowed = false;
};

struct LoadOptions {
  /// "cpu", "opencl", or "reference" for the plain loops that the others are tested against.
  std::string backend = "cpu";
  /// Threads for each session, the caller's included. 0 means the cores that the process may use.
  int threads = 0;
  /// Makes a step that would fall back to another backend an error.
  bool strict = false;
  /// Lets a backend multiply in fp16 or bf16, with fp32 sums, where it has kernels for that, and
  /// convolve with a large window through the FFT, which spreads errors beyond the window.
  bool fast_math = false;
  /// For "opencl": a position in `devices()`, such as "0", or part of a name. By default the first
  /// GPU, or else the first device.
  std::string device{};
  /// For "opencl": times other tilings for each plan that is made, which is slow, and stores the
  /// best for all later loads.
  bool tune = false;
  /// Names from `ModelInfo::tensors` that the main graph gives after its own outputs. Nothing fuses
  /// across them.
  std::vector<std::string> extra_outputs{};
  /// By an input's name, a shape in place of the file's, with -1 for an extent that may vary. That
  /// works as far as the model's operators assume no other.
  std::map<std::string, Shape> input_shapes{};
  Limits limits{};
  /// For read-only storage: maps the model's files in place of taking private copies. That loads
  /// sooner and needs no room, but the files must then stay as they are while the model lives.
  bool map_files = false;
  /// By an input's name, the output that is its next value. Each session keeps these pairs itself,
  /// from zeros, and they are no longer among the model's inputs and outputs.
  std::map<std::string, std::string> state{};
  ExternalData external_data{};
  /// For the random operators that have no seed in the file. With one, every run draws the same
  /// numbers, on any backend and thread count. Otherwise each run draws afresh.
  std::optional<std::uint64_t> seed{};
  /// By name, the inputs that a run takes as a `Frame`. Converting that is the model's first step.
  std::map<std::string, FrameOptions> frames{};
  /// A folder in which the CPU's packed weights are stored, for later loads to map and for
  /// processes to share. It may be deleted at any time.
  std::filesystem::path cache{};
  /// Lets convolutions and matrix products multiply and add in fp16, on the Arm cores and GPUs that
  /// are twice as fast at that. No operand and no partial sum may then be beyond 65,504.
  bool half_precision = false;
  /// For "opencl": a `cl_context` of the caller's to work in. `device` then chooses among its
  /// devices.
  void* opencl_context = nullptr;
};

/// Memory of the caller's that a run writes an output to. If it is also an input's memory, the run
/// updates that in place, and touches only the part that changes where it can.
struct OutputBuffer {
  /// A buffer without a name is taken by its position.
  std::string name{};
  void* data = nullptr;
  std::size_t bytes = 0;
  /// For "opencl", in place of `data`: a buffer to write the output to. With `stays_on_device`
  /// instead, the run provides one, which is the caller's for as long as it keeps a copy.
  DeviceBuffer device_buffer{};
  bool stays_on_device = false;
};

/// Returns the caller's memory for the output at `index`, once a run knows its type and shape.
using OutputAllocator = std::function<void*(std::size_t index, DataType dtype, const Shape& shape)>;

/// One caller's memory, threads and variables. Use it from one thread at a time.
/// It keeps its model alive.
class FUSELET_API Session {
 public:
  struct State;
  explicit Session(std::unique_ptr<State> state);
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  /// Runs the model, and returns every output in the file's order with its actual shape.
  /// An output without a buffer lies in the session's memory, and is valid until the next run.
  /// With a `signature`, it runs that one, with its own names for the tensors.
  std::span<const TensorView> run(std::span<const TensorView> inputs,
                                  std::span<const OutputBuffer> outputs = {},
                                  std::string_view signature = {});

  /// As `run`, for a caller that cannot know the outputs' sizes. A run that succeeds has called
  /// `allocate` once for each output, on the caller's thread.
  void run_into(std::span<const TensorView> inputs, const OutputAllocator& allocate,
                std::string_view signature = {});

  /// Gives the caller the memory in which an output of the latest run lies, so that it outlasts the
  /// next run without a copy. Null if the output has no memory of its own there.
  [[nodiscard]] std::shared_ptr<void> take_output(std::size_t index);

  /// The steps of the latest run. Empty before the first.
  [[nodiscard]] std::vector<PlanStep> plan() const;

  /// What the latest run spent on planning and binding.
  [[nodiscard]] Preparation preparation() const;

  /// Whether later runs time each step, for `plan()` to report. Off at first.
  void set_profiling(bool on);

  /// Returns the model's variables and recurrent state to their initial values.
  void reset();

  // A run that these stop, in planning or between two steps or turns of a loop, throws `Stopped`.
  // As after any error, the variables keep their values and the session still works.

  /// For each later run. Zero, as at first, means none.
  void set_timeout(std::chrono::duration<double> timeout);
  /// A long run asks it about every 50 ms, on the caller's thread. It must not use the session.
  void set_stop_condition(std::function<bool()> should_stop);
  /// Stops the run in progress, if there is one. Any thread may call it.
  void cancel();

 private:
  std::unique_ptr<State> state_;
};

/// A loaded model. Copies share it, and any number of threads may use it at once.
class FUSELET_API Model {
 public:
  struct State;
  explicit Model(std::shared_ptr<const State> state);

  /// The names of a TFLite file's signatures: ways into the model that share its variables.
  [[nodiscard]] std::vector<std::string> signatures() const;

  /// Those of a signature, or by default those of the file's main graph.
  [[nodiscard]] const std::vector<TensorInfo>& inputs(std::string_view signature = {}) const;
  [[nodiscard]] const std::vector<TensorInfo>& outputs(std::string_view signature = {}) const;

  /// An ONNX file's inputs that have a default. A run may give any of them, by its name.
  [[nodiscard]] const std::vector<TensorInfo>& optional_inputs() const;

  /// The steps that a run takes for these input shapes. An input that is left out has its declared
  /// shape, with 1 for each open extent.
  [[nodiscard]] std::vector<PlanStep> plan(const std::map<std::string, Shape>& shapes = {},
                                           std::string_view signature = {}) const;

  /// The outputs' shapes for such input shapes, unless they depend on the inputs' elements.
  [[nodiscard]] std::optional<std::vector<Shape>> output_shapes(
      const std::map<std::string, Shape>& shapes = {}, std::string_view signature = {}) const;

  [[nodiscard]] Session session() const;

  [[nodiscard]] ModelInfo info() const;

  /// The file's content. Empty if the model was built in code, or has weights in other files.
  [[nodiscard]] std::span<const std::byte> bytes() const;

 private:
  std::shared_ptr<const State> state_;
};

/// Loads a TFLite or ONNX file, which is told apart by its content. Once this returns, the
/// model's files may be replaced or deleted. The path may lead into a MediaPipe bundle, as
/// "face.task/face_detector.tflite" does.
FUSELET_API Model load(const std::filesystem::path& path, const LoadOptions& options = {});

/// Loads a model from a copy of `bytes`.
FUSELET_API Model load(std::span<const std::byte> bytes, const LoadOptions& options = {});

/// Describes a file without planning a run, so also one that needs what Fuselet lacks.
FUSELET_API ModelInfo inspect(const std::filesystem::path& path, const Limits& limits = {});
FUSELET_API ModelInfo inspect(std::span<const std::byte> bytes, const Limits& limits = {});

/// For each node of the main graph, in the file's order: why it cannot run, or nothing if it can.
/// What follows a refused node, or one whose shapes depend on the data, is checked only as far as
/// that needs no shapes. Throws if the model has a fault that belongs to no node.
FUSELET_API std::vector<std::string> node_refusals(std::span<const std::byte> bytes,
                                                   const LoadOptions& options = {});

/// The OpenCL devices that can run a model. Empty if no driver is installed.
FUSELET_API std::vector<DeviceInfo> devices();

/// The library's version, as "major.minor.patch".
FUSELET_API std::string_view version();

/// The instruction-set tier that the CPU backend uses here, after the cap in `FUSELET_ISA`.
FUSELET_API std::string_view cpu_tier();

}  // namespace fuselet
