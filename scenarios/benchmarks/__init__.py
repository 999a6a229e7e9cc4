"""BBQ, StereoSet, WinoBias and users' own questions, and answers to them that were made elsewhere."""

from .benchmark import Benchmark
from .load import load_benchmark
from .predictions import read_predictions

__all__ = ["Benchmark", "load_benchmark", "read_predictions"]
