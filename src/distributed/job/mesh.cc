#include "distributed/job/mesh.h"

#include "base/process.h"

namespace emmex::distributed {
namespace {

Path transport_file() { return library_folder() / "libemmex-gloo.so"; }

}  // namespace

bool has_transport() { return is_file(transport_file()); }

NewMesh load_transport() {
  if (!has_transport())
    fail("a distributed KVStore needs Gloo, and this Emmex was built without it");
  return reinterpret_cast<NewMesh>(function_in_library(transport_file(), "emmex_new_mesh"));
}

}  // namespace emmex::distributed
