"""Turns a Llama, Granite or SmolLM3 model into the 8-bit ONNX graphs that the embedded engine runs.

The network is cut at each attention, which works on one sequence at a time. All between two cuts is a stage, which
works on the tokens of every sequence at once. Stage 0 embeds tokens, and the last one gives logits.
"""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from scipy.linalg import hadamard

from .catalog import CONTEXT_TOKENS
from .originals import Originals

Weights = NDArray[np.float32]
_FLOAT, _INT32 = TensorProto.FLOAT, TensorProto.INT32
_BLOCK = 64
# A few activations are far larger than the rest, and would leave those no bits. This orthogonal matrix spreads each
# over its block. It is applied to both sides of a product, which is therefore unchanged.
_ROTATION = (hadamard(_BLOCK) / np.sqrt(_BLOCK)).astype(np.float32)
_ROWS_AT_ONCE = 1024


def convert(originals: Originals, target: Path) -> Iterator[float]:
    """Write the engine's files into the folder `target`, yielding the share that is done."""
    config, layers = originals.config, originals.config["num_hidden_layers"]
    for number in range(layers + 1):
        _stage(originals, number).save(target / f"stage-{number}.onnx")
        yield (number + 1) / (layers + 1)
    _attention(config).save(target / "attention.onnx")
    shutil.copyfile(originals.paths["tokenizer.json"], target / "tokenizer.json")
    described = config | {"chat_template": originals.chat_template, "context": CONTEXT_TOKENS}
    (target / "config.json").write_text(json.dumps(described), encoding="utf-8")


def _stage(originals: Originals, number: int) -> "_Graph":
    """The part of layer `number - 1` after its attention, and the part of layer `number` before its own."""
    config, graph = originals.config, _Graph()
    # Granite's multipliers are folded into the weights. The other models have none.
    residual = config.get("residual_multiplier", 1)

    def weights(layer: int, *names: str) -> Weights:
        return np.concatenate([originals.tensor(f"model.layers.{layer}.{name}.weight") for name in names])

    def normed(hidden: str, gain: Weights, *matrices: Weights) -> list[str]:
        # A norm's gain is uneven, so the activations and the weights each take its square root.
        root = np.sqrt(np.abs(gain))
        for matrix in matrices:
            matrix *= np.copysign(root, gain)
        return graph.linears(graph.op("RMSNormalization", hidden, root, epsilon=config["rms_norm_eps"]), *matrices)

    if number == 0:
        embedding = originals.tensor("model.embed_tokens.weight").astype(np.float16)
        rows = graph.op("Cast", graph.op("Gather", embedding, graph.input("tokens", _INT32)), to=_FLOAT)
        hidden = graph.op("Mul", rows, np.float32(config.get("embedding_multiplier", 1)))
    else:
        layer = number - 1
        attended = graph.linear(graph.input("attended"), weights(layer, "self_attn.o_proj") * residual)
        hidden = graph.op("Add", graph.input("hidden"), attended)
        names = ("post_attention_layernorm", "mlp.gate_proj", "mlp.up_proj")
        gate, up = normed(hidden, *(weights(layer, name) for name in names))
        gated = graph.op("Mul", graph.op("com.microsoft.QuickGelu", gate, alpha=1.0), up)  # With alpha 1, it is SiLU.
        hidden = graph.op("Add", hidden, graph.linear(gated, weights(layer, "mlp.down_proj") * residual))

    if number < config["num_hidden_layers"]:
        qkv = weights(number, *(f"self_attn.{name}_proj" for name in "qkv"))
        return graph.outputs(hidden, *normed(hidden, weights(number, "input_layernorm"), qkv))
    assert config["tie_word_embeddings"]
    gain = originals.tensor("model.norm.weight") / config.get("logits_scaling", 1)
    return graph.outputs(*normed(hidden, gain, originals.tensor("model.embed_tokens.weight")))


def _attention(config: dict[str, Any]) -> "_Graph":
    """One sequence's new tokens attend to its cache, to which their keys and values are added in place."""
    graph = _Graph()
    names = ("qkv", "", "", "keys", "values", "last", "length", "cos", "sin")
    inputs = [name and graph.input(name, _INT32 if name in ("last", "length") else _FLOAT) for name in names]
    node = helper.make_node(
        "GroupQueryAttention",
        inputs,
        ["attended", "new_keys", "new_values"],
        domain="com.microsoft",
        num_heads=config["num_attention_heads"],
        kv_num_heads=config["num_key_value_heads"],
        scale=config.get("attention_multiplier", (config["hidden_size"] / config["num_attention_heads"]) ** -0.5),
        do_rotary=1,
    )
    graph.nodes.append(node)
    return graph.outputs(*node.output)


def quantized(weights: Weights) -> tuple[NDArray[np.int8], Weights]:
    """Rotated weights as integers, and a scale for each output."""
    rotated = (weights.reshape(-1, _BLOCK) @ _ROTATION).reshape(weights.shape)
    # AVX2 adds each two neighbouring products in 16 bits. Their weights' sum is bounded too, so that none overflows.
    largest = np.maximum(np.abs(rotated).max(1), np.abs(rotated[:, ::2] + rotated[:, 1::2]).max(1))
    scales = np.maximum(largest, 1e-20) / 127
    return np.rint(rotated / scales[:, None]).astype(np.int8), scales


class _Graph:
    """An ONNX graph being written. Values are known by their names, and arrays become constants."""

    def __init__(self) -> None:
        self._model = helper.make_model(
            helper.make_graph([], "stage", [], []),
            opset_imports=[helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)],
            ir_version=11,
        )
        self._graph, self.nodes = self._model.graph, self._model.graph.node

    def input(self, name: str, kind: int = _FLOAT) -> str:
        self._graph.input.append(helper.make_tensor_value_info(name, kind, None))
        return name

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        domain, _, kind = kind.rpartition(".")
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"{kind}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [output], domain=domain, **attributes))
        return output

    def linear(self, values: str, weights: Weights) -> str:
        return self.linears(values, weights)[0]

    def linears(self, values: str, *matrices: Weights) -> list[str]:
        """Products in 8-bit integers. Each token has its own scale, so that none depends on the rest of its batch."""
        blocks = self.op("MatMul", self.op("Reshape", values, np.array([-1, _BLOCK])), _ROTATION)
        rotated = self.op("Reshape", blocks, np.array([-1, matrices[0].shape[1]]))
        largest = self.op("ReduceMax", self.op("Abs", rotated), np.array([1]))
        scale = self.op("Max", largest, np.float32(1e-20))
        step, zero = np.float32(1 / 127), np.uint8(128)
        integers = self.op("QuantizeLinear", self.op("Div", rotated, scale), step, zero)
        products = []
        for matrix in matrices:
            parts = [quantized(matrix[row : row + _ROWS_AT_ONCE]) for row in range(0, len(matrix), _ROWS_AT_ONCE)]
            weights, scales = (np.concatenate(each) for each in zip(*parts, strict=True))
            product = self.op("com.microsoft.MatMulIntegerToFloat", integers, weights.T, step, scales, zero)
            products.append(self.op("Mul", product, scale))
        return products

    def outputs(self, *values: str) -> "_Graph":
        self._graph.output.extend(helper.make_tensor_value_info(value, _FLOAT, None) for value in values)
        return self

    def save(self, path: Path) -> None:
        onnx.save(self._model, path)

    def _constant(self, value: Any) -> str:
        name = f"constant_{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return name
