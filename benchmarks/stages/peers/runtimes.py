"""Inference of a torch network in ONNX Runtime and OpenVINO. Export, quantization and compilation are not timed."""

import io
import os
import tempfile
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.stages.scheduling import time_peer
from benchmarks.timing import Timing

# Both runtimes start to send telemetry when they are imported, so these must be set first.
os.environ.update(ORT_DISABLE_TELEMETRY="1", OPENVINO_TELEMETRY_OPTOUT="1")

_INPUT_NAME = "inputs"
_CALIBRATION_BATCH_COUNT = 4
_QUANTIZED_OPERATOR_TYPES = ("Conv", "Relu", "Add", "MaxPool", "Resize")

type _InferenceFunction = Callable[[np.ndarray], np.ndarray]


class ExportableNetwork(nn.Module):
    """A network with its pre- and postprocessing in one module, so that a runtime can fuse those steps too.

    Args:
        network: The network, on the CPU. It is switched to evaluation mode.
        run_network: Takes `network` and a batch, and returns the output.
    """

    def __init__(self, network: nn.Module, run_network: Callable[[nn.Module, Tensor], Tensor]) -> None:
        super().__init__()
        self.network = network
        self.run_network = run_network
        self.eval()

    def forward(self, inputs: Tensor) -> Tensor:
        """Run the network with its pre- and postprocessing.

        Args:
            inputs: A batch of shape (B, C, H, W).

        Returns:
            The result of `run_network`.
        """
        return self.run_network(self.network, inputs)


class _CalibrationReader:
    """Supplies batches through the interface of ONNX Runtime's `CalibrationDataReader`."""

    def __init__(self, batches: Sequence[np.ndarray]) -> None:
        self._feeds = ({_INPUT_NAME: batch} for batch in batches)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._feeds, None)


def time_runtimes(
    network: nn.Module, batches: Sequence[np.ndarray], *, int8: bool = False
) -> dict[str, Timing[list[np.ndarray]]]:
    """Export a network to ONNX, and time each runtime on the CPU.

    Args:
        network: The network, on the CPU and in evaluation mode.
        batches: Arrays of shape (B, C, H, W). If all have the same shape, the graph is specialized to it.
        int8: Whether to quantize the graph, with calibration on the first of `batches`.

    Returns:
        The duration and the outputs of each runtime, by its name.
    """
    onnx_model = _export_to_onnx(network, batches)
    name_suffix = ""
    if int8:
        onnx_model = _quantize_model(onnx_model, batches[:_CALIBRATION_BATCH_COUNT])
        name_suffix = ", int8"
    return {
        f"ONNX Runtime{name_suffix}": time_peer(partial(_load_in_onnx_runtime, onnx_model), batches),
        f"OpenVINO{name_suffix}": time_peer(partial(_load_in_openvino, onnx_model), batches),
    }


def _export_to_onnx(network: nn.Module, batches: Sequence[np.ndarray]) -> bytes:
    dynamic_axes = None
    if len({batch.shape for batch in batches}) > 1:
        dynamic_axes = {_INPUT_NAME: [2, 3]}
    example_inputs = (torch.from_numpy(batches[0]),)
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            network,
            example_inputs,
            buffer,  # type: ignore[arg-type]
            input_names=[_INPUT_NAME],
            dynamic_axes=dynamic_axes,
            dynamo=False,
        )
    return buffer.getvalue()


def _quantize_model(onnx_model: bytes, calibration_batches: Sequence[np.ndarray]) -> bytes:
    """Quantize the nodes from the first convolution to the last to 8-bit integers."""
    import onnx
    from onnxruntime.quantization import QuantType, quantize_static

    model = onnx.load_from_string(onnx_model)
    nodes = model.graph.node
    convolution_indices = [index for index, node in enumerate(nodes) if node.op_type == "Conv"]
    quantized_nodes = nodes[convolution_indices[0] : convolution_indices[-1] + 1]
    with tempfile.TemporaryDirectory() as directory:
        output_path = Path(directory, "model.onnx")
        quantize_static(
            model,
            output_path,
            _CalibrationReader(calibration_batches),
            per_channel=True,
            reduce_range=True,
            activation_type=QuantType.QUInt8,
            op_types_to_quantize=list(_QUANTIZED_OPERATOR_TYPES),
            nodes_to_quantize=[node.name for node in quantized_nodes],
        )
        return output_path.read_bytes()


def _load_in_onnx_runtime(onnx_model: bytes, worker_count: int) -> _InferenceFunction:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads() // worker_count
    session = onnxruntime.InferenceSession(onnx_model, options, ["CPUExecutionProvider"])
    return lambda batch: session.run(None, {_INPUT_NAME: batch})[0]


def _load_in_openvino(onnx_model: bytes, worker_count: int) -> _InferenceFunction:
    """Compile the model. OpenVINO selects bfloat16 automatically on a CPU that supports it."""
    import openvino

    core = openvino.Core()
    config = {"NUM_STREAMS": str(worker_count), "INFERENCE_NUM_THREADS": torch.get_num_threads()}
    compiled_model = core.compile_model(core.read_model(onnx_model), "CPU", config)
    return lambda batch: compiled_model.create_infer_request().infer(batch, share_inputs=True)[0]
