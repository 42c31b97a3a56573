// The module `sentcomp.records._core`. `sentcomp/records/engine.py` describes its interface.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <memory>

#include "coder.hpp"
#include "encoder.hpp"
#include "scan.hpp"

namespace nb = nanobind;
using namespace nb::literals;

namespace sentcomp {
namespace {

template <typename... Constraints>
using Array = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu, Constraints...>;
using Arrays = std::map<std::string, Array<>>;
using Floats = nb::ndarray<nb::numpy, float>;

Weights::Type type_of(const std::string& name, const Array<>& array) {
  if (array.dtype() == nb::dtype<int8_t>()) return Weights::Type::int8;
  require(reinterpret_cast<uintptr_t>(array.data()) % 4 == 0, name + " is not aligned");
  if (array.dtype() == nb::dtype<int32_t>()) return Weights::Type::int32;
  require(array.dtype() == nb::dtype<float>(), name + " has the wrong type of number");
  return Weights::Type::float32;
}

// A model, with the arrays that it points into.
template <typename Model>
struct Loaded {
  template <typename... Settings>
  Loaded(const std::string& kernel, Arrays own_arrays, Settings... settings)
      : arrays(std::move(own_arrays)) {
    Weights weights;
    for (const auto& [name, array] : arrays) {
      const int64_t* shape = array.shape_ptr();
      weights.add(name, {type_of(name, array), {shape, shape + array.ndim()}, array.data()});
    }
    const nb::gil_scoped_release release;
    model.emplace(find_kernels(kernel), weights, settings...);
  }

  Arrays arrays;
  std::optional<Model> model;
};

// Runs `work(team)` without the GIL. A signal's handler may stop it by raising, as on Ctrl-C.
template <typename Work>
auto with_team(int threads, Work work) {
  Team team(threads, [] {
    const nb::gil_scoped_acquire acquire;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  });
  const nb::gil_scoped_release release;
  return work(team);
}

ByteStrings from_python(const std::vector<nb::bytes>& items) {
  ByteStrings strings;
  for (const nb::bytes& item : items) strings.emplace_back(item.c_str(), item.size());
  return strings;
}

Floats to_numpy(std::vector<float> values, std::initializer_list<std::size_t> shape) {
  values.reserve(1);  // NumPy takes no null pointer, even for an empty array
  auto owned = std::make_unique<std::vector<float>>(std::move(values));
  const nb::capsule owner(owned.get(), [](void* pointer) noexcept {
    delete static_cast<std::vector<float>*>(pointer);
  });
  return Floats(owned.release()->data(), shape, owner);
}

std::vector<nb::bytes> write(const Loaded<Coder>& coder, const std::vector<Segment>& segments,
                             const std::vector<nb::bytes>& signs, int threads) {
  const ByteStrings own_signs = from_python(signs);
  const auto work = [&](Team& team) { return coder.model->write(segments, own_signs, team); };
  std::vector<nb::bytes> codes;
  for (const std::string& code : with_team(threads, work)) {
    codes.emplace_back(code.data(), code.size());
  }
  return codes;
}

std::vector<std::optional<Segment>> read(const Loaded<Coder>& coder,
                                         const std::vector<nb::bytes>& codes,
                                         const std::vector<nb::bytes>& signs, int threads) {
  const ByteStrings own_codes = from_python(codes), own_signs = from_python(signs);
  return with_team(threads,
                   [&](Team& team) { return coder.model->read(own_codes, own_signs, team); });
}

Floats encode(const Loaded<Encoder>& encoder, const std::vector<TokenIds>& texts, int threads,
              int second_start) {
  const auto work = [&](Team& team) { return encoder.model->encode(texts, team, second_start); };
  const auto size = static_cast<std::size_t>(encoder.model->vector_size());
  return to_numpy(with_team(threads, work), {texts.size(), size});
}

Floats scan_signs(const Array<uint8_t, nb::ndim<2>>& signs, const Array<float, nb::ndim<1>>& query,
                  int threads) {
  require(query.size() > 0 && query.size() <= 1 << 20 && query.size() == 8 * signs.shape(1),
          "the query must have eight numbers for each byte of signs");
  const auto work = [&](Team& team) {
    return scan(signs.data(), signs.shape(0), static_cast<int>(signs.shape(1)), query.data(), team);
  };
  return to_numpy(with_team(threads, work), {signs.shape(0)});
}

int64_t run_at_peak(const std::string& kernel, int rounds, int threads) {
  require(rounds > 0 && rounds <= 1 << 30, "rounds is out of range");
  const Kernels& kernels = find_kernels(kernel);
  return with_team(threads, [&](Team& team) {
    std::atomic<int64_t> done{0};
    team.run(threads, [&](int) { done += kernels.run_at_peak(rounds); });
    return done.load();
  });
}

}  // namespace
}  // namespace sentcomp

NB_MODULE(_core, module) {
  using namespace sentcomp;
  nb::set_leak_warnings(false);  // a model that is still in use at exit is no leak

  module.def("kernel_names", kernel_names);
  module.def("scan", scan_signs, "signs"_a, "query"_a, "threads"_a);
  module.def("run_at_peak", run_at_peak, "kernel"_a, "rounds"_a, "threads"_a);

  nb::class_<Loaded<Coder>>(module, "Coder")
      .def(nb::init<std::string, Arrays, int, int, int, int>(), "kernel"_a, "weights"_a, "heads"_a,
           "common"_a, "block_size"_a, "end_symbol"_a)
      .def("write", sentcomp::write, "segments"_a, "signs"_a, "threads"_a)
      .def("read", sentcomp::read, "codes"_a, "signs"_a, "threads"_a);

  nb::class_<Loaded<Encoder>>(module, "Encoder")
      .def(nb::init<std::string, Arrays, int, std::string, double, bool>(), "kernel"_a, "weights"_a,
           "heads"_a, "activation"_a, "epsilon"_a, "is_rough"_a)
      .def("encode", encode, "texts"_a, "threads"_a, "second_start"_a = 0);
}
