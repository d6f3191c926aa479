#include "cli/input_metadata.h"

#include <algorithm>

#include "interop/onnx/wire.h"
#include "interop/torchscript/archive/pickle.h"
#include "io/formats/archive.h"
#include "io/formats/variables.h"

namespace emmex::cli {
namespace {

// ModelProto.metadata_props, whose entries have a key and a value.
constexpr int kOnnxMetadataField = 14;
constexpr std::string_view kOnnxKey = "emmex.inputs";
constexpr std::string_view kArchiveEntry = "extra/emmex-inputs.json";
constexpr std::string_view kTracedInputs = "traced_inputs.pkl";

// The InputNote of a model of one input, as variable attributes, adjusted to the batch's shape.
Attrs note_for(const Model& model, const Shape& batch) {
  std::optional<train::InputNote> note = train::read_note(model.only_input());
  if (!note || batch.rank() < 2) return {};
  const Shape sample = batch.without(0);
  if (sample.size() != note->image_shape.size() && sample.rank() == 3) note->image_shape = sample;
  const auto variable = graph::make_variable("", {});
  train::write_note(*variable, *note);
  // The input may take images flattened. In a checkpoint, 0 is an unknown dimension.
  if (sample != note->image_shape) variable->attrs["__shape__"] = to_string(batch.with(0, 0));
  return variable->attrs;
}

std::string onnx_metadata_in(ByteView file) {
  for (onnx::FieldReader fields(file); const auto field = fields.next();) {
    if (field->number != kOnnxMetadataField) continue;
    std::map<std::uint64_t, std::string> entry;
    for (onnx::FieldReader parts(field->bytes()); const auto part = parts.next();)
      entry[part->number] = part->string();
    if (entry[1] == kOnnxKey) return entry[2];
  }
  return "";
}

void annotate_from_json(std::string_view json, Model& model) try {
  if (json.empty()) return;
  const Json inputs = formats::parse_json(json);
  for (const auto& [name, attributes] : inputs.members()) {
    for (const auto& [key, value] : attributes.members()) model.annotate(name, key, value.string());
  }
} catch (const Error& error) {
  rethrow_at("the metadata of its inputs", error);
}

// A model may have been cast after it was traced, so the traced dtype of floats tells nothing.
void annotate_from_trace(ByteView pickle, Model& model) {
  torchscript::Storages without_elements;
  const torchscript::IValue methods =
      torchscript::read_pickle(pickle, *std::make_shared<torchscript::Library>(), without_elements);
  const auto* const by_name = methods.get<torchscript::DictPointer>();
  const torchscript::IValue* const forward =
      by_name ? (*by_name)->find(std::string("forward")) : nullptr;
  const torchscript::IValues* const examples = forward ? forward->items() : nullptr;
  for (std::size_t i = 0; examples && i < std::min(examples->size(), model.inputs().size()); ++i) {
    const NDArray* const example = (*examples)[i].get<NDArray>();
    if (example != nullptr && !is_floating(example->dtype()))
      model.set_dtype(model.inputs()[i], example->dtype());
  }
}

}  // namespace

ByName<Attrs> attributes_to_keep(const Model& source, const Model& result,
                                 const std::vector<std::string>& source_inputs,
                                 const ByName<NDArray>& samples) {
  ByName<Attrs> attributes;
  for (std::size_t i = 0; const std::string& name : result.inputs()) {
    const NDArray& sample = samples.at(source_inputs.at(i++));
    Attrs own = samples.size() == 1 ? note_for(source, sample.shape()) : Attrs{};
    if (result.dtype_of(name) == DType::kUnknown && sample.dtype() != result.real_dtype())
      own[Model::kDTypeKey] = std::to_string(static_cast<int>(sample.dtype()));
    if (!own.empty()) attributes[name] = std::move(own);
  }
  return attributes;
}

Bytes with_input_attributes(Bytes file, ModelKind kind, const ByName<Attrs>& attributes) {
  if (attributes.empty()) return file;
  Json::Object inputs;
  for (const auto& [name, own] : attributes)
    inputs.emplace_back(name, Json::Object(own.begin(), own.end()));
  const std::string json = dump_json(std::move(inputs));
  if (kind == ModelKind::kOnnx) {  // A field may be added to a message at its end.
    onnx::MessageWriter field;
    field.message(kOnnxMetadataField, onnx::MessageWriter().string(1, kOnnxKey).string(2, json));
    std::ranges::copy(field.take(), std::back_inserter(file));
    return file;
  }
  std::vector<formats::ZipMember> members;
  formats::read_zip(file, [&](std::string_view name, ByteView content) {
    members.push_back({std::string(name), {content.begin(), content.end()}});
  });
  file = Bytes();
  const std::string folder = members.at(0).name.substr(0, members[0].name.find('/') + 1);
  const ByteView content = bytes_of(json);
  members.push_back({text("{}{}", folder, kArchiveEntry), {content.begin(), content.end()}});
  return formats::write_zip(members);
}

void read_input_attributes(ByteView file, ModelKind kind, Model& model) {
  if (kind == ModelKind::kOnnx) return annotate_from_json(onnx_metadata_in(file), model);
  const auto inner = [](std::string_view name) { return name.substr(name.find('/') + 1); };
  formats::read_zip(
      file,
      [&](std::string_view name, ByteView content) {
        if (inner(name) == kTracedInputs) return annotate_from_trace(content, model);
        annotate_from_json(chars_of(content), model);
      },
      [&](std::string_view name) {
        return inner(name) == kArchiveEntry || inner(name) == kTracedInputs;
      });
}

Checkpoint noted_checkpoint(const Model& model, const ByName<NDArray>& samples,
                            const CheckpointOptions& options) {
  Checkpoint checkpoint = model.to_checkpoint(samples, options);
  if (samples.size() != 1) return checkpoint;
  const auto& [name, sample] = *samples.begin();
  for (const formats::Variable& variable : formats::variables_of(checkpoint.symbol)) {
    if (variable.name() == name) variable.node->attrs.merge(note_for(model, sample.shape()));
  }
  return checkpoint;
}

}  // namespace emmex::cli
