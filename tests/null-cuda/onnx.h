// As much of an ONNX model as the TensorRT stand-in needs, read straight from its protobuf bytes.
#pragma once
#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace onnx {

using Bytes = std::string_view;

inline uint64_t varint(Bytes &in) {
    uint64_t value = 0;
    for (int shift = 0;; shift += 7) {
        uint8_t byte = in[0];
        in.remove_prefix(1);
        value |= uint64_t(byte & 127) << shift;
        if (byte < 128) return value;
    }
}

// The bytes of each occurrence of a field.
inline std::vector<Bytes> all(Bytes in, uint64_t field) {
    enum { VARINT = 0, FIXED_64 = 1, SIZED = 2 };
    std::vector<Bytes> found;
    while (!in.empty()) {
        uint64_t key = varint(in), wire = key & 7;
        size_t size = wire == SIZED ? varint(in) : wire == FIXED_64 ? 8 : 4;
        if (wire == VARINT) {
            Bytes rest = in;
            varint(rest);
            size = in.size() - rest.size();
        }
        if (key >> 3 == field) found.push_back(in.substr(0, size));
        in.remove_prefix(size);
    }
    return found;
}

inline Bytes one(Bytes in, uint64_t field) {
    auto found = all(in, field);
    return found.empty() ? Bytes() : found[0];
}

struct Value {
    std::string name;
    // A free size is -1.
    std::vector<int64_t> sizes;

    explicit Value(Bytes info) {
        enum { NAME = 1, TYPE = 2, TENSOR = 1, SHAPE = 2, DIM = 1, DIM_VALUE = 1 };
        name = one(info, NAME);
        for (Bytes dim : all(one(one(one(info, TYPE), TENSOR), SHAPE), DIM)) {
            Bytes size = one(dim, DIM_VALUE);
            sizes.push_back(size.empty() ? -1 : int64_t(varint(size)));
        }
    }
};

struct Model {
    std::string bytes;
    std::vector<Value> inputs, outputs;
    std::vector<std::string> operators;

    explicit Model(Bytes model = {}) : bytes(model) {
        enum { GRAPH = 7, NODE = 1, OP_TYPE = 4, WEIGHT = 5, WEIGHT_NAME = 8, INPUT = 11, OUTPUT = 12 };
        Bytes graph = one(bytes, GRAPH);
        std::vector<Bytes> weights;
        for (Bytes weight : all(graph, WEIGHT)) weights.push_back(one(weight, WEIGHT_NAME));
        for (Bytes info : all(graph, INPUT)) {
            Value input(info);
            if (!std::count(weights.begin(), weights.end(), input.name)) inputs.push_back(input);
        }
        for (Bytes info : all(graph, OUTPUT)) outputs.emplace_back(info);
        for (Bytes node : all(graph, NODE)) operators.emplace_back(one(node, OP_TYPE));
    }

    // Inputs come first, then outputs.
    const Value &at(size_t index) const {
        return index < inputs.size() ? inputs[index] : outputs[index - inputs.size()];
    }

    size_t find(Bytes name) const {
        size_t index = 0;
        while (at(index).name != name) index++;
        return index;
    }
};

}  // namespace onnx
