#include "backends/opencl/code/preamble.h"

#include "base/text.h"

namespace fuselet::opencl {
namespace {

struct Helper {
  /// The source of a kernel, or of a later helper, that has this word needs it.
  std::string word;
  std::string source;
};
using Helpers = std::vector<Helper>;

void add_scalar_helpers(Helpers& all, const DeviceLimits& limits) {
  // Where the device's quotient may be a few units off, its exact remainder mends it.
  all.push_back({"quotient(",
                 text(R"(float quotient(float a, float b) {{
  float q = a / b;
  return {};
}})",
                      limits.divides_exactly ? "q" : "isnormal(q) ? q + fma(-q, b, a) / b : q")});
  all.push_back({"nearest_half(", R"(float nearest_half(float x) {
  ushort bits;
  vstore_half_rte(x, 0, (half*)&bits);
  return vload_half(0, (half*)&bits);
})"});
  all.push_back({"integer_power(", R"(uwide integer_power(wide base, wide exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uwide result = 1;
  for (uwide square = base, left = exponent; left != 0; left /= 2, square *= square)
    if (left % 2 == 1) result *= square;
  return result;
})"});
  // Abramowitz and Stegun's 7.1.26, which is within 2e-7.
  all.push_back({"quick_erf(", R"(float quick_erf(float x) {
  float t = native_recip(fma(fabs(x), 0.3275911f, 1.0f));
  float p = fma(fma(fma(fma(1.061405429f, t, -1.453152027f), t, 1.421413741f), t, -0.284496736f), t, 0.254829592f);
  return copysign(fma(-p * t, native_exp(-x * x), 1.0f), x);
})"});
  for (const char* name : {"exp", "log", "tanh", "erf", "sin", "cos"}) {
    all.push_back(
        {text("called_{}(", name),
         text("__attribute__((noinline)) float called_{0}(float x) {{ return {0}(x); }}", name)});
  }
}

/// Some drivers' `vload_half4` reads memory a half at a time, so kernels move words and convert
/// those.
void add_half_helpers(Helpers& all, const DeviceLimits& limits) {
  if (limits.matrix_units == Dialect::ptx) {
    all.push_back({"widen_pair(", R"(float2 widen_pair(uint bits) {
  float x, y;
  asm("{ .reg .f16 a, b; mov.b32 {a, b}, %2; cvt.f32.f16 %0, a; cvt.f32.f16 %1, b; }" : "=f"(x), "=f"(y) : "r"(bits));
  return (float2)(x, y);
})"});
    all.push_back({"narrow_pair(", R"(uint narrow_pair(float x, float y) {
  uint bits;
  asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(bits) : "f"(x), "f"(y));
  return bits;
})"});
  } else {
    all.push_back({"widen_pair(",
                   limits.halves == Dialect::khronos
                       ? "float2 widen_pair(uint bits) { return convert_float2(as_half2(bits)); }"
                       : "float2 widen_pair(uint bits) { return vload_half2(0, (half*)&bits); }"});
    all.push_back({"narrow_pair(", R"(uint narrow_pair(float x, float y) {
  uint bits;
  vstore_half2_rte((float2)(x, y), 0, (half*)&bits);
  return bits;
})"});
  }
  all.push_back({"widen_four(",
                 "float4 widen_four(uint2 bits) { return (float4)(widen_pair(bits.x), "
                 "widen_pair(bits.y)); }"});
  all.push_back(
      {"half_products(",
       limits.halves == Dialect::khronos
           ? R"(float4 half_products(float4 x, float4 a, float4 b, float4 c, float4 d) {
  half4 h = convert_half4(x);
  return convert_float4(mad((half4)h.w, convert_half4(d), mad((half4)h.z, convert_half4(c),
                        mad((half4)h.y, convert_half4(b), h.x * convert_half4(a)))));
})"
           : R"(float4 rounded(float4 x) { return widen_four((uint2)(narrow_pair(x.x, x.y), narrow_pair(x.z, x.w))); }
float4 half_products(float4 x, float4 a, float4 b, float4 c, float4 d) {
  x = rounded(x);
  return rounded(x.w * rounded(d) + rounded(x.z * rounded(c) + rounded(x.y * rounded(b) + rounded(x.x * rounded(a)))));
})"});
}

/// `dot_char` and `dot_uchar` add the products of four such bytes with four signed ones.
void add_dot_products(Helpers& all, Dialect dialect) {
  for (const std::string_view type : {"char", "uchar"}) {
    const bool is_signed = type == "char";
    std::string body = text(
        "int4 p = convert_int4(as_{}4(a)) * convert_int4(as_char4(b));\n  "
        "return sum + (uint)(p.x + p.y + p.z + p.w);",
        type);
    if (dialect == Dialect::ptx) {
      body =
          text(R"(asm("dp4a.{}32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b)); return sum;)",
               is_signed ? "s" : "u");
    } else if (dialect == Dialect::khronos) {
      body = text("return sum + (uint)dot_4x8packed_{}s_int(a, b);", is_signed ? "s" : "u");
    } else if (dialect == Dialect::arm) {
      // It has no form for mixed signs, so an unsigned byte is taken as a signed one plus 128.
      body = is_signed ? "return sum + (uint)arm_dot(as_char4(a), as_char4(b));"
                       : "return sum + (uint)(arm_dot(as_char4(a ^ 0x80808080u), as_char4(b)) - "
                         "arm_dot((char4)-128, as_char4(b)));";
    }
    const char* pragma = dialect == Dialect::arm
                             ? "#pragma OPENCL EXTENSION cl_arm_integer_dot_product_int8 : enable\n"
                             : "";
    all.push_back(
        {text("dot_{}(", type),
         text("{}uint dot_{}(uint a, uint b, uint sum) {{\n  {}\n}}", pragma, type, body)});
  }
}

/// `neighbour` gives the word of the work-item whose number differs in these bits.
Helper shuffle(Dialect dialect) {
  return {
      "neighbour(",
      dialect == Dialect::ptx
          ? R"(uint neighbour(uint word, uint bits) {
  asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+r"(word) : "r"(bits));
  return word;
})"
          : "uint neighbour(uint word, uint bits) { return sub_group_shuffle_xor(word, bits); }"};
}

void add_tensor_core_helpers(Helpers& all) {
  all.push_back({"EXCHANGE(", R"(#define EXCHANGE(items)
#define commit_copies() asm volatile("cp.async.commit_group;")
#define wait_for_copies(left) asm volatile("cp.async.wait_group " #left ";" ::: "memory")
void copy_later(local uint4* to, global const uint4* from, int exists) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" :: "r"((uint)(ulong)to), "l"(from), "r"(exists ? 16 : 0));
})"});
  for (const auto& [name, suffix] :
       {std::pair("load_tiles", ""), {"load_turned_tiles", ".trans"}}) {
    all.push_back({text("{}(", name), text(R"(uint4 {}(local const uint4* row) {{
  uint a, b, c, d;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4{}.shared.b16 {{%0, %1, %2, %3}}, [%4];"
               : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "r"((uint)(ulong)row) : "memory");
  return (uint4)(a, b, c, d);
}})",
                                           name, suffix)});
  }
  for (const auto& [type, sum, form] : {std::tuple("half", "float", "16.row.col.f32.f16.f16.f32"),
                                        {"char", "uint", "32.row.col.s32.s8.s8.s32"},
                                        {"uchar", "uint", "32.row.col.s32.u8.s8.s32"}}) {
    all.push_back({text("multiply_{}_tiles(", type),
                   text(R"({1}4 multiply_{0}_tiles(uint4 a, uint2 b, {1}4 sums) {{
  {1} x = sums.x, y = sums.y, z = sums.z, w = sums.w;
  asm("mma.sync.aligned.m16n8k{2} {{%0, %1, %2, %3}}, {{%4, %5, %6, %7}}, {{%8, %9}}, {{%0, %1, %2, %3}};"
      : "+{3}"(x), "+{3}"(y), "+{3}"(z), "+{3}"(w) : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
  return ({1}4)(x, y, z, w);
}})",
                        type, sum, form, *sum == 'f' ? 'f' : 'r')});
  }
}

/// The same in plain OpenCL C, in which a warp's work-items pass their words through local memory.
void add_plain_matrix_helpers(Helpers& all) {
  all.push_back({"dot_half(", R"(float dot_half(uint a, uint b, float sum) {
  float2 p = widen_pair(a) * widen_pair(b);
  return sum + p.x + p.y;
})"});
  all.push_back({"EXCHANGE(", R"(#define EXCHANGE(items) local uint4 exchange[2 * items]
#define commit_copies()
#define wait_for_copies(left)
#define load_tiles(row) take_tiles(row, 0, exchange)
#define load_turned_tiles(row) take_tiles(row, 1, exchange)
void copy_later(local uint4* to, global const uint4* from, int exists) { *to = exists ? *from : (uint4)0; }
uint4 take_tiles(local const uint4* row, int is_turned, local uint4* exchange) {
  int item = get_local_id(0), high = item % 32 / 4, low = item % 4;
  exchange[item] = *row;
  barrier(CLK_LOCAL_MEM_FENCE);
  uint words[4];
  for (int tile = 0; tile < 4; ++tile) {
    local const ushort* halves = (local const ushort*)(exchange + item / 32 * 32 + tile * 8);
    int first = is_turned ? low * 16 + high : high * 8 + low * 2;
    words[tile] = halves[first] | (uint)halves[first + (is_turned ? 8 : 1)] << 16;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  return vload4(0, words);
})"});
  for (const auto& [type, sum] :
       {std::pair("half", "float"), {"char", "uint"}, {"uchar", "uint"}}) {
    all.push_back({text("multiply_{}_tiles(", type),
                   text(R"(#define multiply_{0}_tiles(a, b, sums) {0}_tiles(a, b, sums, exchange)
{1}4 {0}_tiles(uint4 a, uint2 b, {1}4 sums, local uint4* exchange) {{
  int item = get_local_id(0);
  exchange[2 * item] = a;
  exchange[2 * item + 1] = (uint4)(b, b);
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int k = 0; k < 4; ++k) {{
    int column = item / 32 * 32 + item % 4 * 8 + k;
    uint4 rows = exchange[2 * (item / 4 * 4 + k)];
    uint4 left = exchange[2 * column + 1], right = exchange[2 * (column + 4) + 1];
    sums.x = dot_{0}(rows.z, left.y, dot_{0}(rows.x, left.x, sums.x));
    sums.y = dot_{0}(rows.z, right.y, dot_{0}(rows.x, right.x, sums.y));
    sums.z = dot_{0}(rows.w, left.y, dot_{0}(rows.y, left.x, sums.z));
    sums.w = dot_{0}(rows.w, right.y, dot_{0}(rows.y, right.x, sums.w));
  }}
  barrier(CLK_LOCAL_MEM_FENCE);
  return sums;
}})",
                        type, sum)});
  }
}

}  // namespace

std::string with_preamble(const std::string& kernels, const DeviceLimits& limits) {
  Helpers helpers;
  add_scalar_helpers(helpers, limits);
  add_half_helpers(helpers, limits);
  add_dot_products(helpers, limits.dot_products);
  helpers.push_back(shuffle(limits.shuffles));
  limits.matrix_units == Dialect::ptx ? add_tensor_core_helpers(helpers)
                                      : add_plain_matrix_helpers(helpers);
  std::string source = kernels;
  for (auto helper = helpers.rbegin(); helper != helpers.rend(); ++helper) {
    if (source.find(helper->word) != std::string::npos) source.insert(0, helper->source + "\n");
  }
  // Each copy of a barrier takes long to compile, and the plain matrix units are full of those.
  return text(
      "#pragma OPENCL FP_CONTRACT OFF\n{0}#define UNROLL {1}\ntypedef {2} wide;\ntypedef u{2} "
      "uwide;\n{3}",
      limits.halves == Dialect::khronos ? "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n" : "",
      limits.matrix_units == Dialect::plain ? "" : "_Pragma(\"unroll\")",
      limits.has_long ? "long" : "int", source);
}

}  // namespace fuselet::opencl
