// The entry points of an external delegate, and the callbacks that the host gets from them.
#include "litert/choice.h"
#include "litert/kernel.h"

namespace fuselet::plugin::litert {
namespace {

/// Runs a callback, so that no exception reaches the host.
template <class Body>
Status guard(Context* context, const Body& body) noexcept try {
  body();
  return Status::ok;
} catch (const std::exception& error) {
  context->report_error(context, "Fuselet: %s", error.what());
  return Status::error;
}

/// While the host replaces a subgraph's nodes, the choice that it follows. Interpreters on several
/// threads may share a delegate.
thread_local const Choice* current_choice = nullptr;

struct FuseletDelegate : Delegate {
  Settings settings;
};

/// A kernel that could not be made has reported why, and fails when it is prepared.
template <void (Kernel::*action)(Context&)>
Status call(Context* context, Node* node) {
  if (node->state == nullptr) return Status::error;
  return guard(context, [&] { (static_cast<Kernel*>(node->state)->*action)(*context); });
}

constexpr Registration kernel_registration{
    .init =
        [](Context* context, const char* buffer, std::size_t) {
          const auto& partition = *reinterpret_cast<const Partition*>(buffer);
          void* state = nullptr;
          guard(context, [&] {
            state = new Kernel(static_cast<FuseletDelegate*>(partition.delegate)->settings,
                               current_choice->subgraph(partition));
          });
          return state;
        },
    .free = [](Context*, void* state) { delete static_cast<Kernel*>(state); },
    .prepare = call<&Kernel::prepare>,
    .invoke = call<&Kernel::invoke>,
    .builtin_code = static_cast<int>(schema::Builtin::DELEGATE),
    .custom_name = "FuseletDelegate",
    .version = 1,
};

Status claim(Context* context, Delegate* delegate) {
  return guard(context, [&] {
    const Choice choice(*context, static_cast<FuseletDelegate*>(delegate)->settings);
    const OwnedInts nodes = make_ints(choice.taken());
    current_choice = &choice;
    const Status status =
        context->replace_nodes(context, kernel_registration, nodes.get(), delegate);
    current_choice = nullptr;
    check(status, "hand over its nodes");
  });
}

}  // namespace
}  // namespace fuselet::plugin::litert

extern "C" {

using fuselet::plugin::litert::Delegate;
using fuselet::plugin::litert::FuseletDelegate;

FUSELET_API Delegate* tflite_plugin_create_delegate(const char* const* keys,
                                                    const char* const* values, std::size_t count,
                                                    void (*report_error)(const char*)) try {
  auto delegate = std::make_unique<FuseletDelegate>();
  delegate->prepare = fuselet::plugin::litert::claim;
  for (std::size_t i = 0; i < count; ++i) delegate->settings.set(keys[i], values[i]);
  return delegate.release();
} catch (const std::exception& error) {
  if (report_error != nullptr) {
    report_error(error.what());
  } else {
    std::fprintf(stderr, "%s\n", error.what());
  }
  return nullptr;
}

FUSELET_API void tflite_plugin_destroy_delegate(Delegate* delegate) {
  delete static_cast<FuseletDelegate*>(delegate);
}
}
