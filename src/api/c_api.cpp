#include <fuselet/decoder.h>
#include "api/c_calls.h"

// These names are the C interface's.
struct fuselet_model {
  fuselet::Model model;
};

struct fuselet_decoder {
  fuselet::Decoder decoder;
};

struct fuselet_session {
  fuselet::Session session;
  std::span<const fuselet::TensorView> outputs{};
  // Kept between runs for their capacity.
  std::vector<fuselet::TensorView> inputs{};
  std::vector<fuselet::OutputBuffer> buffers{};
  std::vector<fuselet::Frame> frames{};
  /// By the position of an input.
  std::map<size_t, std::vector<int64_t>> strides{};
  /// By the position among a run's inputs, and among its buffers.
  std::map<size_t, fuselet::DeviceBuffer> device_inputs{};
  std::map<size_t, fuselet::DeviceBuffer> device_outputs{};
};

namespace fuselet::c {
namespace {

static_assert(FUSELET_FLOAT32 == static_cast<int>(DataType::float32) &&
              FUSELET_BFLOAT16 == static_cast<int>(DataType::bfloat16));

template <class T>
const T& element(std::span<const T> all, size_t index, std::string_view kind) {
  expect(index < all.size(), "there is no {} {}, but only {}", kind, index, all.size());
  return all[index];
}

template <class Tensor>
fuselet_tensor view_of(const Tensor& tensor, const void* data) {
  return {tensor.name.c_str(), static_cast<int32_t>(tensor.dtype), tensor.shape.size(),
          tensor.shape.data(), data};
}

void describe(const TensorInfo& info, fuselet_tensor* tensor, fuselet_quantization* quantization) {
  *present(tensor, "tensor") = view_of(info, nullptr);
  const auto& [scales, zero_points, axis] = info.quantization;
  if (quantization != nullptr)
    *quantization = {scales.size(), scales.data(), zero_points.data(), axis};
}

fuselet_metadata metadata_of(const TensorInfo& tensor) {
  const auto& [mean, deviation] = tensor.scaling;
  return {tensor.meaning.c_str(),
          tensor.description.c_str(),
          mean.size(),
          deviation.size(),
          mean.data(),
          deviation.data(),
          tensor.is_bgr ? 1 : 0,
          tensor.sample_rate,
          tensor.labels.size()};
}

DeviceBuffer shared_buffer(void* handle) {
  return handle != nullptr ? DeviceBuffer::of_handle(handle) : DeviceBuffer();
}

DeviceBuffer buffer_at(const std::map<size_t, DeviceBuffer>& buffers, size_t position) {
  return buffers.contains(position) ? buffers.at(position) : DeviceBuffer();
}

template <class Source>
void load_into(fuselet_model** model, const Source& source, const fuselet_options* options) {
  *present(model, "model") = nullptr;
  *model = new fuselet_model{load(source(), options != nullptr ? options->options : LoadOptions{})};
}

}  // namespace

void take_input(const fuselet_tensor& given, TensorView& view) {
  constexpr size_t most_axes = 64;
  expect(given.dtype >= 0 && given.dtype <= FUSELET_BFLOAT16, "there is no type {}", given.dtype);
  expect(given.rank <= most_axes, "rank {} is past the limit of {}", given.rank, most_axes);
  expect(given.rank == 0 || given.shape != nullptr, "an input's shape is null");
  view.name = given.name != nullptr ? given.name : "";
  view.dtype = static_cast<DataType>(given.dtype);
  view.shape.assign(given.shape, given.shape + given.rank);
  view.data = given.data;
}

extern "C" {
#pragma GCC visibility push(default)

const char* fuselet_version() { return version().data(); }
const char* fuselet_error_message() { return latest_message; }

fuselet_status fuselet_options_create(fuselet_options** options) {
  return guarded([&] {
    *present(options, "options") = nullptr;
    *options = new fuselet_options;
  });
}
fuselet_status fuselet_options_set_backend(fuselet_options* options, const char* backend) {
  return guarded(
      [&] { present(options, "options")->options.backend = present(backend, "backend"); });
}
fuselet_status fuselet_options_set_device(fuselet_options* options, const char* device) {
  return guarded([&] { present(options, "options")->options.device = present(device, "device"); });
}
fuselet_status fuselet_options_set_threads(fuselet_options* options, int32_t threads) {
  return guarded([&] { present(options, "options")->options.threads = threads; });
}
fuselet_status fuselet_options_set_strict(fuselet_options* options, int32_t on) {
  return guarded([&] { present(options, "options")->options.strict = on != 0; });
}
fuselet_status fuselet_options_set_fast_math(fuselet_options* options, int32_t on) {
  return guarded([&] { present(options, "options")->options.fast_math = on != 0; });
}
fuselet_status fuselet_options_set_half_precision(fuselet_options* options, int32_t on) {
  return guarded([&] { present(options, "options")->options.half_precision = on != 0; });
}
fuselet_status fuselet_options_set_opencl_context(fuselet_options* options, void* context) {
  return guarded([&] { present(options, "options")->options.opencl_context = context; });
}
fuselet_status fuselet_options_set_cache(fuselet_options* options, const char* folder) {
  return guarded([&] { present(options, "options")->options.cache = present(folder, "folder"); });
}

fuselet_status fuselet_options_set_seed(fuselet_options* options, uint64_t seed) {
  return guarded([&] { present(options, "options")->options.seed = seed; });
}

fuselet_status fuselet_options_set_map_files(fuselet_options* options, int32_t on) {
  return guarded([&] { present(options, "options")->options.map_files = on != 0; });
}
fuselet_status fuselet_options_add_state(fuselet_options* options, const char* input,
                                         const char* output) {
  return guarded([&] {
    present(options, "options")->options.state[present(input, "input")] = present(output, "output");
  });
}
fuselet_status fuselet_options_set_limit(fuselet_options* options, const char* name,
                                         int64_t value) {
  return guarded(
      [&] { present(options, "options")->options.limits.set(present(name, "name"), value); });
}
void fuselet_options_free(fuselet_options* options) { delete options; }

fuselet_status fuselet_model_load(const char* path, const fuselet_options* options,
                                  fuselet_model** model) {
  return guarded([&] {
    load_into(model, [&] { return std::filesystem::path(present(path, "path")); }, options);
  });
}
fuselet_status fuselet_model_load_bytes(const void* bytes, size_t size,
                                        const fuselet_options* options, fuselet_model** model) {
  const auto source = [&] {
    return std::span(static_cast<const std::byte*>(present(bytes, "bytes")), size);
  };
  return guarded([&] { load_into(model, source, options); });
}
size_t fuselet_model_input_count(const fuselet_model* model) {
  return model != nullptr ? model->model.inputs().size() : 0;
}
size_t fuselet_model_output_count(const fuselet_model* model) {
  return model != nullptr ? model->model.outputs().size() : 0;
}
fuselet_status fuselet_model_input(const fuselet_model* model, size_t index, fuselet_tensor* tensor,
                                   fuselet_quantization* quantization) {
  return guarded([&] {
    describe(element<TensorInfo>(present(model, "model")->model.inputs(), index, "input"), tensor,
             quantization);
  });
}
fuselet_status fuselet_model_output(const fuselet_model* model, size_t index,
                                    fuselet_tensor* tensor, fuselet_quantization* quantization) {
  return guarded([&] {
    describe(element<TensorInfo>(present(model, "model")->model.outputs(), index, "output"), tensor,
             quantization);
  });
}
fuselet_status fuselet_model_input_metadata(const fuselet_model* model, size_t index,
                                            fuselet_metadata* metadata) {
  return guarded([&] {
    *present(metadata, "metadata") =
        metadata_of(element<TensorInfo>(present(model, "model")->model.inputs(), index, "input"));
  });
}

fuselet_status fuselet_model_output_metadata(const fuselet_model* model, size_t index,
                                             fuselet_metadata* metadata) {
  return guarded([&] {
    *present(metadata, "metadata") =
        metadata_of(element<TensorInfo>(present(model, "model")->model.outputs(), index, "output"));
  });
}

fuselet_status fuselet_model_label(const fuselet_model* model, size_t output, size_t index,
                                   const char** label) {
  return guarded([&] {
    const auto& tensor =
        element<TensorInfo>(present(model, "model")->model.outputs(), output, "output");
    *present(label, "label") = element<std::string>(tensor.labels, index, "label").c_str();
  });
}

void fuselet_model_free(fuselet_model* model) { delete model; }

fuselet_status fuselet_session_create(const fuselet_model* model, fuselet_session** session) {
  return guarded([&] {
    *present(session, "session") = nullptr;
    *session = new fuselet_session{present(model, "model")->model.session()};
  });
}
fuselet_status fuselet_session_run(fuselet_session* session, const fuselet_tensor* inputs,
                                   size_t input_count, const fuselet_buffer* buffers,
                                   size_t buffer_count) {
  return guarded([&] {
    present(session, "session")->outputs = {};
    expect(input_count == 0 || inputs != nullptr, "inputs is null");
    expect(buffer_count == 0 || buffers != nullptr, "buffers is null");
    session->inputs.resize(input_count);
    session->buffers.resize(buffer_count);
    session->frames.resize(input_count);
    for (size_t i = 0; i < input_count; ++i) {
      TensorView& view = session->inputs[i];
      view.frame = nullptr;
      view.strides.clear();
      view.device_buffer = buffer_at(session->device_inputs, i);
      if (inputs[i].dtype == FUSELET_FRAME) {
        view.name = inputs[i].name != nullptr ? inputs[i].name : "";
        session->frames[i] =
            to_frame(*static_cast<const fuselet_frame*>(present(inputs[i].data, "a frame")));
        view.frame = &session->frames[i];
        continue;
      }
      take_input(inputs[i], view);
      if (const auto found = session->strides.find(i); found != session->strides.end())
        view.strides = found->second;
    }
    for (size_t i = 0; i < buffer_count; ++i) {
      OutputBuffer& buffer = session->buffers[i];
      buffer.name = buffers[i].name != nullptr ? buffers[i].name : "";
      buffer.data = buffers[i].data;
      buffer.bytes = buffers[i].bytes;
      buffer.device_buffer = buffer_at(session->device_outputs, i);
    }
    session->outputs = session->session.run(session->inputs, session->buffers);
  });
}
fuselet_status fuselet_session_output(const fuselet_session* session, size_t index,
                                      fuselet_tensor* tensor) {
  return guarded([&] {
    expect(!present(session, "session")->outputs.empty(),
           "there are no outputs before a run has succeeded");
    const TensorView& output = element(session->outputs, index, "output");
    *present(tensor, "tensor") = view_of(output, output.data);
  });
}
fuselet_status fuselet_session_set_strides(fuselet_session* session, size_t position,
                                           const int64_t* strides, size_t count) {
  return guarded([&] {
    expect(count == 0 || strides != nullptr, "strides is null");
    present(session, "session")->strides[position].assign(strides, strides + count);
  });
}

fuselet_status fuselet_session_set_device_input(fuselet_session* session, size_t position,
                                                void* buffer) {
  return guarded(
      [&] { present(session, "session")->device_inputs[position] = shared_buffer(buffer); });
}
fuselet_status fuselet_session_set_device_output(fuselet_session* session, size_t position,
                                                 void* buffer) {
  return guarded(
      [&] { present(session, "session")->device_outputs[position] = shared_buffer(buffer); });
}
fuselet_status fuselet_session_reset(fuselet_session* session) {
  return guarded([&] { present(session, "session")->session.reset(); });
}
fuselet_status fuselet_session_set_timeout(fuselet_session* session, double seconds) {
  return guarded([&] {
    present(session, "session")->session.set_timeout(std::chrono::duration<double>(seconds));
  });
}
fuselet_status fuselet_session_cancel(fuselet_session* session) {
  return guarded([&] { present(session, "session")->session.cancel(); });
}
void fuselet_session_free(fuselet_session* session) { delete session; }

fuselet_status fuselet_decoder_create(const char* path, int64_t context,
                                      const fuselet_options* options, fuselet_decoder** decoder) {
  return guarded([&] {
    *present(decoder, "decoder") = nullptr;
    *decoder = new fuselet_decoder{Decoder(present(path, "path"), context,
                                           options != nullptr ? options->options : LoadOptions{})};
  });
}

fuselet_status fuselet_decoder_feed(fuselet_decoder* decoder, const int64_t* tokens, size_t count,
                                    const float** logits, size_t* logit_count) {
  return guarded([&] {
    *present(logits, "logits") = nullptr;
    *present(logit_count, "logit_count") = 0;
    const std::span result =
        present(decoder, "decoder")->decoder.feed({present(tokens, "tokens"), count});
    *logits = result.data();
    *logit_count = result.size();
  });
}

int64_t fuselet_decoder_length(const fuselet_decoder* decoder) {
  return decoder != nullptr ? decoder->decoder.length() : 0;
}

fuselet_status fuselet_decoder_rewind(fuselet_decoder* decoder, int64_t length) {
  return guarded([&] { present(decoder, "decoder")->decoder.rewind(length); });
}

fuselet_status fuselet_decoder_set_encoder_output(fuselet_decoder* decoder,
                                                  const fuselet_tensor* output) {
  return guarded([&] {
    TensorView view;
    take_input(*present(output, "output"), view);
    present(decoder, "decoder")->decoder.set_encoder_output(view);
  });
}

void fuselet_decoder_free(fuselet_decoder* decoder) { delete decoder; }

#pragma GCC visibility pop
}  // extern "C"
}  // namespace fuselet::c
