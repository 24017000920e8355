#include <fuselet/fuselet_c.h>
#include <gtest/gtest.h>

#include <array>
#include <string>
#include <utility>

namespace {

/// y = Relu(x) on float32 [2], as ONNX's wire format has it.
constexpr char relu[] =
    "\x08\x08\x42\x02\x10\x11\x3a\x30\x0a\x0c\x0a\x01x\x12\x01y\x22\x04Relu"
    "\x5a\x0f\x0a\x01x\x12\x0a\x0a\x08\x08\x01\x12\x04\x0a\x02\x08\x02"
    "\x62\x0f\x0a\x01y\x12\x0a\x0a\x08\x08\x01\x12\x04\x0a\x02\x08\x02";

bool says(const char* part) {
  return std::string(fuselet_error_message()).find(part) != std::string::npos;
}

class CApi : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(fuselet_model_load_bytes(relu, sizeof(relu) - 1, nullptr, &model_), FUSELET_OK)
        << fuselet_error_message();
    ASSERT_EQ(fuselet_session_create(model_, &session_), FUSELET_OK);
  }
  ~CApi() override {
    fuselet_model_free(model_);
    fuselet_session_free(session_);
  }

  fuselet_model* model_ = nullptr;
  fuselet_session* session_ = nullptr;
  const std::array<float, 2> x_{-1, 2};
  int64_t extent_ = 2;
  fuselet_tensor input_{"x", FUSELET_FLOAT32, 1, &extent_, x_.data()};
  fuselet_tensor output_{};
};

TEST_F(CApi, TakesLimitsAndTimeouts) {
  fuselet_options* options = nullptr;
  fuselet_model* other = nullptr;
  ASSERT_EQ(fuselet_options_create(&options), FUSELET_OK);
  ASSERT_EQ(fuselet_options_set_limit(options, "max_memory_bytes", 8), FUSELET_OK);
  EXPECT_EQ(fuselet_model_load_bytes(relu, sizeof(relu) - 1, options, &other), FUSELET_ERROR);
  EXPECT_TRUE(says("max_memory_bytes"));
  fuselet_options_free(options);

  ASSERT_EQ(fuselet_session_set_timeout(session_, 1e-9), FUSELET_OK);
  EXPECT_EQ(fuselet_session_run(session_, &input_, 1, nullptr, 0), FUSELET_STOPPED);
  ASSERT_EQ(fuselet_session_set_timeout(session_, 0), FUSELET_OK);
  ASSERT_EQ(fuselet_session_cancel(session_), FUSELET_OK);
  EXPECT_EQ(fuselet_session_run(session_, &input_, 1, nullptr, 0), FUSELET_OK);
}

TEST_F(CApi, DescribesAModelAndRunsItIntoEitherMemory) {
  fuselet_quantization quantization{.count = 9};
  ASSERT_EQ(fuselet_model_output_count(model_), 1);
  ASSERT_EQ(fuselet_model_input(model_, 0, &output_, &quantization), FUSELET_OK);
  EXPECT_STREQ(output_.name, "x");
  EXPECT_EQ(output_.shape[0], 2);
  EXPECT_EQ(quantization.count, 0);

  fuselet_model_free(std::exchange(model_, nullptr));
  ASSERT_EQ(fuselet_session_run(session_, &input_, 1, nullptr, 0), FUSELET_OK);
  ASSERT_EQ(fuselet_session_output(session_, 0, &output_), FUSELET_OK);
  EXPECT_EQ(static_cast<const float*>(output_.data)[1], 2);
  std::array<float, 2> y{9, 9};
  const fuselet_buffer buffer{nullptr, y.data(), sizeof(y)};
  ASSERT_EQ(fuselet_session_run(session_, &input_, 1, &buffer, 1), FUSELET_OK);
  EXPECT_EQ(y, (std::array<float, 2>{0, 2}));
}

TEST_F(CApi, TurnsEveryFaultIntoAStatusAndAMessage) {
  EXPECT_EQ(fuselet_session_output(session_, 0, &output_), FUSELET_INVALID_ARGUMENT);
  EXPECT_EQ(fuselet_session_run(nullptr, &input_, 1, nullptr, 0), FUSELET_INVALID_ARGUMENT);
  EXPECT_TRUE(says("session is null"));
  EXPECT_EQ(fuselet_model_output(model_, 1, &output_, nullptr), FUSELET_INVALID_ARGUMENT);
  extent_ = 3;
  EXPECT_EQ(fuselet_session_run(session_, &input_, 1, nullptr, 0), FUSELET_ERROR);
  EXPECT_TRUE(says("has the shape [3]"));
  input_.dtype = 99;
  EXPECT_EQ(fuselet_session_run(session_, &input_, 1, nullptr, 0), FUSELET_INVALID_ARGUMENT);

  fuselet_options* options = nullptr;
  fuselet_model* other = model_;
  ASSERT_EQ(fuselet_options_create(&options), FUSELET_OK);
  EXPECT_EQ(fuselet_model_load("no such file", options, &other), FUSELET_ERROR);
  EXPECT_EQ(other, nullptr);
  EXPECT_EQ(fuselet_options_set_backend(options, "abacus"), FUSELET_OK);
  EXPECT_EQ(fuselet_model_load_bytes(relu, sizeof(relu) - 1, options, &other), FUSELET_ERROR);
  EXPECT_TRUE(says("abacus"));
  fuselet_options_free(options);
}

}  // namespace
