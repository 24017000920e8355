# Compiles the kernels once for each instruction-set tier. See src/kernels/simd/vector.h.

set(FUSELET_TIERS portable)
set(FUSELET_TIER_portable -DFUSELET_VECTOR_BYTES=16 -DFUSELET_REGISTERS=16 -DFUSELET_QUADS=0)
set(FUSELET_TIER_avx2 -DFUSELET_VECTOR_BYTES=32 -DFUSELET_REGISTERS=16 -DFUSELET_QUADS=0)
set(FUSELET_TIER_avx512 -DFUSELET_VECTOR_BYTES=64 -DFUSELET_REGISTERS=32 -DFUSELET_QUADS=0)
set(FUSELET_TIER_avx512_vnni -DFUSELET_VECTOR_BYTES=64 -DFUSELET_REGISTERS=32 -DFUSELET_QUADS=1)

# Not a tier that users choose, but what fast_math adds to the highest where the processor has it.
set(FUSELET_TIER_avx512_bf16 ${FUSELET_TIER_avx512_vnni})

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND CMAKE_SIZEOF_VOID_P EQUAL 8)
  list(APPEND FUSELET_TIERS avx2 avx512 avx512_vnni avx512_bf16)
  set(FUSELET_ISA_avx2 -mavx2 -mfma -mtune=haswell)
  set(FUSELET_ISA_avx512 -mfma -mbmi2 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mprefer-vector-width=512)
  set(FUSELET_ISA_avx512_vnni ${FUSELET_ISA_avx512} -mavx512vnni)
  set(FUSELET_ISA_avx512_bf16 ${FUSELET_ISA_avx512_vnni} -mavx512bf16)
endif()

# Compiles SOURCES into `target`, with the vectors of `tier` and in the namespace `namespace`.
function(fuselet_add_tier target tier namespace)
  cmake_parse_arguments(PARSE_ARGV 3 arg "" "" "SOURCES;OPTIONS")
  add_library(${target} OBJECT ${arg_SOURCES})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_options(${target} PRIVATE -DFUSELET_TIER=${namespace} ${FUSELET_TIER_${tier}}
                                           -fno-math-errno -fno-strict-aliasing ${arg_OPTIONS})
endfunction()

# The kernels that `tier` does not share with the one below it.
function(fuselet_tier_sources tier result)
  set(root ${PROJECT_SOURCE_DIR}/src/kernels)
  if(tier STREQUAL "avx512_bf16")
    file(GLOB sources CONFIGURE_DEPENDS ${root}/bfloat/*.cpp)
  elseif(tier STREQUAL "avx512_vnni")
    file(GLOB sources CONFIGURE_DEPENDS ${root}/integer/*.cpp)
  else()
    file(GLOB sources CONFIGURE_DEPENDS ${root}/integer/*.cpp ${root}/real/*.cpp)
  endif()
  set(${result} ${sources} PARENT_SCOPE)
endfunction()
