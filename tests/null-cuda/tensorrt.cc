// A TensorRT 10 that builds and computes nothing, at known costs.
// Its interfaces are binary-stable within a major version, so methods are named by their place in each virtual
// table, and no NVIDIA header is needed.
#include <cstdlib>
#include <map>

#include "board.h"
#include "onnx.h"

namespace {

using onnx::Bytes;

struct Dims {
    int32_t rank;
    int64_t sizes[8];
};

Dims dims_of(const onnx::Value &value) {
    Dims dims{int32_t(value.sizes.size()), {}};
    std::copy(value.sizes.begin(), value.sizes.end(), dims.sizes);
    return dims;
}

using Slot = void (*)();
#define METHOD(slot, ...) {slot, Slot(+[] __VA_ARGS__)}

// Slots are numbered as on Linux. Microsoft's compiler gives a destructor one slot and not two, and has a method
// return a structure through a pointer that follows `this`.
#ifdef _WIN32
constexpr bool IS_MICROSOFTS = true;
#else
constexpr bool IS_MICROSOFTS = false;
#endif

template <auto method, class Self, class... Arguments>
Slot returning_dims(Dims (*)(Self *, Arguments...)) {
    if (!IS_MICROSOFTS) return Slot(method);
    return Slot(+[](Self *self, Dims *out, Arguments... arguments) { return &(*out = method(self, arguments...)); });
}
#define DIMS_METHOD(slot, method) {slot, returning_dims<method>(method)}

// Every interface is a shell that forwards to an implementation; here one object is both.
// A method that is not listed succeeds and does nothing, and nothing is ever freed.
struct Object {
    static constexpr int SLOTS = 128;
    Slot *table = new Slot[SLOTS];
    Object *implementation = this;

    explicit Object(const std::map<int, Slot> &methods) {
        std::fill_n(table, SLOTS, Slot(+[] { return 1L; }));
        for (auto [slot, method] : methods) table[IS_MICROSOFTS && slot > 0 ? slot - 1 : slot] = method;
    }
};

struct Memory : Object {
    std::string bytes;

    explicit Memory(Bytes bytes)
        : Object({METHOD(2, (Memory *self) { return self->bytes.data(); }),
                  METHOD(3, (Memory *self) { return self->bytes.size(); })}),
          bytes(bytes) {}
};

struct Tensor : Object {
    onnx::Value value;

    static Dims shape(Tensor *self) { return dims_of(self->value); }

    explicit Tensor(const onnx::Value &value)
        : Object({METHOD(3, (Tensor *self) { return self->value.name.c_str(); }),
                  DIMS_METHOD(5, shape),
                  METHOD(21, () { return false; })}),  // isShapeTensor
          value(value) {}
};

struct Network : Object {
    onnx::Model model;

    Network()
        : Object({METHOD(12, () { return 0; }),  // getNbLayers
                  METHOD(14, (Network *self) { return self->model.inputs.size(); }),
                  METHOD(15, (Network *self, int index) { return new Tensor(self->model.inputs[index]); }),
                  METHOD(16, (Network *self) { return self->model.outputs.size(); }),
                  METHOD(17, (Network *self, int index) { return new Tensor(self->model.outputs[index]); })}) {}
};

bool is_refused(const std::string &op) {
    const char *refused = getenv("NULL_TRT_UNSUPPORTED");
    return refused && ("," + std::string(refused) + ",").find("," + op + ",") != Bytes::npos;
}

struct Parser : Object {
    Network *network;
    std::vector<std::vector<int64_t>> subgraphs;

    // Splits the model at each operator that is refused.
    static bool parse(Parser *self, const char *bytes, size_t size) {
        self->network->model = onnx::Model({bytes, size});
        auto &operators = self->network->model.operators;
        auto &subgraphs = self->subgraphs;
        subgraphs.clear();
        for (int64_t node = 0; node < int64_t(operators.size()); node++) {
            if (is_refused(operators[node])) continue;
            if (subgraphs.empty() || subgraphs.back().back() != node - 1) subgraphs.emplace_back();
            subgraphs.back().push_back(node);
        }
        return std::none_of(operators.begin(), operators.end(), is_refused);
    }

    static int64_t *nodes(Parser *self, int64_t index, int64_t *count) {
        *count = self->subgraphs[index].size();
        return self->subgraphs[index].data();
    }

    explicit Parser(Network *network)
        : Object({{0, Slot(parse)},
                  {17, Slot(parse)},
                  METHOD(18, (Parser *self) { return self->subgraphs.size(); }),
                  {20, Slot(nodes)},
                  {21, Slot(parse)}}),
          network(network) {}
};

struct Context : Object {
    const onnx::Model &model;
    std::map<std::string, Dims> given;

    static bool set_shape(Context *self, const char *name, Dims *dims) {
        self->given[name] = *dims;
        return true;
    }

    // A free size of an output is the first input's size on that axis.
    static Dims shape(Context *self, const char *name) {
        if (self->given.count(name)) return self->given[name];
        size_t index = self->model.find(name);
        Dims dims = dims_of(self->model.at(index));
        for (int axis = 0; index >= self->model.inputs.size() && axis < dims.rank; axis++) {
            if (dims.sizes[axis] >= 0) continue;
            dims.sizes[axis] = std::max<int64_t>(1, self->given[self->model.at(0).name].sizes[axis]);
        }
        return dims;
    }

    // Everything else counts as fused into a convolution or a matrix product.
    static bool enqueue(Context *self) {
        for (auto &op : self->model.operators) {
            if (op == "Conv" || op == "Gemm" || op == "MatMul") null_kernel();
        }
        return true;
    }

    explicit Context(const onnx::Model &model)
        : Object({{21, Slot(set_shape)}, DIMS_METHOD(22, shape), {37, Slot(enqueue)}}), model(model) {}
};

// A serialised engine is the model itself.
struct Engine : Object {
    onnx::Model model;

    static Context *context(Engine *self) { return new Context(self->model); }
    static Dims shape(Engine *self, const char *name) { return dims_of(self->model.at(self->model.find(name))); }

    static int direction(Engine *self, const char *name) {
        enum { INPUT = 1, OUTPUT = 2 };
        return self->model.find(name) < self->model.inputs.size() ? INPUT : OUTPUT;
    }

    explicit Engine(Bytes bytes)
        : Object({METHOD(4, (Engine *self) { return new Memory(self->model.bytes); }),
                  {5, Slot(context)},
                  {6, Slot(context)},
                  DIMS_METHOD(19, shape),
                  METHOD(22, () { return false; }),  // isShapeInferenceIO
                  {23, Slot(direction)},
                  METHOD(30, (Engine *self) { return self->model.inputs.size() + self->model.outputs.size(); }),
                  METHOD(31, (Engine *self, int index) { return self->model.at(index).name.c_str(); })}),
          model(bytes) {}
};

struct Profile : Object {
    std::map<std::pair<std::string, int>, Dims> bounds;

    static bool set(Profile *self, const char *name, int which, Dims *dims) {
        self->bounds[{name, which}] = *dims;
        return true;
    }

    static Dims get(Profile *self, const char *name, int which) { return self->bounds[{name, which}]; }

    Profile() : Object({{2, Slot(set)}, DIMS_METHOD(3, get)}) {}
};

Object *timing_cache() {
    return new Object({METHOD(2, () { return new Memory("timings"); })});
}

Object *builder_config() { return new Object({{40, Slot(timing_cache)}, {42, Slot(timing_cache)}}); }

Memory *build(Object *, Network *network) {
    null_spend("NULL_TRT_BUILD_MS", 3000);
    null_log("build", 1);
    return new Memory(network->model.bytes);
}

Engine *load(Object *, const char *bytes, size_t size) {
    null_spend("NULL_TRT_LOAD_MS", 100);
    null_log("load", 1);
    return new Engine({bytes, size});
}

}  // namespace

extern "C" {
int32_t getInferLibVersion() { return 101600; }
void *getPluginRegistry() { return new Object({}); }
void *createInferRefitter_INTERNAL() { return nullptr; }
void *createNvOnnxParserRefitter_INTERNAL() { return nullptr; }
void *createNvOnnxParser_INTERNAL(Network *network) { return new Parser(network); }

// Microsoft's compiler also puts a later overload of this method before it.
void *createInferRuntime_INTERNAL() { return new Object({{IS_MICROSOFTS ? 4 : 3, Slot(load)}}); }

void *createInferBuilder_INTERNAL() {
    return new Object({METHOD(5, () { return 0; }),  // getNbDLACores
                       {7, Slot(builder_config)},
                       METHOD(8, () { return new Network; }),
                       METHOD(9, () { return new Profile; }),
                       {14, Slot(build)}});
}
}
