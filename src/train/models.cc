#include "train/models.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "emmex/ops.h"
#include "io/formats/listing.h"

namespace emmex::train {
namespace {

// Weights are left off each call, so that they become variables named after their layer.

struct Filter {
  std::int64_t count;
  std::int64_t size = 3;
  std::int64_t stride = 1;
  std::int64_t groups = 1;
};

Symbol normalized_convolution(const Symbol& x, const std::string& name, Filter filter) {
  const Symbol y =
      op::convolution.named(name + "_conv")(x, {.kernel = Shape::filled(2, filter.size),
                                                .stride = Shape::filled(2, filter.stride),
                                                .pad = Shape::filled(2, filter.size / 2),
                                                .num_filter = filter.count,
                                                .num_group = filter.groups,
                                                .no_bias = true});
  return op::batch_norm.named(name + "_bn")(y, {.eps = 1e-5, .fix_gamma = false});
}

Symbol relu(const Symbol& x, const std::string& name) {
  return op::activation.named(name + "_relu")(x, {.act_type = op::ActType::kRelu});
}

Symbol convolution_block(const Symbol& x, const std::string& name, Filter filter) {
  return relu(normalized_convolution(x, name, filter), name);
}

Symbol halved(const Symbol& x, const std::string& name) {
  return op::pooling.named(name + "_pool")(x, {.kernel = {2, 2}, .stride = {2, 2}});
}

Symbol flattened(const Symbol& x) { return op::flatten.named("flatten")(x); }

Symbol averaged(const Symbol& x) {
  return flattened(op::pooling.named("global_pool")(
      x, {.kernel = {1, 1}, .pool_type = op::PoolType::kAvg, .global_pool = true}));
}

Symbol dense(const Symbol& x, const std::string& name, std::int64_t width) {
  return relu(op::fully_connected.named(name)(x, {.num_hidden = width}), name);
}

Symbol mlp(const Symbol& images) { return dense(dense(flattened(images), "fc1", 256), "fc2", 128); }

Symbol lenet(const Symbol& images) {
  const auto layer = [](const Symbol& x, const std::string& name, std::int64_t filters) {
    const Symbol y = op::convolution.named(name)(x, {.kernel = {5, 5}, .num_filter = filters});
    return halved(relu(y, name), name);
  };
  return dense(flattened(layer(layer(images, "conv1", 20), "conv2", 50)), "fc1", 500);
}

Symbol convnet(const Symbol& images) {
  Symbol x = halved(convolution_block(images, "block1", {.count = 32}), "block1");
  x = halved(convolution_block(x, "block2", {.count = 64}), "block2");
  return dense(flattened(x), "fc1", 128);
}

Symbol basic_branch(const Symbol& x, const std::string& name, Filter filter) {
  return normalized_convolution(convolution_block(x, name + "_a", filter), name + "_b",
                                {.count = filter.count});
}

Symbol bottleneck_branch(const Symbol& x, const std::string& name, Filter filter) {
  const std::int64_t bottleneck = filter.count / 4;
  Symbol y = convolution_block(x, name + "_a", {.count = bottleneck, .size = 1});
  y = convolution_block(y, name + "_b", {.count = bottleneck, .stride = filter.stride});
  return normalized_convolution(y, name + "_c", {.count = filter.count, .size = 1});
}

Symbol resnet(const Symbol& images, decltype(basic_branch) branch, std::int64_t first_width,
              const std::array<int, 4>& units) {
  std::int64_t channels = 64;
  Symbol x = convolution_block(images, "stem", {.count = channels, .size = 7, .stride = 2});
  x = op::pooling.named("stem_pool")(x, {.kernel = {3, 3}, .stride = {2, 2}, .pad = {1, 1}});
  for (std::size_t stage = 0; stage < units.size(); ++stage) {
    for (int unit = 0; unit < units[stage]; ++unit) {
      const std::string name = text("stage{}_unit{}", stage + 1, unit + 1);
      const std::int64_t width = first_width << stage;
      const std::int64_t stride = stage > 0 && unit == 0 ? 2 : 1;
      const Symbol residual = branch(x, name, {.count = width, .stride = stride});
      if (width != channels) {
        x = normalized_convolution(x, name + "_shortcut",
                                   {.count = width, .size = 1, .stride = stride});
      }
      x = relu(op::elemwise_add.named(name + "_add")(residual, x), name);
      channels = width;
    }
  }
  return averaged(x);
}

Symbol resnet18(const Symbol& images) { return resnet(images, basic_branch, 64, {2, 2, 2, 2}); }

Symbol resnet50(const Symbol& images) {
  return resnet(images, bottleneck_branch, 256, {3, 4, 6, 3});
}

Symbol mobilenet(const Symbol& images) {
  std::int64_t channels = 32;
  Symbol x = convolution_block(images, "stem", {.count = channels, .stride = 2});
  int unit = 0;
  for (const int width : {64, 128, 128, 256, 256, 512, 512, 512, 512, 512, 512, 1024, 1024}) {
    const std::string name = text("unit{}", ++unit);
    const std::int64_t stride = unit > 1 && width != channels ? 2 : 1;
    x = convolution_block(x, name + "_depthwise",
                          {.count = channels, .stride = stride, .groups = channels});
    x = convolution_block(x, name + "_pointwise", {.count = width, .size = 1});
    channels = width;
  }
  return averaged(x);
}

struct Model {
  std::string_view name;
  Symbol (*features)(const Symbol& images);
};

constexpr std::array<Model, 6> kModels = {{{"mlp", mlp},
                                           {"lenet", lenet},
                                           {"convnet", convnet},
                                           {"resnet18", resnet18},
                                           {"resnet50", resnet50},
                                           {"mobilenet", mobilenet}}};

}  // namespace

std::vector<std::string_view> model_names() {
  std::vector<std::string_view> names(kModels.size());
  std::ranges::transform(kModels, names.begin(), &Model::name);
  return names;
}

Symbol build_model(std::string_view name, int class_count) {
  const auto* model = std::ranges::find(kModels, name, &Model::name);
  if (model == kModels.end()) {
    fail("there is no model '{}'; the built-in ones are {}", name, formats::listing(model_names()));
  }
  const Symbol features = model->features(Symbol::variable("data"));
  const Symbol logits = op::fully_connected.named("logits")(features, {.num_hidden = class_count});
  return op::softmax_output.named("softmax")(logits);
}

}  // namespace emmex::train
