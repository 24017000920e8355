// The objects through which ONNX Runtime uses a plug-in: a factory for the process, and a provider
// for each session.
#include <algorithm>

#include "onnxruntime/kernel.h"
#include "onnxruntime/parts.h"

namespace fuselet::plugin::ort {
namespace {

constexpr const char* provider_name = "FuseletExecutionProvider";

/// The host files a provider's options among the session's, after its name in lower case.
Settings settings_of(const Host& host, const OrtSessionOptions* options) {
  constexpr std::string_view prefix = "ep.fuseletexecutionprovider.";
  const Owned<OrtKeyValuePairs> entries(
      host.get<OrtKeyValuePairs*>(host.api.GetSessionOptionsConfigEntries, options),
      host.api.ReleaseKeyValuePairs);
  const char* const* keys = nullptr;
  const char* const* values = nullptr;
  std::size_t count = 0;
  host.api.GetKeyValuePairs(entries.get(), &keys, &values, &count);
  Settings settings;
  for (std::size_t i = 0; i < count; ++i) {
    const std::string_view key = keys[i];
    if (key.starts_with(prefix)) settings.set(key.substr(prefix.size()), values[i]);
  }
  return settings;
}

class Provider : public OrtEp {
 public:
  Provider(const Host& host, const OrtSessionOptions* options)
      : OrtEp{.ort_version_supported = api_version},
        host_(host),
        settings_(settings_of(host, options)) {
    GetName = [](const OrtEp*) noexcept { return provider_name; };
    GetCapability = [](OrtEp* self, const OrtGraph* graph, OrtEpGraphSupportInfo* info) noexcept {
      const auto& provider = static_cast<Provider&>(*self);
      return provider.host_.guard([&] { provider.claim(graph, info); });
    };
    Compile = [](OrtEp* self, const OrtGraph** graphs, const OrtNode** fused, std::size_t count,
                 OrtNodeComputeInfo** kernels, OrtNode**) noexcept {
      auto& provider = static_cast<Provider&>(*self);
      return provider.host_.guard([&] {
        for (std::size_t i = 0; i < count; ++i)
          kernels[i] = &provider.kernels_.emplace_back(provider.host_, provider.settings_,
                                                       graphs[i], fused[i]);
      });
    };
    // The kernels end with the provider, even those of a compilation that failed halfway.
    ReleaseNodeComputeInfos = [](OrtEp*, OrtNodeComputeInfo**, std::size_t) noexcept {};
  }

 private:
  void claim(const OrtGraph* graph, OrtEpGraphSupportInfo* info) const {
    const Choice choice = choose_parts(host_, graph);
    // The host offers a branch or a loop's body first. If all of that runs, it is taken later as
    // a part of its node.
    const bool is_nested =
        host_.get<const OrtNode*>(host_.api.Graph_GetParentNode, graph) != nullptr;
    if (is_nested && !choice.has_unsupported) return;
    const Nodes nodes = host_.nodes(graph);
    log_choice(settings_, choice.refusals,
               [&](std::size_t node) { return host_.label(nodes[node]); });
    const OrtNodeFusionOptions options{.ort_version_supported = api_version,
                                       .drop_constant_initializers = true};
    for (const Nodes& part : choice.parts) {
      host_.check(host_.api.GetEpApi()->EpGraphSupportInfo_AddNodesToFuse(info, part.data(),
                                                                          part.size(), &options));
    }
  }

  Host host_;
  Settings settings_;
  std::deque<Kernel> kernels_;
};

class Factory : public OrtEpFactory {
 public:
  explicit Factory(const OrtApi& api)
      : OrtEpFactory{.ort_version_supported = api_version}, host_(api) {
    GetName = [](const OrtEpFactory*) noexcept { return provider_name; };
    GetVendor = [](const OrtEpFactory*) noexcept { return "Fuselet"; };
    GetVendorId = [](const OrtEpFactory*) noexcept { return std::uint32_t{0}; };
    GetVersion = [](const OrtEpFactory* self) noexcept {
      return static_cast<const Factory*>(self)->version_.c_str();
    };
    GetSupportedDevices = [](OrtEpFactory* self, const OrtHardwareDevice* const* devices,
                             std::size_t count, OrtEpDevice** offers, std::size_t room,
                             std::size_t* offered) noexcept {
      auto& factory = static_cast<Factory&>(*self);
      return factory.host_.guard(
          [&] { *offered = factory.offer({devices, count}, {offers, room}); });
    };
    CreateEp = [](OrtEpFactory* self, const OrtHardwareDevice* const*,
                  const OrtKeyValuePairs* const*, std::size_t, const OrtSessionOptions* options,
                  const OrtLogger*, OrtEp** provider) noexcept {
      const Host& host = static_cast<Factory*>(self)->host_;
      return host.guard([&] { *provider = std::make_unique<Provider>(host, options).release(); });
    };
    ReleaseEp = [](OrtEpFactory*, OrtEp* provider) noexcept {
      delete static_cast<Provider*>(provider);
    };

    // Inputs and outputs lie in the host's own memory, so it needs no allocator, copier or stream.
    CreateAllocator = [](OrtEpFactory*, const OrtMemoryInfo*, const OrtKeyValuePairs*,
                         OrtAllocator** allocator) noexcept { return nothing(allocator); };
    ReleaseAllocator = [](OrtEpFactory*, OrtAllocator*) noexcept {};
    CreateDataTransfer = [](OrtEpFactory*, OrtDataTransferImpl** copier) noexcept {
      return nothing(copier);
    };
    IsStreamAware = [](const OrtEpFactory*) noexcept { return false; };
    CreateSyncStreamForDevice = [](OrtEpFactory*, const OrtMemoryDevice*, const OrtKeyValuePairs*,
                                   OrtSyncStreamImpl** stream) noexcept { return nothing(stream); };
  }

 private:
  template <class T>
  static OrtStatus* nothing(T** result) {
    *result = nullptr;
    return nullptr;
  }

  /// Offers to work on the CPU. An OpenCL device is chosen by the options.
  std::size_t offer(std::span<const OrtHardwareDevice* const> devices,
                    std::span<OrtEpDevice*> offers) {
    const auto cpu =
        std::ranges::find(devices, OrtHardwareDeviceType_CPU, host_.api.HardwareDevice_Type);
    if (cpu == devices.end() || offers.empty()) return 0;
    offers[0] =
        host_.get<OrtEpDevice*>(host_.api.GetEpApi()->CreateEpDevice, this, *cpu, nullptr, nullptr);
    return 1;
  }

  Host host_;
  std::string version_{version()};
};

}  // namespace
}  // namespace fuselet::plugin::ort

// NOLINTBEGIN(readability-identifier-naming): the host looks for these names.
extern "C" {

FUSELET_API OrtStatus* CreateEpFactories(const char* /*registered_name*/, const OrtApiBase* base,
                                         const OrtLogger* /*logger*/, OrtEpFactory** factories,
                                         std::size_t room, std::size_t* count) {
  using namespace fuselet::plugin::ort;
  const OrtApi* api = base->GetApi(api_version);
  if (api == nullptr)
    return base->GetApi(1)->CreateStatus(ORT_FAIL, "Fuselet needs ONNX Runtime 1.23 or later");
  return Host(*api).guard([&] {
    *count = std::min<std::size_t>(room, 1);
    if (room > 0) factories[0] = std::make_unique<Factory>(*api).release();
  });
}

FUSELET_API OrtStatus* ReleaseEpFactory(OrtEpFactory* factory) {
  delete static_cast<fuselet::plugin::ort::Factory*>(factory);
  return nullptr;
}
}
// NOLINTEND(readability-identifier-naming)
