// The file that `tests/support/core_files.py` writes. For each array it has a line, with its name,
// type, number of axes and sizes, and then its bytes.
#pragma once

#include <fstream>
#include <map>
#include <string>
#include <vector>

#include "coder.hpp"
#include "encoder.hpp"

namespace sentcomp {

class ArrayFile {
 public:
  explicit ArrayFile(const std::string& path) {
    std::ifstream file(path, std::ios::binary);
    require(file.good(), path + " cannot be read");
    std::string name, type;
    for (std::size_t axes = 0; file >> name >> type >> axes;) {
      std::vector<int64_t> shape(axes);
      int64_t bytes = type == "int8" ? 1 : 4;
      for (int64_t& size : shape) {
        file >> size;
        bytes *= size;
      }
      Buffer<char>& content = contents_[name];
      content.resize(bytes);
      file.ignore().read(content.data(), bytes);
      const std::size_t slash = name.find('/');
      groups_[name.substr(0, slash)].add(name.substr(slash + 1),
                                         {kTypes.at(type), shape, content.data()});
    }
  }

  Coder coder(const Kernels& kernels) const {
    const Weights& settings = groups_.at("settings");
    const auto number = [&](const char* name) { return settings.integers(name)[0]; };
    return Coder(kernels, groups_.at("decoder"), number("decoder_heads"), number("common"),
                 number("block_size"), number("last_id"));
  }

  Encoder encoder(const Kernels& kernels, bool is_rough) const {
    const Weights& settings = groups_.at("settings");
    return Encoder(kernels, groups_.at("encoder"), settings.integers("encoder_heads")[0], "gelu",
                   *settings.floats("epsilon", 1), is_rough);
  }

  int sign_bytes() const { return groups_.at("settings").integers("vector_size")[0] / 8; }

 private:
  inline static const std::map<std::string, Weights::Type> kTypes{
      {"int8", Weights::Type::int8},
      {"int32", Weights::Type::int32},
      {"float32", Weights::Type::float32}};

  std::map<std::string, Buffer<char>> contents_;
  std::map<std::string, Weights> groups_;
};

}  // namespace sentcomp
