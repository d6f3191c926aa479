// Script source, and TorchScript archives with their pickles. No script is run: it is a program,
// and may take as long as it likes.

#include "base/unicode.h"
#include "emmex/module.h"
#include "emmex/tensor.h"
#include "interop/torchscript/conversion.h"
#include "interop/torchscript/syntax/parser.h"
#include "interop/torchscript/syntax/printer.h"
#include "suites/fuzz/target.h"
#include "unit/io/formats/scratch.h"

namespace emmex::fuzz {
namespace {

constexpr std::string_view kMethods[] = {
    R"(def forward(self, x, n: int = 2, s: Optional[str] = None) -> Tuple[Tensor, float]:
  y: Tensor = torch.relu(x[1:, ..., ::-1]) @ x.t() ** 2
  for i, (a, b) in enumerate(zip([1, 2], (0x1f, -3e2))):
    if not i and a is not None or b in [1.5]:
      y[i] += -a
    elif i >= 1:
      continue
    else:
      break
  while bool(y.sum() < 3): y = y * 2; pass
  return y, math.pi if n else inf
)",
    R"(def forward(self, d: Dict[str, List[int]], u: Union[int, float] | None):
  """A note."""
  e = {k: [v * 2 for v in d[k] if v] for k in d}
  z = annotate(List[Tuple[()]], [])
  assert isinstance(u, (int, float)), 'no \x41\101\n' "number"
  del e['a']
  if hasattr(self, "w"):
    raise ValueError("{}".format(getattr(self, "w")))
  with self.guard as g:
    return self.other(*z, dim=~1)

def other(self, dim: int):  # A comment.
  return \
    self.child(dim % 2 // 1 << 3)
)"};

// What only an archive's code may have.
constexpr std::string_view kClasses = R"(class Colour(Enum):
  RED = 1
  BLUE = "b"
class Pair(NamedTuple):
  first : int
  second : Optional[__torch__.Pair] = None
class Plain:
  def __init__(self: __torch__.Plain) -> NoneType:
    self.count = 0
class Face(ModuleInterface):
  def forward(self, x: Tensor) -> Tensor:
    pass
def helper(x: Tensor) -> Tensor:
  def later():
    return ops.prim.dtype(x)
  return fork(later)
class Net(Module):
  __parameters__ = []
  __buffers__ = []
  __annotations__ = []
  __annotations__["0"] = __torch__.Pair
  colour : __torch__.Colour
  plain : __torch__.Plain
  place : Device
  size : Final[int] = 3
  def forward(self: __torch__.Net, x: Tensor) -> Tensor:
    p = __torch__.Plain.__new__(__torch__.Plain)
    c = unchecked_cast(__torch__.Colour, __torch__.Colour.RED)
    return __torch__.helper(x), CONSTANTS.c0, CONSTANTS.c1, uninitialized(int)
)";

void use(const Module& module) {
  accepts([&] {
    const std::string shown = module.dump();
    require(is_utf8(shown) && shown.find('\x1B') == shown.npos, "a dump can't steer a terminal");
  });
  accepts([&] { module.named_attributes(); });
  accepts([&] { module.arguments(); });
  accepts([&] {
    constexpr std::size_t kMostCopiedBytes = 1 << 20;
    std::size_t size_bytes = 0;
    torchscript::IValue root = module.object();
    torchscript::for_each_tensor(root, [&](torchscript::IValue& tensor) {
      size_bytes += tensor.get<NDArray>()->size_bytes();
    });
    if (size_bytes > kMostCopiedBytes) return;
    require(Module::from_bytes(module.clone().to_bytes()).method_names() == module.method_names(),
            "saving a module adds no method and loses none");
  });
}

Texts script_seeds() {
  return {std::string(kMethods[0]),
          std::string(kMethods[1]),
          std::string(kClasses),
          "def f(self):\r\n\treturn 1j\r\n",
          "op_version_set = 1\nimport a.b\ndef f(x: Tensor):\n  return x\n",
          "def f(self):\n  return [1]"};
}

bool run_script(std::string_view source) {
  accepts([&] { torchscript::parse_type(source); });
  const bool is_saved_code = accepts([&] {
    const auto library = std::make_shared<torchscript::Library>();
    library->version = 10;
    torchscript::parse_file(*library, torchscript::source_of("code", source), "__torch__");
    const auto unchanged = [](const std::string& name) { return name; };
    for (const auto& [name, function] : library->functions)
      torchscript::source_of(function, 0, unchanged);
  });
  const Module module("Fuzzed");
  if (!accepts([&] { module.define(source); })) return is_saved_code;
  use(module);
  return true;
}

std::string pickled_string(std::string_view letters) {
  return "X" + scratch::packed({static_cast<std::uint32_t>(letters.size())}) + std::string(letters);
}

// Our writer has no way to start from classes, so these pickles are spelled out.
std::string archive_with_classes() {
  const std::string plain = "c__torch__\nPlain\n)\x81}" + pickled_string("count") + "M\1\1sb";
  const std::string colour = "c__torch__\nColour\nK\1R";
  return joined_parts(
      {"a/data.pkl\n\x80\2c__torch__\nNet\nq\1)\x81}(" + pickled_string("0") + "K\1K\2N\x86\x86" +
           pickled_string("colour") + colour + pickled_string("plain") + plain +
           pickled_string("place") + "ctorch\ndevice\n" + pickled_string("cuda:1") + "\x85Rub.",
       "a/constants.pkl\n\x80\2(" + plain + "]q\1" + colour + "ah\1\x8A\1\xFF\x88\x89\x87t.",
       "a/version\n3\n", "a/code/__torch__.py\n" + std::string(kClasses)});
}

Texts pickle_seeds() {
  const Module layer("Layer");
  layer.register_parameter("weight", NDArray::ones({2, 3}));
  layer.define("forward", {"x"}, Symbol::variable("x") * Symbol::variable("weight"));
  const Module net("Net");
  net.register_module("0", layer);
  net.register_module("again", layer);
  net.register_buffer("steps", NDArray::ones({}, DType::kInt64));
  net.register_attribute("table", Dynamic::dict({{"a", Dynamic::list({1.5, 2.0})}}));
  net.register_attribute("mixed", Dynamic::tuple({Dynamic(), true, std::int64_t{1} << 40, "s"}));
  net.define("def forward(self, x):\n  return self.again(getattr(self, '0')(x))");
  const Bytes classes = Module::from_bytes(zip_of(archive_with_classes())).to_bytes();
  return {string_of(layer.to_bytes()), parts_of_zip(layer.to_bytes()), parts_of_zip(net.to_bytes()),
          archive_with_classes(), parts_of_zip(classes)};
}

bool run_pickle(std::string_view input) {
  return accepts([&] { use(Module::from_bytes(zip_of(input))); });
}

// Mostly a pickle, since source has a fuzzer of its own.
std::string mutated_entry(std::string_view input, std::mt19937& draws) {
  Texts parts = parts_of(input);
  std::string* part = &parts[draws() % parts.size()];
  for (int tries = 0; tries < 4 && part->find(".pkl\n") == part->npos; ++tries)
    part = &parts[draws() % parts.size()];
  const std::size_t start = part->find('\n') + 1;
  *part = part->substr(0, start) + mutated_bytes(part->substr(start));
  return joined_parts(parts);
}

Texts script_words() {
  Texts words = words_in(
      "def class if elif else for in while with as not and or is None True return raise assert del "
      "pass break "
      "self torch. Optional[ List[ Dict[ Tuple[ Union[ Final[ Any Future[ __torch__. CONSTANTS.c0 "
      "annotate( getattr( "
      "isinstance( __annotations__ __parameters__ __forward_hooks__ ... :: ** -> += \"\"\" \\\n "
      "\\x 1e 0x");
  words.insert(words.end(), {"\n  ", "\n    ", " for i in ", " if x else "});
  return words;
}

Texts pickle_words() {
  return words_in(
      "ctorch._utils\n_rebuild_tensor_v2\n ctorch\nBoolStorage\n ccollections\nOrderedDict\n)R "
      "ctorch.jit._pickle\nbuild_intlist\n ]q\1 }q\2 q\3 h\1 h\2 h\3 h\1a h\1h\1\x86q\1 )\x81 K\1 "
      "K\2 J\xFF\xFF\xFF\x7F \x85 \x86");
}

}  // namespace

std::vector<Target> script_targets() {
  return {{"pickle", pickle_seeds, run_pickle, pickle_words, mutated_entry},
          {"script", script_seeds, run_script, script_words}};
}

}  // namespace emmex::fuzz
