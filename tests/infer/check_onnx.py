"""Usage: check_onnx.py FOLDER

Checks each NAME.onnx against the images and logits in NAME.expected, and against the metadata of
NAME.safetensors.
"""

import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from safetensors import safe_open

# docs/operators.md of onnx/onnx-tensorrt lists each of these as supported by TensorRT 8.5.
TENSORRT = """Abs Add AveragePool BatchNormalization Clip Concat Conv Div Elu Erf Exp Expand Gather
Gemm GlobalAveragePool GlobalMaxPool HardSigmoid HardSwish Identity LeakyRelu Log LogSoftmax MatMul
Max MaxPool Min Mul Neg Pad Pow ReduceMax ReduceMean ReduceSum Relu Reshape Shape Sigmoid Slice
Softmax Sqrt Sub Tanh Transpose"""

files = sorted(Path(sys.argv[1]).glob("*.onnx"))
assert files
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
for file in files:
    model = onnx.load(file)
    onnx.checker.check_model(model, full_check=True)
    assert {node.op_type for node in model.graph.node} <= set(TENSORRT.split()), file
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    stored = safe_open(file.with_suffix(".safetensors"), "np").metadata()
    assert {"classes", "preprocessing"} <= metadata.keys() and metadata.items() <= stored.items()

    runtime = onnxruntime.InferenceSession(file, options)
    expected = safe_open(file.with_suffix(".expected"), "np")
    images, logits = expected.get_tensor("images"), expected.get_tensor("logits")
    assert np.abs(logits[0] - logits[1]).max() > 1e-2, f"{file} ignores its input"
    for batch in (1, 3, len(images)):
        (output,) = runtime.run(["output"], {"input": images[:batch]})
        np.testing.assert_allclose(
            output, logits[:batch], rtol=0, atol=1e-4, err_msg=file.name, strict=True
        )
    print(f"{file.stem}: off by at most {np.abs(output - logits).max():.1e}")
