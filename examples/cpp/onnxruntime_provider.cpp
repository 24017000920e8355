// A program for ONNX Runtime that runs its model on Fuselet. It links only ONNX Runtime.
// Usage: onnxruntime_provider libfuselet_onnxruntime.so examples/shapes/shapes.onnx
#include <onnxruntime_cxx_api.h>

#include <array>
#include <iostream>
#include <string>
#include <vector>

int main(int argc, char** argv) try {
  if (argc != 3) throw std::runtime_error("usage: onnxruntime_provider PROVIDER MODEL");
  Ort::Env environment;
  environment.DisableTelemetryEvents();
  Ort::SessionOptions options;

  // These lines are all that the program gains.
  const std::string provider = "FuseletExecutionProvider";
  environment.RegisterExecutionProviderLibrary(provider.c_str(), argv[1]);
  std::vector<Ort::ConstEpDevice> devices = environment.GetEpDevices();
  std::erase_if(devices, [&](Ort::ConstEpDevice device) { return device.EpName() != provider; });
  const std::unordered_map<std::string, std::string> settings{{"threads", "2"}, {"log", "1"}};
  options.AppendExecutionProvider_V2(environment, devices, settings);

  Ort::Session session(environment, argv[2], options);
  const std::array<int64_t, 4> shape{1, 1, 32, 32};
  std::vector<float> pixels(shape[2] * shape[3], 0.5F);
  const auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  const Ort::Value image =
      Ort::Value::CreateTensor(memory, pixels.data(), pixels.size(), shape.data(), shape.size());
  const char* input = "image";
  const char* output = "scores";
  const std::vector<Ort::Value> scores = session.Run({}, &input, &image, 1, &output, 1);
  for (size_t i = 0; i < scores[0].GetTensorTypeAndShapeInfo().GetElementCount(); ++i)
    std::cout << scores[0].GetTensorData<float>()[i] << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
