// The instruction sets that the kernels are compiled for on this architecture. Each includes those
// before it. cmake/tiers.cmake has their flags.
#pragma once

#if defined(__x86_64__)
#define FUSELET_FOR_TIERS(visit) \
  visit(portable) visit(avx2) visit(avx512) visit(avx512_vnni) visit(amx)
#elif defined(__aarch64__)
#define FUSELET_FOR_TIERS(visit) visit(portable) visit(neon) visit(dotprod) visit(i8mm)
#elif defined(__arm__)
#define FUSELET_FOR_TIERS(visit) visit(portable) visit(neon)
#else
#define FUSELET_FOR_TIERS(visit) visit(portable)
#endif
