// The core without Python, so that a build for another processor can run under an emulator.
//
// Usage: driver KERNEL ARRAY_FILE read|write|encode|encode-roughly
// Each line of input and output is one list of whole numbers. To read or write, a line of signs
// comes before each code or segment. A vector is printed as its numbers' bits.
#include <cstring>
#include <iostream>
#include <iterator>
#include <sstream>

#include "array_file.hpp"

namespace {

using namespace sentcomp;
using Line = std::vector<int>;

std::vector<Line> read_lines() {
  std::vector<Line> lines;
  for (std::string text; std::getline(std::cin, text);) {
    std::istringstream numbers(text);
    lines.emplace_back(std::istream_iterator<int>(numbers), std::istream_iterator<int>());
  }
  return lines;
}

void read(const Coder& coder, const std::vector<Line>& lines, Team& team) {
  ByteStrings signs, codes;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    (i % 2 == 0 ? signs : codes).emplace_back(lines[i].begin(), lines[i].end());
  }
  for (const auto& segment : coder.read(codes, signs, team)) {
    for (const auto& [symbol, form] : segment.value_or(Segment{})) {
      std::cout << symbol << ' ' << form << ' ';
    }
    std::cout << '\n';
  }
}

void write(const Coder& coder, const std::vector<Line>& lines, Team& team) {
  ByteStrings signs;
  std::vector<Segment> segments;
  for (std::size_t i = 0; i + 1 < lines.size(); i += 2) {
    signs.emplace_back(lines[i].begin(), lines[i].end());
    const Line& pairs = lines[i + 1];
    Segment& segment = segments.emplace_back();
    for (std::size_t at = 0; at + 1 < pairs.size(); at += 2) {
      segment.emplace_back(pairs[at], pairs[at + 1]);
    }
  }
  for (const std::string& code : coder.write(segments, signs, team)) {
    for (const char byte : code) std::cout << int{static_cast<uint8_t>(byte)} << ' ';
    std::cout << '\n';
  }
}

void encode(const Encoder& encoder, const std::vector<Line>& lines, Team& team) {
  const std::vector<float> vectors = encoder.encode(lines, team);
  for (std::size_t i = 0; i < vectors.size(); ++i) {
    int32_t bits;
    std::memcpy(&bits, &vectors[i], sizeof bits);
    std::cout << bits << ((i + 1) % encoder.vector_size() == 0 ? '\n' : ' ');
  }
}

}  // namespace

int main(int count, char** arguments) {
  require(count == 4, "usage: driver KERNEL ARRAY_FILE read|write|encode|encode-roughly");
  const Kernels& kernels = find_kernels(arguments[1]);
  const ArrayFile file(arguments[2]);
  const std::string job = arguments[3];
  Team team(2);
  if (job == "encode" || job == "encode-roughly") {
    encode(file.encoder(kernels, job == "encode-roughly"), read_lines(), team);
  } else if (job == "write") {
    write(file.coder(kernels), read_lines(), team);
  } else {
    read(file.coder(kernels), read_lines(), team);
  }
}
