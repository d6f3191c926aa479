// The errors of operators.

#include "emmex/function.h"
#include "ops/operator.h"
#include "support/arrays.h"

namespace emmex::testing {
namespace {

TEST(Operators, NameTheCauseOfBadInput) {
  const struct {
    const char* op;
    std::vector<Shape> inputs;
    Attrs attrs;
    const char* message;
  } cases[] = {
      {"Nonsense", {}, {}, "no operator 'Nonsense'"},
      {"relu", {{1}, {1}}, {}, "relu: it takes 1 input (data), but got 2"},
      {"sum", {{1}}, {{"slope", "1"}}, "no parameter 'slope'"},
      {"FullyConnected", {{1, 1}}, {}, "'num_hidden' is required"},
      {"FullyConnected",
       {{32, 784}, {128, 100}, {128}},
       {{"num_hidden", "128"}},
       "weight is (128, 100), but data (32, 784) and num_hidden=128 need (128, 784)"},
      {"Activation", {{1}}, {{"act_type", "swish"}}, "'swish' is not one of 'relu'"},
      {"Convolution",
       {{1, 1, 4}, {1, 1, 1}, {1}},
       {{"kernel", "(1,)"}, {"num_filter", "1"}, {"num_group", "0"}},
       "'num_group' is 0"},
      {"Convolution",
       {{1, 1, 4}, {1, 1, 1}, {1}},
       {{"kernel", "(1,)"}, {"num_filter", "1"}, {"stride", "(0,)"}},
       "'stride' is (0,)"},
      {"Convolution",
       {{1, 1, 4}, {1, 1, 5}, {1}},
       {{"kernel", "(5,)"}, {"num_filter", "1"}},
       "the padded data has only 4"},
      {"Convolution",
       {{1, 4}, {1, 1, 1}, {1}},
       {{"kernel", "(1,)"}, {"num_filter", "1"}},
       "needs 3 axes"},
      {"Pooling", {{1, 1, 4}}, {}, "kernel is ()"},
      {"GroupNorm", {{1, 2, 2}, {1}, {1}}, {{"num_groups", "0"}}, "'num_groups' is 0"},
      {"broadcast_add", {{2}, {3}}, {}, "(2,) and (3,) don't broadcast"},
      {"dot", {{2, 3}, {2, 3}}, {}, "3 against 2"},
      {"sum", {{2}}, {{"axis", "1"}}, "axis 1 is out of range for shape (2,)"},
      {"sum", {{2}}, {{"axis", "(0, -1)"}}, "name axis 0 twice"},
      {"Reshape", {{6}}, {{"shape", "(4, -1)"}}, "6 elements don't fit"},
      {"Reshape", {{6}}, {{"shape", "(-1, -1)"}}, "more than one -1"},
      {"Reshape", {{6}}, {{"shape", "(0, 0)"}}, "needs more axes"},
      {"split", {{1, 5}}, {{"num_outputs", "2"}}, "2 equal parts"},
      {"Dropout", {{1}}, {{"p", "nan"}}, "'p' is nan"},
      {"_zeros", {}, {{"shape", "(4611686018427387904, 4)"}}, "too"},
      {"_zeros", {}, {{"shape", "(1,)"}, {"ctx", "gpu(999)"}}, "gpu(999) is not available"},
  };
  for (const auto& c : cases) {
    std::vector<NDArray> inputs;
    inputs.reserve(c.inputs.size());
    for (const Shape& shape : c.inputs) inputs.push_back(NDArray::zeros(shape));
    EXPECT_TRUE(fails_with(c.message, [&] { invoke(c.op, inputs, c.attrs); })) << c.op;
  }
}

TEST(Operators, HaveDocumentedParametersThatReadTheirOwnDefaults) {
  for (const ops::Operator* op : ops::all_operators()) {
    EXPECT_FALSE(op->doc.empty()) << op->name;
    const std::shared_ptr<void> options = op->copy_options(nullptr);
    for (const ops::Param& param : op->params) {
      const std::string spelt = param.format(options.get());
      param.parse(spelt, options.get());
      EXPECT_EQ(param.format(options.get()), spelt) << op->name << " " << param.name;
      EXPECT_FALSE(param.doc.empty()) << op->name << " " << param.name;
    }
  }
}

}  // namespace
}  // namespace emmex::testing
