# Compiles the kernels once for each instruction-set tier. See src/kernels/simd/vector.h.

# Describes a tier: its vectors, the folders of src/kernels that it does not share with the one
# below it, and the compiler's options.
macro(fuselet_describe_tier tier bytes registers quads by_lane folders)
  set(FUSELET_TIER_${tier} -DFUSELET_VECTOR_BYTES=${bytes} -DFUSELET_REGISTERS=${registers}
                           -DFUSELET_QUADS=${quads} -DFUSELET_BY_LANE=${by_lane})
  set(FUSELET_FOLDERS_${tier} ${folders})
  set(FUSELET_ISA_${tier} ${ARGN})
endmacro()

set(avx512 -mfma -mbmi2 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mprefer-vector-width=512)
fuselet_describe_tier(portable 16 16 0 0 "real;integer")
fuselet_describe_tier(avx2 32 16 0 0 "real;integer" -mavx2 -mfma -mf16c -mtune=haswell)
fuselet_describe_tier(avx512 64 32 0 0 "real;integer" ${avx512})
fuselet_describe_tier(avx512_vnni 64 32 1 0 integer ${avx512} -mavx512vnni)
fuselet_describe_tier(amx 64 32 1 0 amx ${avx512} -mavx512vnni)
fuselet_describe_tier(neon 16 32 0 1 "real;integer")
fuselet_describe_tier(dotprod 16 32 1 1 integer -march=armv8.2-a+dotprod)
fuselet_describe_tier(i8mm 16 32 1 1 matrix -march=armv8.2-a+dotprod+i8mm)

# bf16 and fp16 are no tiers that users choose. fast_math and half_precision add them to the others
# where the core has them.
set(FUSELET_TIERS portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND CMAKE_SIZEOF_VOID_P EQUAL 8)
  list(APPEND FUSELET_TIERS avx2 avx512 avx512_vnni amx bf16)
  fuselet_describe_tier(bf16 64 32 1 0 bfloat ${avx512} -mavx512vnni -mavx512bf16)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64" AND CMAKE_SIZEOF_VOID_P EQUAL 8)
  list(APPEND FUSELET_TIERS neon dotprod i8mm bf16 fp16)
  fuselet_describe_tier(fp16 16 32 1 1 half -march=armv8.2-a+dotprod+fp16)
  fuselet_describe_tier(bf16 16 32 1 1 bfloat -march=armv8.2-a+dotprod+i8mm+bf16)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^arm|aarch64")
  list(APPEND FUSELET_TIERS neon)
  # NEON takes subnormal floats as zero, as a run does anyway. GCC therefore uses it for floats only
  # under this option, whose other effects are turned off again.
  set(neon_floats -funsafe-math-optimizations -fno-associative-math -fno-reciprocal-math -fsigned-zeros)
  fuselet_describe_tier(neon 16 16 0 1 "real;integer" -march=armv7-a -mfpu=neon
                        "$<$<CXX_COMPILER_ID:GNU>:${neon_floats}>")
endif()

# Compiles SOURCES into `target`, with the vectors of `tier` and in the namespace `namespace`.
# FOLDERS adds those of src/kernels.
function(fuselet_add_tier target tier namespace)
  cmake_parse_arguments(PARSE_ARGV 3 arg "" "" "SOURCES;FOLDERS;OPTIONS")
  foreach(folder ${arg_FOLDERS})
    file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/kernels/${folder}/*.cpp)
    list(APPEND arg_SOURCES ${sources})
  endforeach()
  add_library(${target} OBJECT ${arg_SOURCES})
  fuselet_unite(${target})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_options(${target} PRIVATE -DFUSELET_TIER=${namespace} ${FUSELET_TIER_${tier}}
                                           -fno-math-errno -fno-strict-aliasing ${arg_OPTIONS})
  # The kernels' branches tell a fuzzer little, and counting them slows it down.
  target_compile_options(${target} PRIVATE $<$<BOOL:${FUSELET_LIBFUZZER}>:-fno-sanitize=fuzzer-no-link>)
endfunction()
