// A program on onnxruntime-node that calls conv.onnx with two shapes.
const ort = require("onnxruntime-node");

async function main() {
  const session = await ort.InferenceSession.create("conv.onnx", { intraOpNumThreads: 1 });
  for (let call = 0; call < 20; call++) {
    const side = call % 2 ? 8 : 16;
    await session.run({ x: new ort.Tensor("float32", new Float32Array(3 * side * side), [1, 3, side, side]) });
  }
  console.log("20 calls");
}

main();
